//! Undoes a body's `Content-Encoding` as it arrives.

use std::io::{self, Write};
use std::mem;

use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// Deflate expands by at most 1,032 times, so this bounds each piece of output to about 1 MiB.
const INPUT_PER_PIECE: usize = 1024;

#[derive(Debug)]
pub(crate) struct Decoder {
    coding: Coding,
    input: Bytes,
}

#[derive(Debug)]
enum Coding {
    Identity,
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    /// `deflate` means zlib, but some servers leave its header out. The first byte tells.
    ZlibOrRaw,
    Zlib(Box<ZlibDecoder<Vec<u8>>>),
    Raw(Box<DeflateDecoder<Vec<u8>>>),
}

#[derive(Debug)]
pub(crate) enum DecodeError {
    Corrupt,
    TooLarge,
}

impl Decoder {
    pub(crate) fn identity() -> Self {
        Self { coding: Coding::Identity, input: Bytes::new() }
    }

    /// `None` for a coding other than gzip and deflate.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(CONTENT_ENCODING).iter();
        let name = values.next().map(|value| value.as_bytes().trim_ascii().to_ascii_lowercase());
        let coding = match name.as_deref() {
            _ if values.next().is_some() => return None,
            None | Some(b"" | b"identity") => Coding::Identity,
            Some(b"gzip" | b"x-gzip") => Coding::Gzip(Box::new(MultiGzDecoder::new(Vec::new()))),
            Some(b"deflate") => Coding::ZlibOrRaw,
            Some(_) => return None,
        };
        Some(Self { coding, input: Bytes::new() })
    }

    /// Takes the next chunk, once `next_piece` has used up the last.
    pub(crate) fn feed(&mut self, chunk: Bytes) {
        debug_assert!(self.input.is_empty());
        self.input = chunk;
    }

    /// All of a body at once, unless it swells past `limit` bytes.
    pub(crate) fn decode(mut self, body: Bytes, limit: usize) -> Result<Vec<u8>, DecodeError> {
        let mut whole = Vec::new();
        self.feed(body);
        while let Some(piece) = self.next_piece().or(Err(DecodeError::Corrupt))? {
            if whole.len() + piece.len() > limit {
                return Err(DecodeError::TooLarge);
            }
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    }

    /// More of the body, or `None` when it needs another chunk.
    pub(crate) fn next_piece(&mut self) -> io::Result<Option<Bytes>> {
        let Some(&first) = self.input.first() else { return Ok(None) };
        let length = self.input.len().min(INPUT_PER_PIECE);
        let mut inflate = |decoder: &mut dyn Write| {
            decoder.write_all(&self.input.split_to(length)).and_then(|()| decoder.flush())
        };
        let output = match &mut self.coding {
            Coding::Identity => return Ok(Some(mem::take(&mut self.input))),
            Coding::ZlibOrRaw => {
                self.coding = match first & 0x8f {
                    0x08 => Coding::Zlib(Box::new(ZlibDecoder::new(Vec::new()))),
                    _ => Coding::Raw(Box::new(DeflateDecoder::new(Vec::new()))),
                };
                return self.next_piece();
            }
            Coding::Gzip(decoder) => inflate(decoder).map(|()| decoder.get_mut()),
            Coding::Zlib(decoder) => inflate(decoder).map(|()| decoder.get_mut()),
            Coding::Raw(decoder) => inflate(decoder).map(|()| decoder.get_mut()),
        };
        Ok(Some(mem::take(output?).into()))
    }
}
