//! The input is a stream of server-sent events.

use super::chunk_sizes;
use crate::protocol::sse::{self, Event, Frame, Splitter};

/// An event's name, id and data.
type Fields = (Option<String>, Option<String>, String);

/// The events are those that a client sees, however the bytes arrive, and no byte is lost.
pub fn check(stream: &[u8]) {
    let events: Vec<_> = sse::events(stream).collect();
    assert_eq!(events.iter().map(fields).collect::<Vec<_>>(), as_the_standard_reads(stream));
    for event in &events {
        let rewritten: Vec<_> = sse::events(&event.with_data(&event.data)).collect();
        assert_eq!(rewritten.iter().map(fields).collect::<Vec<_>>(), [fields(event)]);
    }

    let varied = usize::from(stream.last().copied().unwrap_or(0)) + 1;
    for limit in [varied, usize::MAX] {
        let frames = split(stream, usize::MAX, limit);
        for chunk_size in chunk_sizes(stream) {
            assert_eq!(split(stream, chunk_size, limit), frames, "in chunks of {chunk_size}");
        }
        let pieces: Vec<_> = frames.into_iter().map(Frame::into_bytes).collect();
        assert!(pieces.iter().all(|piece| (1..=limit).contains(&piece.len())));
        assert_eq!(pieces.concat(), stream);
    }
}

fn split(stream: &[u8], chunk_size: usize, limit: usize) -> Vec<Frame> {
    let mut splitter = Splitter::with_limit(limit);
    let mut frames: Vec<_> = stream.chunks(chunk_size).flat_map(|it| splitter.push(it)).collect();
    frames.extend(splitter.finish());
    frames
}

fn fields(event: &Event) -> Fields {
    (event.name.clone(), event.id.clone(), event.data.clone())
}

/// The HTML standard's steps, except that an id belongs only to the event that gives it.
fn as_the_standard_reads(stream: &[u8]) -> Vec<Fields> {
    let text = String::from_utf8_lossy(stream);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut event) = (Vec::new(), Fields::default());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => event.0 = Some(value.to_owned()),
            "id" if !value.contains('\0') => event.1 = Some(value.to_owned()),
            "data" => event.2.extend([value, "\n"]),
            _ if line.is_empty() => {
                let mut ended = std::mem::take(&mut event);
                events.extend(ended.2.pop().map(|_| ended));
            }
            _ => {}
        }
    }
    events
}
