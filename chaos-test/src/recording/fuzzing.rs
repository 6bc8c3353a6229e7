//! How `crate::fuzzing` reaches this module's private parts.

use std::sync::Arc;

pub(crate) use super::file::parse;
use super::{
    Fate, Index, Lookup, Message, Recording, Replay, SecretRules, Situation, Traffic, headers,
    lines,
};
use crate::log::AttemptId;
use crate::protocol::sse;

/// Each URL, header value and body.
pub(crate) fn stored_texts(traffic: &Traffic) -> Vec<String> {
    let mut texts = Vec::new();
    for call in &traffic.calls {
        texts.push(call.url.clone());
        for Message { headers, body } in [&call.request, &call.response] {
            texts.extend(headers.values().cloned());
            texts.push(String::from_utf8_lossy(body).into_owned());
        }
    }
    texts
}

/// Each message must read back as it was, but for the spelling of an event stream.
pub(crate) fn written_and_read(traffic: &Traffic) -> Recording {
    let text = lines::write(traffic);
    let read = lines::read(&text).unwrap_or_else(|problem| panic!("{problem}\n{text}"));
    let events = |it: &Message| {
        Vec::from_iter(sse::events(&it.body).map(|event| (event.name, event.id, event.data)))
    };
    for (written, read) in traffic.calls.iter().zip(&read.calls) {
        for (old, new) in [(&written.request, &read.request), (&written.response, &read.response)] {
            match headers::is_an_event_stream(&old.headers) {
                true => assert_eq!(events(old), events(new), "{text}"),
                false => assert_eq!(old, new, "{text}"),
            }
        }
    }
    read.into_recording()
}

/// Each request is sent as it was recorded, and then with a body that differs.
pub(crate) fn ask_each(index: &Arc<Index>) {
    let replay = Replay::new(Arc::clone(index), SecretRules::default());
    let fate = |_| Fate::Delivered;
    let situation = Situation {
        attempt: AttemptId(0),
        follows_a_fault: true,
        has_closed: false,
        misses: 0,
        fate: &fate,
    };
    for call in &index.calls {
        let request = http::Request::builder().method(&*call.method).uri(call.split_url().1);
        let Ok(mut request) = request.body(call.request.body.clone().into()) else { continue };
        *request.headers_mut() = headers::to_map(&call.request.headers);
        let is_as_recorded = *request.uri() == *call.split_url().1
            && !call.url.contains('#')
            && headers::all(request.headers()) == call.request.headers
            && !call.request.headers.contains_key("content-encoding")
            && !call.request.headers.contains_key("host");
        let (_, lookup) = replay.answer(&request, &situation);
        let is_found = matches!(lookup, Lookup::Found { .. });
        assert!(is_found || !is_as_recorded, "{} misses its own request", call.place);
        *request.body_mut() = call.response.body.clone().into();
        replay.answer(&request, &situation);
    }
}
