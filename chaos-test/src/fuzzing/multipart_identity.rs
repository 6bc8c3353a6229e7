//! The input is two boundaries, a preamble and the parts of an upload, with `|` between them.

use memchr::memmem;

use super::request::{headers, identity};
use crate::log::{BodyDigest, Digest, Identity};
use crate::plan::SameCall;

/// Small, so that most bodies are hashed as they stream.
const KEPT: usize = 300;

#[derive(Clone)]
struct Upload<'a> {
    boundary: &'a str,
    preamble: &'a [u8],
    parts: Vec<Vec<u8>>,
}

/// Neither the boundary nor the chunks count, and every byte of every part does.
pub fn check(input: &[u8]) {
    let pieces: Vec<_> = input.split(|byte| *byte == b'|').collect();
    let [first, second, preamble, parts @ ..] = &pieces[..] else { return };
    let (Ok(first), Ok(second)) = (str::from_utf8(first), str::from_utf8(second)) else { return };
    let parts = parts.iter().map(|part| part.to_vec()).collect();
    let upload = Upload { boundary: first, preamble, parts };
    let retry = Upload { boundary: second, ..upload.clone() };
    if !upload.is_legal() || !retry.is_legal() {
        return;
    }
    let whole = upload.sent(usize::MAX, usize::MAX);
    for chunk_size in [1, 2 + input.len() % 97] {
        assert_eq!(retry.fingerprint(chunk_size), whole.fingerprint, "in chunks of {chunk_size}");
    }
    for cut in [input.len() % 16, input.len(), KEPT] {
        assert!(retry.sent(7, cut).opening.agrees_with(&whole.opening), "cut at {cut}");
    }

    let mut longer = retry.parts.clone();
    longer[input.len() % retry.parts.len()].push(b'-');
    let renamed = retry.parts.iter().map(|part| replaced(part, first, second)).collect();
    let reversed = retry.parts.iter().rev().cloned().collect();
    for parts in [longer, renamed, reversed, vec![retry.parts.concat()]] {
        let other = Upload { parts, ..retry.clone() };
        if other.is_legal() && other.parts != upload.parts {
            assert_ne!(other.fingerprint(usize::MAX), whole.fingerprint, "{:?}", other.parts);
        }
    }
}

fn replaced(part: &[u8], old: &str, new: &str) -> Vec<u8> {
    let Some(at) = memmem::rfind(part, old.as_bytes()) else { return part.to_vec() };
    [&part[..at], new.as_bytes(), &part[at + old.len()..]].concat()
}

impl Upload<'_> {
    /// By RFC 2046, which forbids the delimiter only at the start of a line.
    fn is_legal(&self) -> bool {
        let delimiter = format!("--{}", self.boundary);
        let texts = self.parts.iter().map(Vec::as_slice).chain([self.preamble]);
        let mut lines = texts.flat_map(|text| text.split(|byte| *byte == b'\n'));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "'()+_,-./:=? ".contains(c);
        (1..=70).contains(&self.boundary.len())
            && self.boundary.chars().all(is_allowed)
            && !self.boundary.ends_with(' ')
            && !self.parts.is_empty()
            && !lines.any(|line| line.starts_with(delimiter.as_bytes()))
    }

    fn body(&self) -> Vec<u8> {
        let delimiter = format!("--{}", self.boundary).into_bytes();
        let mut body = self.preamble.to_vec();
        if !body.is_empty() {
            body.extend(b"\r\n");
        }
        for part in &self.parts {
            body.extend([&delimiter[..], b"\r\n", part, b"\r\n"].concat());
        }
        [&body[..], &delimiter, b"--\r\n"].concat()
    }

    fn fingerprint(&self, chunk_size: usize) -> Digest {
        self.sent(chunk_size, usize::MAX).fingerprint
    }

    /// The upload breaks off after `most` bytes.
    fn sent(&self, chunk_size: usize, most: usize) -> Identity {
        let headers = headers(&format!("multipart/form-data; boundary=\"{}\"", self.boundary));
        let (body, mut digest) = (self.body(), BodyDigest::with_limit(&headers, KEPT));
        for chunk in body[..most.min(body.len())].chunks(chunk_size) {
            digest.push(chunk);
        }
        if most >= body.len() {
            digest.end();
        }
        assert!(digest.kept().len() <= KEPT);
        identity(&SameCall::new(), &headers, &digest)
    }
}
