//! Finds where a WebSocket server's messages end, and writes its close frame.

/// The code that stands for a connection which ended with no close frame.
const ABNORMAL_CLOSURE: u16 = 1006;
/// The code that stands for a close frame with no code.
const NO_STATUS: u16 = 1005;
const FINAL: u8 = 0x80;
const CLOSE: u8 = 0x08;

/// What a client must receive to report this close code.
pub(crate) fn close_frame(code: u16) -> Vec<u8> {
    match code {
        ABNORMAL_CLOSURE => Vec::new(),
        NO_STATUS => vec![FINAL | CLOSE, 0],
        _ => [[FINAL | CLOSE, 2], code.to_be_bytes()].concat(),
    }
}

/// Counts whole messages, however they are split into frames and reads. Pings are not messages.
#[derive(Default)]
pub(crate) struct MessageCounter {
    pub(crate) messages: u64,
    header: Vec<u8>,
    /// None while the frame's header is still coming.
    payload_left: Option<u64>,
}

impl MessageCounter {
    /// Reads up to the end of message number `limit`, and says how many bytes that took.
    pub(crate) fn scan(&mut self, bytes: &[u8], limit: u64) -> usize {
        let mut read = 0;
        while read < bytes.len() && self.messages < limit {
            if let Some(left) = &mut self.payload_left {
                let taken = (*left).min((bytes.len() - read) as u64);
                (*left, read) = (*left - taken, read + taken as usize);
            } else {
                self.header.push(bytes[read]);
                (self.payload_left, read) = (payload_length(&self.header), read + 1);
            }
            if self.payload_left.take_if(|left| *left == 0).is_some() {
                // Every control frame has the bit of a close frame.
                self.messages += u64::from(self.header[0] & (FINAL | CLOSE) == FINAL);
                self.header.clear();
            }
        }
        read
    }
}

/// None until the header is whole. A server's frames have no mask.
fn payload_length(header: &[u8]) -> Option<u64> {
    match (header.get(1)? & 0x7f, &header[2..]) {
        (126, length) => Some(u16::from_be_bytes(length.try_into().ok()?).into()),
        (127, length) => Some(u64::from_be_bytes(length.try_into().ok()?)),
        (length, _) => Some(length.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::MessageCounter;

    #[test]
    fn a_message_ends_at_its_final_frame_however_the_reads_fall() {
        let long = [&[0x82, 126, 1, 0][..], &[7; 256]].concat();
        let huge = [&[0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0][..], &[7; 65536]].concat();
        let fragments_and_a_ping = [0x01, 1, b'a', 0x89, 0, 0x80, 1, b'b'];
        let three = [&fragments_and_a_ping[..], &long, &huge].concat();
        let stream = [&three[..], &[0x81, 0]].concat();
        for size in [1, 2, 3, 100, stream.len()] {
            let mut counter = MessageCounter::default();
            let read: usize = stream.chunks(size).map(|chunk| counter.scan(chunk, 3)).sum();
            assert_eq!((read, counter.messages), (three.len(), 3), "in reads of {size}");
        }
    }
}
