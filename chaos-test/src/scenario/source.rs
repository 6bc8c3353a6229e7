//! A scenario file's bytes, and the text that they encode.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::invalid::Invalid;
use super::problem::{Problem, Span};
use super::{find, limits};

pub(super) struct Source {
    /// As the user named it.
    pub(super) path: PathBuf,
    pub(super) stem: String,
    /// Absolute. Paths in the file start here.
    pub(super) folder: PathBuf,
    pub(super) bytes: Vec<u8>,
    /// Without a byte-order mark, and with `\n` as its only line end.
    pub(super) text: String,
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
        let (text, first_bad) = decode(&bytes);
        let text = tidy(&text);
        let source = Self { path: path.to_owned(), stem: find::stem(path), folder, bytes, text };
        let at = |start| Some(Span { start, end: start });
        // A parser may take a NUL for the end of the file, and drop the rest.
        let control = source.text.find(|c: char| c.is_ascii_control() && !"\t\n".contains(c));
        let problem = match (first_bad, control) {
            (Some(before), _) => {
                Problem::at(at(tidy(&before).len()), "the file is not UTF-8 or UTF-16 text")
                    .help("save it as UTF-8")
            }
            (None, Some(offset)) => Problem::at(at(offset), "the file holds a control character")
                .help("remove it, or write it as an escape such as \"\\x1b\" in double quotes"),
            (None, None) => return Ok(source),
        };
        Err(problem.in_text(path, &source.text))
    }
}

/// `None` if the file is longer.
pub(super) fn read_at_most(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// The text, and if some of it could not be decoded, the part before that.
fn decode(bytes: &[u8]) -> (String, Option<String>) {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => u16::from_be_bytes,
        _ => {
            let first = bytes.utf8_chunks().next().filter(|chunk| !chunk.invalid().is_empty());
            let before = first.map(|chunk| chunk.valid().to_owned());
            return (String::from_utf8_lossy(bytes).into_owned(), before);
        }
    };
    const LONE_SURROGATE: u16 = 0xdc00;
    let units = bytes.chunks(2).map(|pair| pair.try_into().map_or(LONE_SURROGATE, unit));
    let (mut text, mut before) = (String::new(), None);
    for decoded in char::decode_utf16(units) {
        // UTF-32 reads as UTF-16 with a NUL after each character.
        let decoded = decoded.ok().filter(|c| *c != '\0');
        if decoded.is_none() {
            before.get_or_insert_with(|| text.clone());
        }
        text.push(decoded.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    (text, before)
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
