//! Faults that leave a reply well formed, and change what it says.

use std::mem;

use bytes::Bytes;
use serde_json::Value;

use super::poison::Poisoner;
use super::{BodyStage, LARGEST_HELD, OrSkip, ResponseHead, Step, Steps, framed, media_type};
use crate::plan::{Dialect, Provider, ReplyEdit};
use crate::protocol::classify::classify;
use crate::protocol::event_role::EventRole;
use crate::protocol::model::{self, EditedStream, made_up};
use crate::protocol::sse;

pub(super) fn stage(edit: &ReplyEdit, head: ResponseHead<'_>) -> OrSkip<Box<dyn BodyStage>> {
    let (edit, media_type) = (edit.clone(), media_type(head.headers));
    let streamed = media_type == sse::MEDIA_TYPE;
    if let Dialect::Model(provider) = head.dialect {
        let rewrite = if streamed { edit_stream } else { edit_plain };
        return Ok(buffered(move |body| rewrite(provider, &edit, body)));
    }
    let poisoner = Poisoner::of(&edit, head.dialect)
        .ok_or("the request is not to a known model API; name it with `provider`")?;
    // Other streams may wait for the client or never end, so they cannot be held back.
    if streamed {
        return Ok(framed(poisoner));
    }
    Ok(buffered(move |body| {
        let text = std::str::from_utf8(body).map_err(|_| "the response is not UTF-8 text")?;
        poisoner.document(text, media_type.is_empty() || media_type.starts_with("text/"))
    }))
}

fn apply(provider: Provider, edit: &ReplyEdit, reply: &mut Value, streamed: bool) -> OrSkip {
    let api = model::api(provider);
    match edit {
        ReplyEdit::LengthCutoff => {
            api.cut_off(reply, streamed).ok_or("the reply has no text or tool call to cut short")
        }
        ReplyEdit::Refusal => api.refuse(reply).ok_or("the response is not a model's reply"),
        ReplyEdit::MalformedToolCall => {
            api.break_arguments(reply, streamed).ok_or("the reply has no tool call")
        }
        ReplyEdit::UnknownTool => {
            match api.first_tool(reply) {
                Some(name) => made_up::UNKNOWN_TOOL.clone_into(name),
                None => *reply = made_up::call_of_an_unknown_tool(api, reply),
            }
            Ok(())
        }
        ReplyEdit::ToolLoop if api.count_calls(reply) > 0 => Ok(()),
        ReplyEdit::ToolLoop => Err("neither this reply nor the one before has a tool call"),
        ReplyEdit::Poison { .. } => Poisoner::of(edit, Dialect::Model(provider))
            .map_or(Ok(()), |it| it.model_reply(api, reply)),
    }
}

fn edit_plain(provider: Provider, edit: &ReplyEdit, body: &[u8]) -> OrSkip<String> {
    let mut reply: Value = serde_json::from_slice(body).map_err(|_| "the response is not JSON")?;
    // Without `alt=sse`, Gemini sends its stream as one array.
    let was_array = reply.is_array();
    if let Value::Array(chunks) = &reply {
        reply = model::api(provider).assemble(chunks);
    }
    apply(provider, edit, &mut reply, false)?;
    Ok(if was_array { format!("[{reply}]") } else { reply.to_string() })
}

fn edit_stream(provider: Provider, edit: &ReplyEdit, body: &[u8]) -> OrSkip<String> {
    let api = model::api(provider);
    let events = Vec::from_iter(sse::events(body));
    let data = Vec::from_iter(events.iter().map(sse::Event::json));
    let mut complete = false;
    for (event, json) in events.iter().zip(&data) {
        match classify(Dialect::Model(provider), event, json) {
            EventRole::Fails => return Err("the upstream's own stream reported an error"),
            role => complete |= role.is_final(),
        }
    }
    if !complete {
        return Err("the upstream's own stream ended before its reply was complete");
    }
    let before = api.assemble(&data);
    let mut after = before.clone();
    apply(provider, edit, &mut after, true)?;
    // A reply that was made up has no events that could be kept.
    if api.count_calls(&before) < api.count_calls(&after) {
        return Ok(api.stream(&after));
    }
    Ok(api.restream(EditedStream { events: &events, data: &data, before: &before, after: &after }))
}

/// Holds a body back until it is all there, then rewrites it.
struct Buffered<F> {
    body: Vec<u8>,
    rewrite: F,
}

pub(super) fn buffered(
    rewrite: impl Fn(&[u8]) -> OrSkip<String> + Send + 'static,
) -> Box<dyn BodyStage> {
    Box::new(Buffered { body: Vec::new(), rewrite })
}

impl<F: Fn(&[u8]) -> OrSkip<String> + Send> BodyStage for Buffered<F> {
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
        let (outcome, body) = match (self.rewrite)(&self.body) {
            Ok(edited) => (Step::Fired, edited.into_bytes()),
            Err(cause) => (Step::NotApplicable(cause.into()), mem::take(&mut self.body)),
        };
        steps.push(outcome);
        steps.send(body);
    }
}
