//! As much of Markdown as the pages use.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

/// A table's row, with each cell under its heading.
pub struct Row {
    /// The page and the line.
    pub place: String,
    cells: Vec<(String, String)>,
}

/// The README and the docs.
pub fn pages() -> Vec<Page> {
    let docs = fs::read_dir("../../docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([PathBuf::from("../../README.md")]).map(Page::read).collect()
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        Self { path: path.as_ref().to_owned(), text }
    }

    /// The lines outside code blocks, with their numbers.
    fn prose(&self) -> impl Iterator<Item = (&str, usize)> {
        let mut is_code = false;
        self.text.lines().zip(1..).filter(move |(line, _)| {
            is_code ^= line.starts_with("```");
            !is_code
        })
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        let rests = self.prose().flat_map(|(line, _)| line.split("](").skip(1));
        rests.map(|rest| rest.split(')').next().unwrap())
    }

    /// Each heading's anchor, as GitHub makes it.
    pub fn anchors(&self) -> impl Iterator<Item = String> {
        let headings = self.prose().filter_map(|(line, _)| line.strip_prefix('#'));
        headings.map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
        })
    }

    pub fn rows(&self) -> Vec<Row> {
        let (mut rows, mut headings) = (Vec::new(), Vec::new());
        for (line, number) in self.prose() {
            let cells = line.trim_matches('|').replace("\\|", "¦");
            let cells: Vec<_> = cells.split('|').map(|cell| cell.trim().to_owned()).collect();
            if !line.starts_with('|') {
                headings.clear();
            } else if headings.is_empty() {
                headings = cells;
            } else if !line.starts_with("|-") {
                let place = format!("{}:{number}", self.path.display());
                assert_eq!(cells.len(), headings.len(), "{place} does not fit its headings");
                rows.push(Row { place, cells: headings.iter().cloned().zip(cells).collect() });
            }
        }
        rows
    }
}

impl Row {
    /// The first heading, which says what the table lists.
    pub fn subject(&self) -> &str {
        &self.cells[0].0
    }

    /// The code spans of the first cell.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        code_spans(&self.cells[0].1)
    }

    /// Empty if the table has no such column.
    pub fn cell(&self, heading: &str) -> &str {
        self.cells.iter().find(|cell| cell.0 == heading).map_or("", |cell| &cell.1)
    }
}

pub fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}
