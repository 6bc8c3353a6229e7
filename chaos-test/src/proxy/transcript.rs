//! Copies of a run's requests and replies, for a user who has asked for them.
//!
//! They may hold secrets, so they are kept apart from the log.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use http::{HeaderMap, Response, request};

use crate::lock::lock;
use crate::log::{AttemptId, RequestFacts};

/// How much of one message is kept.
const LONGEST_MESSAGE: usize = 1 << 20;
/// How much is kept of all the messages that share one `Room`.
const ROOM: usize = 256 << 20;

/// The bytes that some transcripts have used between them.
#[derive(Clone, Default)]
pub(crate) struct Room(Arc<AtomicUsize>);

pub(crate) struct Transcript {
    room: Room,
    /// Each with its file's name.
    messages: Mutex<Vec<(String, MessageCopy)>>,
}

/// A head, and as much of the body as has passed. Clones share it.
#[derive(Clone)]
pub(super) struct MessageCopy(Arc<Mutex<Message>>);

struct Message {
    room: Room,
    bytes: Vec<u8>,
    dropped: usize,
}

impl Transcript {
    pub(crate) fn new(room: Room) -> Self {
        Self { room, messages: Mutex::default() }
    }

    /// The request has no number yet, so it is part of the transcript only once it is admitted.
    pub(super) fn begin_request(&self, head: &request::Parts) -> MessageCopy {
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        self.begin(format!("{} {target} {:?}", head.method, head.version), &head.headers)
    }

    pub(super) fn admit_request(&self, id: AttemptId, copy: MessageCopy) {
        lock(&self.messages).push((format!("{}.request", id.number()), copy));
    }

    pub(super) fn begin_reply<B>(&self, id: AttemptId, reply: &Response<B>) -> MessageCopy {
        let copy = self.begin(reply.status().to_string(), reply.headers());
        lock(&self.messages).push((format!("{}.reply", id.number()), copy.clone()));
        copy
    }

    /// For a message over stdio, which has no head. `kind` is `request` or `reply`.
    #[cfg(unix)]
    pub(super) fn copy_line(&self, id: AttemptId, kind: &str, line: &[u8]) {
        let copy = self.begin(crate::plan::STDIO_METHOD.to_owned(), &HeaderMap::new());
        copy.append(line);
        lock(&self.messages).push((format!("{}.{kind}", id.number()), copy));
    }

    fn begin(&self, mut head: String, headers: &HeaderMap) -> MessageCopy {
        for (name, value) in headers {
            let alone = HeaderMap::from_iter([(name.clone(), value.clone())]);
            let is_secret = RequestFacts::secrets(&alone, None).next().is_some();
            let value = value.to_str().ok().filter(|_| !is_secret).unwrap_or("***");
            head += &format!("\n{name}: {value}");
        }
        let message = Message { room: self.room.clone(), bytes: Vec::new(), dropped: 0 };
        let copy = MessageCopy(Arc::new(Mutex::new(message)));
        copy.append((head + "\n\n").as_bytes());
        copy
    }

    /// Takes out each message, with the name of its file.
    pub(crate) fn take_files(&self) -> Vec<(String, Vec<u8>)> {
        let file = |(name, copy): (String, MessageCopy)| {
            let mut message = lock(&copy.0);
            let mut bytes = std::mem::take(&mut message.bytes);
            if let dropped @ 1.. = message.dropped {
                bytes.extend(format!("\n[{dropped} more bytes were not kept]\n").as_bytes());
            }
            (name, bytes)
        };
        std::mem::take(&mut *lock(&self.messages)).into_iter().map(file).collect()
    }
}

impl MessageCopy {
    pub(super) fn append(&self, chunk: &[u8]) {
        let mut message = lock(&self.0);
        let left = ROOM.saturating_sub(message.room.0.load(Relaxed));
        let kept = chunk.len().min(LONGEST_MESSAGE - message.bytes.len()).min(left);
        message.room.0.fetch_add(kept, Relaxed);
        message.bytes.extend(&chunk[..kept]);
        message.dropped += chunk.len() - kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_says_how_much_of_it_is_missing() {
        let transcript = Transcript::new(Room::default());
        let copy = transcript.begin_reply(AttemptId(0), &Response::new(()));
        copy.append(&vec![b'x'; LONGEST_MESSAGE]);
        copy.append(b"yy");
        let [(name, bytes)] = &transcript.take_files()[..] else { panic!("one reply was kept") };
        assert_eq!(name, "1.reply");
        assert!(bytes.starts_with(b"200 OK\n\nxx"));
        assert!(bytes.ends_with(b"xx\n[10 more bytes were not kept]\n"));
    }
}
