//! Notices a body that names an upstream. A client that follows such a link leaves the proxy.
//!
//! The body is not rewritten, since its length, its checksum or its signature would no longer hold.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;

use crate::protocol::coding::Decoder;
use crate::proxy::Recorder;
use crate::proxy::backend::BackendBody;
use crate::proxy::entrance::Entrance;

/// A longer body is a download, and no page of results.
const MOST_SEARCHED: usize = 16 * 1024 * 1024;
/// A slash and the longest `host:port` fit in this.
const OVERLAP: usize = 264;

struct Search {
    recorder: Arc<Recorder>,
    entrances: Arc<[Entrance]>,
    /// None once the search is over.
    decoder: Option<Decoder>,
    searched: usize,
    /// The end of what has been searched, where an address may have begun.
    tail: Bytes,
}

pub(super) fn watch(
    response: Response<BackendBody>,
    recorder: &Arc<Recorder>,
    entrances: Arc<[Entrance]>,
) -> Response<BackendBody> {
    let (decoder, recorder) = (Decoder::of(response.headers()), Arc::clone(recorder));
    let mut search = Search { recorder, entrances, decoder, searched: 0, tail: Bytes::new() };
    response.map(|body| {
        let watched = body.inspect_frame(move |frame| {
            if let Some(chunk) = frame.data_ref() {
                search.read(chunk);
            }
        });
        watched.boxed_unsync()
    })
}

impl Search {
    fn read(&mut self, chunk: &Bytes) {
        let Some(mut decoder) = self.decoder.take() else { return };
        decoder.feed(chunk.clone());
        while self.searched < MOST_SEARCHED {
            match decoder.next_piece() {
                Ok(Some(piece)) => self.search(piece),
                Ok(None) => return self.decoder = Some(decoder),
                Err(_) => return,
            }
        }
    }

    fn search(&mut self, piece: Bytes) {
        self.searched += piece.len();
        let start = &piece[..piece.len().min(OVERLAP)];
        let seam = (!self.tail.is_empty()).then(|| [&self.tail[..], start].concat());
        for entrance in self.entrances.iter() {
            if seam.as_ref().is_some_and(|seam| names(seam, entrance)) || names(&piece, entrance) {
                self.recorder.lock().note_bypass(entrance.dependency);
            }
        }
        let last = seam.filter(|_| piece.len() <= OVERLAP).map_or(piece, Bytes::from);
        self.tail = last.slice(last.len().saturating_sub(OVERLAP)..);
    }
}

/// One slash must come before the address, since JSON may write `:\/\/`.
pub(super) fn names(text: &[u8], entrance: &Entrance) -> bool {
    let upstream = &entrance.upstream;
    let is_of_it = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(byte);
    entrance.sign.find_iter(text).any(|at| {
        let start = at - text[..at].iter().rev().take(OVERLAP).take_while(is_of_it).count();
        let end = at + text[at..].iter().take(OVERLAP).take_while(is_of_it).count();
        let authority = String::from_utf8_lossy(&text[start..end]);
        text[..start].ends_with(b"/")
            && entrance.is_behind(upstream.scheme, authority.trim_end_matches('.'))
    })
}
