//! Finds the frames of an HTTP/2 connection.
//!
//! hyper tells neither where in the bytes a stream ends, nor of a cancel that comes after it has
//! written the whole reply. Both decide how the attempt ends.

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const HEADER_SIZE: usize = 9;
const END_STREAM: u8 = 1;
const GOAWAY: u8 = 7;
const GOAWAY_HEADER: [u8; HEADER_SIZE] = [0, 0, 8, GOAWAY, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameKind {
    Data,
    Headers,
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub(super) kind: FrameKind,
    pub(super) stream: u32,
    pub(super) payload: u64,
    pub(super) ends_stream: bool,
    /// Where it starts and ends among all the bytes scanned.
    pub(super) start: u64,
    pub(super) end: u64,
}

pub(super) enum Protocol {
    /// That much of HTTP/2's preface has come.
    Unknown(usize),
    Http1,
    Http2 {
        inbound: Scanner,
        outbound: Scanner,
        newest_stream: u32,
    },
}

impl Protocol {
    /// Takes in what the client sends, and tells of each stream that it opens or resets.
    pub(super) fn scan_inbound(&mut self, mut bytes: &[u8], mut found: impl FnMut(FrameKind, u32)) {
        if let Self::Unknown(matched) = *self {
            let (start, rest) = bytes.split_at(bytes.len().min(PREFACE.len() - matched));
            *self = match PREFACE[matched..].strip_prefix(start) {
                None => Self::Http1,
                Some([_, ..]) => Self::Unknown(matched + start.len()),
                Some([]) => {
                    bytes = rest;
                    let (inbound, outbound) = Default::default();
                    Self::Http2 { inbound, outbound, newest_stream: 0 }
                }
            };
        }
        let Self::Http2 { inbound, newest_stream, .. } = self else { return };
        inbound.scan(bytes, |Frame { kind, stream, .. }| match kind {
            FrameKind::Headers if stream > *newest_stream => {
                *newest_stream = stream;
                found(kind, stream);
            }
            FrameKind::Reset => found(kind, stream),
            FrameKind::Headers | FrameKind::Data => {}
        });
    }

    /// Whether a frame of our own may be written now.
    pub(super) fn is_between_frames(&self) -> bool {
        matches!(self, Self::Http2 { outbound, .. } if outbound.scanned == outbound.next_frame)
    }
}

/// Reads one direction.
#[derive(Default)]
pub(super) struct Scanner {
    scanned: u64,
    next_frame: u64,
    header: Vec<u8>,
}

impl Scanner {
    /// Tells of each frame that belongs to a request, as soon as its header has passed.
    pub(super) fn scan(&mut self, mut bytes: &[u8], mut found: impl FnMut(Frame)) {
        while !bytes.is_empty() {
            let payload_left = self.next_frame.saturating_sub(self.scanned);
            let wanted = if payload_left > 0 {
                payload_left as usize
            } else {
                HEADER_SIZE - self.header.len()
            };
            let part;
            (part, bytes) = bytes.split_at(wanted.min(bytes.len()));
            self.scanned += part.len() as u64;
            if payload_left == 0 {
                self.header.extend(part);
                if let Some(frame) = self.take_frame() {
                    found(frame);
                }
            }
        }
    }

    fn take_frame(&mut self) -> Option<Frame> {
        let [high, middle, low, kind, flags, stream @ ..] =
            *self.header.first_chunk::<HEADER_SIZE>()?;
        self.header.clear();
        let (start, payload) = (self.next_frame, u32::from_be_bytes([0, high, middle, low]).into());
        self.next_frame = self.scanned + payload;
        let kind = match kind {
            0 => FrameKind::Data,
            1 => FrameKind::Headers,
            3 => FrameKind::Reset,
            _ => return None,
        };
        let ends_stream = kind == FrameKind::Reset || flags & END_STREAM != 0;
        let stream = u32::from_be_bytes(stream) & (u32::MAX >> 1);
        Some(Frame { kind, stream, payload, ends_stream, start, end: self.next_frame })
    }
}

/// A GOAWAY with NO_ERROR, which says that no later stream was acted on.
pub(super) fn go_away(last_stream: u32) -> Vec<u8> {
    [&GOAWAY_HEADER[..], &last_stream.to_be_bytes(), &[0; 4]].concat()
}

/// The size of the GOAWAY with which these bytes end, if they do and it has no debug data.
pub(super) fn closing_go_away(bytes: &[u8]) -> Option<usize> {
    let frame = bytes.last_chunk::<{ HEADER_SIZE + 8 }>()?;
    frame.starts_with(&GOAWAY_HEADER).then_some(frame.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_found_however_the_bytes_are_split() {
        let headers = [0, 0, 2, 1, 4, 0, 0, 0, 3, 0xaa, 0xbb];
        let bytes = [&headers[..], &go_away(1), &[0, 0, 0, 0, 1, 0x80, 0, 0, 3]].concat();
        let frame = |kind, payload, ends_stream, start, end| Frame {
            kind,
            stream: 3,
            payload,
            ends_stream,
            start,
            end,
        };
        for size in 1..=bytes.len() {
            let (mut scanner, mut frames) = (Scanner::default(), Vec::new());
            bytes.chunks(size).for_each(|chunk| scanner.scan(chunk, |frame| frames.push(frame)));
            assert_eq!(
                frames,
                [
                    frame(FrameKind::Headers, 2, false, 0, 11),
                    frame(FrameKind::Data, 0, true, 28, 37)
                ]
            );
        }
    }
}
