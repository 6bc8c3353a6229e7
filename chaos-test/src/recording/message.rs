//! The headers and the body of a request or a response.

use super::{Headers, LARGEST, headers};
use crate::protocol::coding::Decoder;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Message {
    pub(super) headers: Headers,
    /// With no content coding, once its capture is finished.
    pub(super) body: Vec<u8>,
}

impl Message {
    /// None if its coding is unknown or damaged, or if it swells past the limit.
    pub(super) fn decoded_body(&self) -> Option<Vec<u8>> {
        if self.body.is_empty() {
            return Some(Vec::new());
        }
        let coding = self.headers.get_key_value("content-encoding");
        Decoder::of(&headers::to_map(coding))?.decode(self.body.clone().into(), LARGEST).ok()
    }
}

/// The parts between the occurrences of `separator`. An empty one occurs nowhere.
pub(super) fn split_bytes<'a>(bytes: &'a [u8], separator: &str) -> Vec<&'a [u8]> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(bytes, separator).take_while(|_| !separator.is_empty()) {
        parts.push(&bytes[done..at]);
        done = at + separator.len();
    }
    parts.push(&bytes[done..]);
    parts
}

pub(super) fn replace_bytes(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    split_bytes(bytes, old).join(new.as_bytes())
}
