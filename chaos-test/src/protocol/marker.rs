//! Finds the marker of an injected error page in a request of any size.

use bytes::Bytes;
use http::{HeaderMap, Uri};
use memchr::memmem;

use super::coding::Decoder;
use super::http::ERROR_PAGE_MARKER;

const MARKER: &[u8] = ERROR_PAGE_MARKER.as_bytes();

pub(crate) struct MarkerSearch {
    /// `None` once the marker is found, or if the body cannot be decoded.
    decoder: Option<Decoder>,
    /// The last bytes, which may be the marker's start.
    tail: Vec<u8>,
    found: bool,
}

fn has_marker(bytes: &[u8]) -> bool {
    bytes.len() >= MARKER.len() && memmem::find(bytes, MARKER).is_some()
}

impl MarkerSearch {
    pub(crate) fn new(uri: &Uri, headers: &HeaderMap) -> Self {
        let target = uri.path_and_query().map(|target| target.as_str().as_bytes());
        let found = headers.values().map(|value| value.as_bytes()).chain(target).any(has_marker);
        Self { decoder: Decoder::of(headers), tail: Vec::new(), found }
    }

    pub(crate) fn push(&mut self, chunk: &Bytes) {
        let Some(mut decoder) = self.decoder.take() else { return };
        decoder.feed(chunk.clone());
        while !self.found {
            let Ok(piece) = decoder.next_piece() else { return };
            let Some(piece) = piece else {
                self.decoder = Some(decoder);
                return;
            };
            let (start, rest) = piece.split_at(piece.len().min(MARKER.len()));
            self.tail.extend_from_slice(start);
            self.found = has_marker(&self.tail) || has_marker(&piece);
            self.tail.extend_from_slice(&rest[rest.len().saturating_sub(MARKER.len())..]);
            self.tail.drain(..self.tail.len().saturating_sub(MARKER.len()));
        }
    }

    pub(crate) fn found(&self) -> bool {
        self.found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::testing::{chunk_sizes, chunked, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_the_whole_marker_is_found_in_any_chunking(
            before in "[a-z]{0,60}", gap in "-{0,1}", at in 1..MARKER.len(), sizes in chunk_sizes(),
        ) {
            let (start, end) = ERROR_PAGE_MARKER.split_at(at);
            let body = format!("{before}{start}{gap}{end}{before}");
            let mut search = MarkerSearch::new(&Uri::default(), &HeaderMap::new());
            for chunk in chunked(body.as_bytes(), &sizes) {
                search.push(&Bytes::copy_from_slice(chunk));
            }
            prop_assert_eq!(search.found(), gap.is_empty());
        }
    }
}
