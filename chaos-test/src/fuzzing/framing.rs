//! The input is what comes over a connection or a pipe, in any protocol.

use std::io::Read;
use std::mem::discriminant;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, HeaderValue, Uri};
use percent_encoding::percent_decode;
use serde_json::Value;

use super::chunk_sizes;
use crate::protocol::coding::Decoder;
use crate::protocol::stdio::Message;
use crate::protocol::websocket::MessageCounter;
use crate::proxy::fuzzing::{http2_frames, scan_request_lines};

const WHOLE: usize = usize::MAX;

/// Each scanner finds the same however the bytes arrive, and loses none.
pub fn check(input: &[u8]) {
    request_lines(input);
    content_codings(input);
    stdio_line(input);
    for size in chunk_sizes(input) {
        assert_eq!(http2_frames(input, size), http2_frames(input, WHOLE), "in chunks of {size}");
        for limit in [1, 3, u64::MAX] {
            let whole = websocket_messages(input, WHOLE, limit);
            assert_eq!(websocket_messages(input, size, limit), whole, "in chunks of {size}");
        }
    }
}

/// Only escapes are added, and they make each path one that hyper takes.
fn request_lines(input: &[u8]) {
    // A target is held back until it ends.
    let input = [input, b"\n"].concat();
    let whole = scan_request_lines(&input, WHOLE);
    for size in chunk_sizes(&input[..input.len() - 1]) {
        assert_eq!(scan_request_lines(&input, size), whole, "in chunks of {size}");
    }
    let (read, targets) = whole;
    assert!(percent_decode(&read).eq(percent_decode(&input)));
    for path in targets.iter().filter(|it| it.starts_with(b"/") && !it.contains(&0x7f)) {
        let (line, _) = scan_request_lines(&[b"GET ", &path[..], b" "].concat(), WHOLE);
        Uri::try_from(line["GET".len()..].trim_ascii()).expect("hyper takes it");
    }
}

/// How many messages end within the limit, and how many bytes are read.
fn websocket_messages(input: &[u8], chunk_size: usize, limit: u64) -> (u64, usize) {
    let mut counter = MessageCounter::default();
    let read = input.chunks(chunk_size).map(|chunk| counter.scan(chunk, limit)).sum();
    assert!(counter.messages == limit || read == input.len());
    (counter.messages, read)
}

/// The input is taken both as a compressed body, and as one to compress.
fn content_codings(input: &[u8]) {
    let ([_, size], level) = (chunk_sizes(input), Compression::fast());
    let encoders: [(_, &mut dyn Read); 3] = [
        ("gzip", &mut GzEncoder::new(input, level)),
        ("deflate", &mut ZlibEncoder::new(input, level)),
        ("deflate", &mut DeflateEncoder::new(input, level)),
    ];
    for (coding, encoder) in encoders {
        assert_eq!(decoded(coding, input, size), decoded(coding, input, WHOLE), "{coding}");
        let mut compressed = Vec::new();
        encoder.read_to_end(&mut compressed).expect("it reads from memory");
        assert_eq!(decoded(coding, &compressed, size).as_deref(), Some(input), "{coding}");
    }
}

fn decoded(coding: &'static str, body: &[u8], chunk_size: usize) -> Option<Vec<u8>> {
    let headers = HeaderMap::from_iter([(CONTENT_ENCODING, HeaderValue::from_static(coding))]);
    let (mut decoder, mut whole) = (Decoder::of(&headers).expect("it is known"), Vec::new());
    for chunk in body.chunks(chunk_size) {
        decoder.feed(Bytes::copy_from_slice(chunk));
        while let Some(piece) = decoder.next_piece().ok()? {
            whole.extend_from_slice(&piece);
        }
    }
    Some(whole)
}

/// Its spelling does not change the kind of a message that is understood.
fn stdio_line(line: &[u8]) {
    let message = Message::of(line);
    if let Ok(json) = serde_json::from_slice::<Value>(line)
        && message != Message::Other
    {
        let respelled = Message::of(json.to_string().as_bytes());
        assert_eq!(discriminant(&respelled), discriminant(&message), "{respelled:?} {message:?}");
    }
}
