//! What every scripted server reads from a request.

use bytes::Bytes;
use http::Request;

use crate::protocol::coding::{DecodeError, Decoder};

/// A small body can swell to any size.
const LARGEST_DECOMPRESSED: usize = 64 * 1024 * 1024;

/// Why a compressed body could not be read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Undecodable {
    pub(super) status: u16,
    pub(super) problem: &'static str,
}

pub(super) fn header<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// The body, with its `Content-Encoding` undone.
pub(super) fn decoded_body(request: &Request<Bytes>) -> Result<Bytes, Undecodable> {
    if header(request, "content-encoding").is_none_or(|it| it.eq_ignore_ascii_case("identity")) {
        return Ok(request.body().clone());
    }
    let refusal = |status, problem| Undecodable { status, problem };
    let decoder = Decoder::of(request.headers())
        .ok_or(refusal(415, "a scripted server reads only the codings gzip and deflate"))?;
    match decoder.decode(request.body().clone(), LARGEST_DECOMPRESSED) {
        Ok(body) => Ok(body.into()),
        Err(DecodeError::Corrupt) => {
            Err(refusal(400, "the request's body is not in its Content-Encoding"))
        }
        Err(DecodeError::TooLarge) => {
            Err(refusal(413, "the request's body is larger than 64 MiB once decompressed"))
        }
    }
}
