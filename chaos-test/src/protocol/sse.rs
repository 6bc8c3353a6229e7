//! Server-sent events: finding them in a stream of bytes, and writing them.

use std::mem;

use bytes::Bytes;
use serde_json::Value;

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";
pub(crate) const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

/// No more of one event than this is held in memory.
const LARGEST_EVENT: usize = 4 * 1024 * 1024;

/// A piece of a stream. Joined in order, the frames are the stream, byte for byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Frame {
    Event(Event),
    /// Comments, spare line ends, the rest of an oversized event, or an unfinished last one.
    Other(Bytes),
}

impl Frame {
    pub(crate) fn into_bytes(self) -> Bytes {
        match self {
            Self::Event(event) => event.raw,
            Self::Other(bytes) => bytes,
        }
    }
}

/// A block of fields, of which at least one is `data`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) raw: Bytes,
    pub(crate) name: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) data: String,
    /// Only its start is here. The rest follows as `Frame::Other`.
    pub(crate) oversized: bool,
}

impl Event {
    /// The data, or null if that is not JSON.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.data).unwrap_or_default()
    }

    /// The `type` in its data, which is given as `json`, or else its name.
    pub(crate) fn kind<'a>(&'a self, json: &'a Value) -> &'a str {
        json["type"].as_str().or(self.name.as_deref()).unwrap_or_default()
    }

    /// Whether it is the `[DONE]` with which OpenAI, and many others, end a stream.
    pub(crate) fn is_done(&self) -> bool {
        self.data.trim() == "[DONE]"
    }

    /// The same event with other data.
    pub(crate) fn with_data(&self, data: &str) -> Bytes {
        write(self.name.as_deref(), self.id.as_deref(), data).into()
    }
}

pub(crate) fn write(name: Option<&str>, id: Option<&str>, data: &str) -> String {
    let data = data.replace("\r\n", "\n");
    let lines = data.split(['\n', '\r']).map(|line| ("data", line));
    let fields = name.map(|name| ("event", name)).into_iter().chain(id.map(|id| ("id", id)));
    let block = fields.chain(lines).flat_map(|(field, value)| [field, ": ", value, "\n"]);
    block.chain(["\n"]).collect()
}

/// An event that is named after its data's `type`.
pub(crate) fn typed(data: &Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\n{}", unnamed(data)),
        None => unnamed(data),
    }
}

pub(crate) fn unnamed(data: &Value) -> String {
    // Compact JSON holds no line end.
    format!("data: {}\n\n", serde_json::to_string(data).expect("a value is JSON"))
}

/// Cuts a stream into frames. It gives the same events however the stream was chunked.
#[derive(Debug, Default)]
pub(crate) struct Splitter {
    block: Vec<u8>,
    /// In place of `LARGEST_EVENT`.
    limit: Option<usize>,
    in_line: bool,
    after_cr: bool,
    /// This block outgrew the limit, and its start has already been returned.
    overflowed: bool,
    /// Only the stream's very first character can be a byte-order mark.
    past_start: bool,
}

impl Splitter {
    pub(crate) fn with_limit(limit: usize) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    pub(crate) fn push(&mut self, mut chunk: &[u8]) -> Vec<Frame> {
        let (mut frames, limit) = (Vec::new(), self.limit.unwrap_or(LARGEST_EVENT));
        while let Some(&first) = chunk.first() {
            let room = chunk.len().min(limit - self.block.len());
            let length = match first {
                b'\r' | b'\n' => 1,
                _ => memchr::memchr2(b'\r', b'\n', &chunk[..room]).unwrap_or(room),
            };
            let was_empty = self.block.is_empty() && !self.overflowed;
            self.block.extend_from_slice(&chunk[..length]);
            chunk = &chunk[length..];

            let ends_block = match (first, mem::replace(&mut self.after_cr, first == b'\r')) {
                // An event is whole at its last CR, since the LF may never come.
                (b'\n', true) => was_empty,
                // A comment outside an event goes on at once: it keeps a connection alive.
                (b'\r' | b'\n', _) => {
                    !mem::take(&mut self.in_line) || (self.block[0] == b':' && !self.overflowed)
                }
                _ => {
                    self.in_line = true;
                    false
                }
            };
            if ends_block || self.block.len() == limit {
                frames.push(self.take_block(ends_block));
            }
        }
        frames
    }

    /// What is left when the stream ends. Clients discard it.
    pub(crate) fn finish(&mut self) -> Option<Frame> {
        (!self.block.is_empty()).then(|| Frame::Other(mem::take(&mut self.block).into()))
    }

    fn take_block(&mut self, whole: bool) -> Frame {
        let raw = Bytes::from(mem::take(&mut self.block));
        let at_start = !mem::replace(&mut self.past_start, true);
        if mem::replace(&mut self.overflowed, !whole) {
            return Frame::Other(raw);
        }
        let mut event = Event { oversized: !whole, ..Event::default() };
        let mut data = Vec::new();
        let text = String::from_utf8_lossy(&raw);
        for line in lines(text.strip_prefix('\u{feff}').filter(|_| at_start).unwrap_or(&text)) {
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match field {
                "data" => data.push(value),
                "event" => event.name = Some(value.to_owned()),
                "id" if !value.contains('\0') => event.id = Some(value.to_owned()),
                _ => {}
            }
        }
        if data.is_empty() {
            return Frame::Other(raw);
        }
        event.data = data.join("\n");
        Frame::Event(Event { raw, ..event })
    }
}

/// `str::split` with a set of characters is many times slower in a debug build.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[mem::replace(start, end + 1)..end]))
}

/// The events of a complete stream.
pub(crate) fn events(stream: &[u8]) -> impl Iterator<Item = Event> {
    Splitter::with_limit(usize::MAX).push(stream).into_iter().filter_map(|frame| match frame {
        Frame::Event(event) => Some(event),
        Frame::Other(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::protocol::testing::{chunk_sizes, chunked, seeded};

    fn split(stream: &[u8], sizes: &[usize], limit: usize) -> Vec<Frame> {
        let mut splitter = Splitter::with_limit(limit);
        let mut frames: Vec<_> =
            chunked(stream, sizes).into_iter().flat_map(|chunk| splitter.push(chunk)).collect();
        frames.extend(splitter.finish());
        frames
    }

    fn noise() -> impl Strategy<Value = Vec<u8>> {
        let pieces: &[&[u8]] =
            &[b"data", b"event", b"id", b":", b" ", b"\n", b"\r", b"\r\n", b"x", b"\xc3", b"\xa9"];
        vec(select(pieces), 0..80).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_chunking_gives_the_same_frames_and_loses_no_byte(
            stream in noise(), sizes in chunk_sizes(), limit in 1..64usize,
        ) {
            let frames = split(&stream, &sizes, limit);
            prop_assert_eq!(&frames, &split(&stream, &[usize::MAX], limit));
            let pieces: Vec<_> = frames.into_iter().map(Frame::into_bytes).collect();
            prop_assert!(pieces.iter().all(|piece| piece.len() <= limit));
            prop_assert_eq!(pieces.concat(), stream);
        }

        #[test]
        fn written_events_read_back_with_any_line_ends(
            texts in vec("[a-zé :\n]{0,12}", 0..6), end in select(&["\n", "\r", "\r\n"][..]),
        ) {
            let stream: String =
                texts.iter().map(|text| write(Some("e"), Some("1"), text) + ": hi\n").collect();
            let read: Vec<_> = events(stream.replace('\n', end).as_bytes()).collect();
            prop_assert!(read.iter().all(|event| event.name.as_deref() == Some("e")));
            prop_assert_eq!(read.into_iter().map(|event| event.data).collect::<Vec<_>>(), texts);
        }
    }

    #[test]
    fn only_a_finished_block_with_data_is_an_event() {
        let stream = "\u{feff}data:a\n: c\ndata\n\nretry: 5\nid: 1\n\ndata:\n\ndata: unfinished\n";
        let data: Vec<_> = events(stream.as_bytes()).map(|event| event.data).collect();
        assert_eq!(data, ["a\n", ""]);
    }

    #[test]
    fn what_a_client_ignores_is_ignored() {
        assert_eq!(events("\u{feff}\u{feff}data: a\n\n\u{feff}data: b\n\n".as_bytes()).count(), 0);
        let event = events(b"id: 1\nid: 2\0\ndata: a\n\n").next().unwrap();
        assert_eq!(event.id.as_deref(), Some("1"));
    }

    #[test]
    fn a_comment_and_an_event_that_ends_in_cr_are_not_held() {
        let mut splitter = Splitter::default();
        assert_eq!(splitter.push(b": ping\n"), [Frame::Other(": ping\n".into())]);
        assert!(matches!(splitter.push(b"data: a\r\r")[..], [Frame::Event(_)]));
    }

    #[test]
    fn an_endless_event_counts_once_and_is_not_kept() {
        let mut splitter = Splitter::with_limit(100);
        let mut frames = splitter.push(b"data: ");
        for _ in 0..1000 {
            frames.extend(splitter.push(b"more\ndata: "));
            assert!(splitter.block.len() < 100);
        }
        frames.extend(splitter.push(b"\n\ndata: next\n\n"));
        frames.retain(|frame| matches!(frame, Frame::Event(_)));
        let [Frame::Event(huge), Frame::Event(next)] = &frames[..] else { panic!("{frames:?}") };
        assert!(huge.oversized && !next.oversized);
        assert_eq!(next.data, "next");
    }
}
