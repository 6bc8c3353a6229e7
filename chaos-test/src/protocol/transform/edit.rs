//! Faults that leave a reply well formed, and change what it says.

use std::mem;

use bytes::Bytes;
use serde_json::Value;

use super::poison::Poisoning;
use super::{
    BodyStage, Cause, Frame, LARGEST_HELD, Reply, Step, Steps, StreamStage, framed, media_type,
};
use crate::plan::{Dialect, Provider, ReplyEdit};
use crate::protocol::model::{self, ModelApi};
use crate::protocol::progress::Meaning;
use crate::protocol::sse;

pub(super) fn stage(edit: &ReplyEdit, reply: Reply<'_>) -> Result<Box<dyn BodyStage>, Cause> {
    let media_type = media_type(reply.headers).into_owned();
    let streamed = media_type == sse::MEDIA_TYPE;
    let dialect = reply.dialect;
    let edit = edit.clone();
    match (dialect, Poisoning::of(&edit)) {
        (Dialect::Model(provider), _) if streamed => {
            Ok(whole(move |body| edit_stream(provider, &edit, body)))
        }
        (Dialect::Model(provider), _) => Ok(whole(move |body| edit_plain(provider, &edit, body))),
        // Other streams may wait for the client or never end, so they cannot be held back.
        (_, Some(poisoning)) if streamed => Ok(framed(EachEvent { poisoning, dialect })),
        (_, Some(poisoning)) => Ok(whole(move |body| {
            let text = std::str::from_utf8(body).map_err(|_| "the response is not UTF-8 text")?;
            let is_plain = media_type.is_empty() || media_type.starts_with("text/");
            poisoning.document(dialect, text, is_plain)
        })),
        (_, None) => Err("the request is not to a known model API; name it with `provider`"),
    }
}

fn apply(
    api: &dyn ModelApi,
    edit: &ReplyEdit,
    reply: &mut Value,
    streamed: bool,
) -> Result<(), Cause> {
    match edit {
        ReplyEdit::LengthCutoff => {
            api.cut_off(reply, streamed).ok_or("the reply has no text or tool call to cut short")
        }
        ReplyEdit::Refusal => api.refuse(reply).ok_or("the response is not a model's reply"),
        ReplyEdit::MalformedToolCall => {
            api.break_arguments(reply, streamed).ok_or("the reply has no tool call")
        }
        ReplyEdit::Poison { .. } => {
            Poisoning::of(edit).map_or(Ok(()), |poisoning| poisoning.model_reply(api, reply))
        }
    }
}

fn edit_plain(provider: Provider, edit: &ReplyEdit, body: &[u8]) -> Result<String, Cause> {
    let api = model::api(provider);
    let mut reply: Value = serde_json::from_slice(body).map_err(|_| "the response is not JSON")?;
    // Without `alt=sse`, Gemini sends its stream as one array.
    let chunks = reply.as_array().map(|chunks| api.assemble(chunks));
    let was_array = chunks.map(|assembled| reply = assembled).is_some();
    apply(api, edit, &mut reply, false)?;
    Ok(if was_array { format!("[{reply}]") } else { reply.to_string() })
}

fn edit_stream(provider: Provider, edit: &ReplyEdit, body: &[u8]) -> Result<String, Cause> {
    let api = model::api(provider);
    let (mut events, mut complete) = (Vec::new(), false);
    for event in sse::events(body) {
        let json = event.json();
        match Meaning::of(Dialect::Model(provider), &event, &json) {
            Meaning::Fails => return Err("the upstream's own stream reported an error"),
            meaning => complete |= meaning.completes() || meaning == Meaning::Terminator,
        }
        events.push(json);
    }
    if !complete {
        return Err("the upstream's own stream ended before its reply was complete");
    }
    let mut reply = api.assemble(&events);
    apply(api, edit, &mut reply, true)?;
    Ok(api.stream(&reply))
}

/// Holds a body back until it is all there, then rewrites it.
struct Whole<F> {
    body: Vec<u8>,
    rewrite: F,
}

fn whole(rewrite: impl Fn(&[u8]) -> Result<String, Cause> + Send + 'static) -> Box<dyn BodyStage> {
    Box::new(Whole { body: Vec::new(), rewrite })
}

impl<F: Fn(&[u8]) -> Result<String, Cause> + Send> BodyStage for Whole<F> {
    fn bytes(&mut self, bytes: Bytes, steps: &mut Steps) {
        if steps.decided {
            return steps.send(bytes);
        }
        self.body.extend_from_slice(&bytes);
        if self.body.len() > LARGEST_HELD {
            steps.not_applicable("the response is larger than 16 MiB");
            steps.send(mem::take(&mut self.body));
        }
    }

    fn end(&mut self, steps: &mut Steps) {
        if steps.decided {
            return;
        }
        let (fate, body) = match (self.rewrite)(&self.body) {
            Ok(edited) => (Step::Fired, edited.into_bytes()),
            Err(cause) => (Step::NotApplicable(cause.into()), mem::take(&mut self.body)),
        };
        steps.push(fate);
        steps.send(body);
    }
}

/// Poisons every event that has text.
struct EachEvent {
    poisoning: Poisoning,
    dialect: Dialect,
}

impl StreamStage for EachEvent {
    fn frame(&mut self, frame: Frame, steps: &mut Steps) {
        if let Frame::Event(event) = &frame
            && !event.oversized
            && event.data != "[DONE]"
            && let Ok(data) = self.poisoning.document(self.dialect, &event.data, true)
        {
            steps.push(Step::Fired);
            return steps.send(event.with_data(&data));
        }
        steps.send(frame.into_bytes());
    }

    fn end(&mut self, steps: &mut Steps) {
        steps.not_applicable(self.poisoning.nothing_to_change());
    }
}
