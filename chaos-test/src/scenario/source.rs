//! A scenario file's bytes, and the text that they encode.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rlsp_yaml_parser::encoding;

use super::invalid::Invalid;
use super::problem::{Problem, Span};
use super::{find, limits};

#[derive(Clone)]
pub(super) struct Source {
    /// As the user named it.
    pub(super) path: PathBuf,
    pub(super) stem: String,
    /// Absolute. Paths in the file start here.
    pub(super) folder: PathBuf,
    /// What a run's folder gets as its copy.
    pub(super) bytes: Vec<u8>,
    /// Without a byte-order mark, and with `\n` as its only line end.
    pub(super) text: String,
    /// Set if it is no file but a draft, whose runs get their folders below this one.
    pub(super) draft_runs_folder: Option<PathBuf>,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self, Invalid> {
        let unreadable = |cause| Invalid::about(path, format!("cannot read the file: {cause}"));
        let bytes = read_at_most(path, limits::FILE_BYTES).map_err(unreadable)?;
        let bytes = bytes.ok_or_else(|| {
            let message = "the file is larger than the limit of 1 MiB; \
                           keep large bodies in their own files, named by a route's `file`";
            Invalid::about(path, message)
        })?;
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let folder = parent.unwrap_or(Path::new(".")).canonicalize().map_err(unreadable)?;
        Self::decode(path, folder, bytes)
    }

    pub(super) fn decode(path: &Path, folder: PathBuf, bytes: Vec<u8>) -> Result<Self, Invalid> {
        let Ok(text) = encoding::decode(&bytes) else { return Err(not_text(path, &bytes)) };
        let text = tidy(&text);
        // A parser may take a NUL for the end of the file, and drop the rest.
        if let Some(start) = text.find(|c: char| c.is_ascii_control() && !"\t\n".contains(c)) {
            let problem =
                Problem::at(Some(Span { start, end: start }), "the file holds a control character")
                    .help("remove it, or write it as an escape such as \"\\x1b\" in double quotes");
            return Err(problem.in_text(path, &text));
        }
        Ok(Self {
            path: path.to_owned(),
            stem: find::stem(path),
            folder,
            bytes,
            text,
            draft_runs_folder: None,
        })
    }
}

/// `None` if the file is longer.
pub(super) fn read_at_most(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// The decoder does not say where it failed. With a NUL in it, a file has no line fit to quote.
fn not_text(path: &Path, bytes: &[u8]) -> Invalid {
    let valid = bytes.utf8_chunks().next().filter(|_| !bytes.contains(&0));
    let start = valid.map(|chunk| tidy(chunk.valid()).len());
    let span = start.map(|start| Span { start, end: start });
    let problem =
        Problem::at(span, "the file is not UTF-8 or UTF-16 text").help("save it as UTF-8");
    problem.in_text(path, &tidy(&String::from_utf8_lossy(bytes)))
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
