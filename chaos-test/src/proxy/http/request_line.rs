//! Finds the request lines of an HTTP/1 connection, and escapes what hyper would refuse in them.
//!
//! curl and urllib send `"`, `<` and `>` in a query as they are, and servers take that. hyper has no
//! setting for it, and does not tell which request it has refused.
//!
//! Bodies are skipped by their framing. Once that is in any doubt, nothing more is touched.

use std::collections::VecDeque;
use std::mem::take;

use memchr::memchr;

/// Twice what hyper takes.
const LONGEST_TARGET: usize = 128 * 1024;
/// Of a method, a header or a chunk's size, no more than this is looked at.
const LONGEST_LINE: usize = 256;

/// As the client sent it.
pub(super) struct RequestLine {
    pub(super) method: Vec<u8>,
    pub(super) target: Vec<u8>,
    /// hyper was given the target in another spelling.
    pub(super) is_escaped: bool,
}

#[derive(Default)]
pub(super) struct LineScanner {
    /// Those that hyper has yet to hand over or refuse.
    pub(super) lines: VecDeque<RequestLine>,
    part: Part,
    method: Vec<u8>,
    /// The start of the line that is being read, or a target that is held back until it is whole.
    line: Vec<u8>,
    framing: Framing,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Method,
    Target,
    Version,
    Header,
    /// That many bytes are left.
    Body(u64),
    ChunkSize,
    Chunk(u64),
    Trailer,
    Opaque,
}

/// What follows the head. Of two headers, the one whose variant is later wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Framing {
    #[default]
    NoBody,
    Length(u64),
    Chunked,
    /// A tunnel, or what could not be understood.
    Unknown,
}

impl LineScanner {
    /// Takes in the next bytes. Gives what hyper is to read in their place, if that differs.
    pub(super) fn scan(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (mut changed, mut copied, mut at) = (None, 0, 0);
        while at < bytes.len() {
            let rest = &bytes[at..];
            if self.part != Part::Target {
                at += self.pass(rest);
                continue;
            }
            let (length, replacement) = self.target(rest);
            if let Some(replacement) = replacement {
                let changed: &mut Vec<u8> = changed.get_or_insert_default();
                changed.extend(&bytes[copied..at]);
                changed.extend(replacement);
                copied = at + length;
            }
            at += length;
        }
        changed.map(|changed| [&changed, &bytes[copied..]].concat())
    }

    /// Gives how many bytes are the target's, and what goes in their place if that differs.
    fn target(&mut self, bytes: &[u8]) -> (usize, Option<Vec<u8>>) {
        let end = bytes.iter().position(|byte| *byte <= b' ');
        let (length, was_held) = (end.unwrap_or(bytes.len()), !self.line.is_empty());
        self.line.extend(&bytes[..length]);
        if end.is_none() && self.line.len() < LONGEST_TARGET {
            return (length, Some(Vec::new()));
        }
        let (method, target) = (take(&mut self.method), take(&mut self.line));
        self.framing = if method == b"CONNECT" { Framing::Unknown } else { Framing::NoBody };
        self.part = if end.is_some() { Part::Version } else { Part::Opaque };
        let escaped = escaped(&target);
        let is_escaped = escaped.is_some();
        let replacement = escaped.or_else(|| was_held.then(|| target.clone()));
        self.lines.push_back(RequestLine { method, target, is_escaped });
        (length, replacement)
    }

    /// Gives how many bytes belong to the present part, which passes as it is.
    fn pass(&mut self, bytes: &[u8]) -> usize {
        let (wanted, kept) = match self.part {
            Part::Opaque => return bytes.len(),
            Part::Body(left) | Part::Chunk(left) => {
                let count = left.min(bytes.len() as u64);
                self.part = match (self.part, left - count) {
                    (Part::Body(_), 0) => Part::Method,
                    (Part::Body(_), left) => Part::Body(left),
                    (_, 0) => Part::ChunkSize,
                    (_, left) => Part::Chunk(left),
                };
                return count as usize;
            }
            // Blank lines may come before a request.
            Part::Method if self.method.is_empty() && b"\r\n".contains(&bytes[0]) => return 1,
            Part::Method => (b' ', &mut self.method),
            _ => (b'\n', &mut self.line),
        };
        let end = memchr(wanted, bytes);
        kept.extend(&bytes[..end.unwrap_or(bytes.len()).min(LONGEST_LINE - kept.len())]);
        let Some(end) = end else { return bytes.len() };
        self.part = self.next_part();
        self.line.clear();
        end + 1
    }

    /// The part that follows a whole line.
    fn next_part(&mut self) -> Part {
        let line = self.line.trim_ascii();
        match self.part {
            Part::Method => Part::Target,
            Part::Version => Part::Header,
            Part::Header if line.is_empty() => match self.framing {
                Framing::NoBody | Framing::Length(0) => Part::Method,
                Framing::Length(length) => Part::Body(length),
                Framing::Chunked => Part::ChunkSize,
                Framing::Unknown => Part::Opaque,
            },
            Part::Header => {
                self.framing = self.framing.max(framing(&self.line));
                Part::Header
            }
            Part::ChunkSize => match number(line.split(|it| *it == b';').next(), 16) {
                Some(0) => Part::Trailer,
                // A line end follows the chunk.
                Some(size) if self.line.len() < LONGEST_LINE => Part::Chunk(size.saturating_add(2)),
                _ => Part::Opaque,
            },
            Part::Trailer if line.is_empty() => Part::Method,
            part => part,
        }
    }
}

fn framing(header: &[u8]) -> Framing {
    let (name, value) = header.split_at(memchr(b':', header).map_or(0, |colon| colon + 1));
    let is = |wanted: &str| name.eq_ignore_ascii_case(wanted.as_bytes());
    if is("content-length:") {
        let length = number(Some(value), 10).filter(|_| header.len() < LONGEST_LINE);
        length.map_or(Framing::Unknown, Framing::Length)
    } else if is("transfer-encoding:") {
        Framing::Chunked
    } else if is("upgrade:") && value.trim_ascii() != b"h2c" {
        Framing::Unknown
    } else {
        Framing::NoBody
    }
}

fn number(digits: Option<&[u8]>, radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits?).ok()?.trim(), radix).ok()
}

/// None if hyper takes it as it is. No more is escaped than must be, since a path's spelling is
/// part of its call's fingerprint.
fn escaped(target: &[u8]) -> Option<Vec<u8>> {
    let (query, is_text) = (memchr(b'?', target), str::from_utf8(target).is_ok());
    let is_refused = |(at, byte): (usize, &u8)| match byte {
        b'<' | b'>' => true,
        b'"' => query.is_some_and(|query| query < at),
        b'`' => query.is_none_or(|query| at < query),
        _ => !byte.is_ascii() && !is_text,
    };
    let spell = |(at, byte)| match is_refused((at, byte)) {
        true => percent_encoding::percent_encode_byte(*byte).as_bytes(),
        false => std::slice::from_ref(byte),
    };
    let bytes = || target.iter().enumerate();
    bytes().any(is_refused).then(|| bytes().flat_map(spell).copied().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_targets_change_however_the_bytes_are_split() {
        let decoy = "GET /<x> HTTP/1.1\r\n\r\n";
        let talk = |target: &str| {
            format!(
                "POST {target} HTTP/1.1\r\nContent-Length: 21\r\n\r\n{decoy}\r\n\
                 PUT {target} HTTP/1.1\ntransfer-encoding: chunked\n\n15;a\r\n{decoy}\r\n0\r\nA: <\r\n\r\n\
                 GET /plain HTTP/1.1\r\nUpgrade: h2c\r\n\r\n\
                 GET {target} HTTP/1.1\r\nUpgrade: websocket\r\n\r\n{decoy}"
            )
        };
        let (sent, read) = (talk("/\"`é?\"`<>"), talk("/\"%60é?%22`%3C%3E"));
        for size in 1..=sent.len() {
            let mut scanner = LineScanner::default();
            let scan = |chunk: &[u8]| scanner.scan(chunk).unwrap_or(chunk.to_vec());
            assert_eq!(
                Vec::from_iter(sent.as_bytes().chunks(size).flat_map(scan)),
                read.as_bytes()
            );
            let escaped = Vec::from_iter(scanner.lines.iter().map(|line| line.is_escaped));
            assert_eq!(escaped, [true, true, false, true]);
        }
    }
}
