//! Pads a body to a size with bytes that its format ignores.

use bytes::Bytes;
use http::StatusCode;
use http::header::CONTENT_ENCODING;

use super::{BodyStage, OrSkip, ResponseHead, Step, Steps, media_type};
use crate::plan::{Dialect, Provider};
use crate::protocol::sse;

/// The padding is one piece of this size, sent many times, so that it takes no memory.
const PIECE: usize = 64 * 1024;
const TOO_LARGE: &str = "the body is that large already";

pub(super) struct Pad {
    /// How many bytes the body still lacks.
    missing: u64,
    /// A client may stop at a stream's last event, so the padding goes before the first.
    leading: Option<u64>,
    between_events: fn(usize) -> Vec<u8>,
}

impl Pad {
    pub(super) fn new(size: u64, head: ResponseHead<'_>) -> OrSkip<Self> {
        let kind = media_type(head.headers);
        let length = head.length.filter(|_| !head.headers.contains_key(CONTENT_ENCODING));
        let takes_spaces =
            kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml");
        if matches!(head.status, StatusCode::NO_CONTENT | StatusCode::PARTIAL_CONTENT) {
            Err("the response has no body, or only a part of one")
        } else if length >= Some(size) {
            Err(TOO_LARGE)
        } else if !takes_spaces {
            Err("only JSON, XML, text and streams of events stay valid when they are padded")
        } else {
            let leading = (kind == sse::MEDIA_TYPE).then(|| size - length.unwrap_or(0));
            // Google's SDK takes a comment for an error, which would pass for a limit on size.
            let is_gemini = head.dialect == Dialect::Model(Provider::Gemini);
            let between_events = if is_gemini { blank_lines } else { comment };
            Ok(Self { missing: size, leading, between_events })
        }
    }
}

/// Sends `length` bytes, in pieces that `piece` makes of a given size.
fn fill(length: u64, piece: impl Fn(usize) -> Vec<u8>, steps: &mut Steps) {
    steps.push(Step::Fired);
    let whole = Bytes::from(piece(PIECE));
    for _ in 0..length / PIECE as u64 {
        steps.send(whole.clone());
    }
    steps.send(piece((length % PIECE as u64) as usize));
}

fn blank_lines(length: usize) -> Vec<u8> {
    vec![b'\n'; length]
}

fn comment(length: usize) -> Vec<u8> {
    match length {
        0..=2 => blank_lines(length),
        _ => [b":", &vec![b' '; length - 3][..], b"\n\n"].concat(),
    }
}

impl BodyStage for Pad {
    fn bytes(&mut self, bytes: Bytes, steps: &mut Steps) {
        if let Some(length) = self.leading.take() {
            fill(length, self.between_events, steps);
        }
        self.missing = self.missing.saturating_sub(bytes.len() as u64);
        steps.send(bytes);
    }

    fn end(&mut self, steps: &mut Steps) {
        match (self.leading, self.missing) {
            _ if steps.decided => {}
            (Some(length), _) => fill(length, self.between_events, steps),
            (None, 0) => steps.not_applicable(TOO_LARGE),
            (None, missing) => fill(missing, |length| vec![b' '; length], steps),
        }
    }
}
