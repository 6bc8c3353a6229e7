//! Finds the frames in one direction of an HTTP/2 connection.
//!
//! hyper tells neither where in the bytes a stream ends, nor of a cancel that comes after it has
//! written the whole reply. Under a connection fault both decide how the attempt ends.

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const HEADER_SIZE: usize = 9;
const END_STREAM: u8 = 1;
const GOAWAY: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Data,
    Headers,
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub(super) kind: Kind,
    pub(super) stream: u32,
    pub(super) payload: u64,
    pub(super) ends_stream: bool,
    /// Where it starts and ends among all the bytes scanned.
    pub(super) start: u64,
    pub(super) end: u64,
}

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
                self.take_frame().into_iter().for_each(&mut found);
            }
        }
    }

    pub(super) fn is_between_frames(&self) -> bool {
        self.scanned == self.next_frame
    }

    fn take_frame(&mut self) -> Option<Frame> {
        let [high, middle, low, kind, flags, stream @ ..] =
            *self.header.first_chunk::<HEADER_SIZE>()?;
        self.header.clear();
        let (start, payload) = (self.next_frame, u32::from_be_bytes([0, high, middle, low]).into());
        self.next_frame = self.scanned + payload;
        let kind = match kind {
            0 => Kind::Data,
            1 => Kind::Headers,
            3 => Kind::Reset,
            _ => return None,
        };
        let ends_stream = kind == Kind::Reset || flags & END_STREAM != 0;
        let stream = u32::from_be_bytes(stream) & (u32::MAX >> 1);
        Some(Frame { kind, stream, payload, ends_stream, start, end: self.next_frame })
    }
}

/// A GOAWAY with NO_ERROR, which says that no later stream was acted on.
pub(super) fn go_away(last_stream: u32) -> Vec<u8> {
    [&[0, 0, 8, GOAWAY, 0, 0, 0, 0, 0][..], &last_stream.to_be_bytes(), &[0; 4]].concat()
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
                [frame(Kind::Headers, 2, false, 0, 11), frame(Kind::Data, 0, true, 28, 37)]
            );
        }
    }
}
