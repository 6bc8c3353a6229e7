//! Picks a scripted model's reply, and knows its replies again in a history.

use serde_json::Value;

use crate::mock::presets::Reply;
use crate::plan::glob;
use crate::protocol::model::{History, Part};

/// The index of the reply to a request for this model at this turn, which is counted from 0.
///
/// Replies with the same `when_model` and `when_system` are a script of their own. Those scripts
/// come first, so that a side call is never given a line of the main one.
pub(super) fn pick(
    replies: &[Reply],
    model: &str,
    history: &History<'_>,
    turn: usize,
) -> Option<usize> {
    let system_prompt = history.system_prompt();
    let is_addressed = |reply: &&Reply| {
        reply.audience() != (None, None)
            && reply.when_model.as_ref().is_none_or(|pattern| glob(pattern, model))
            && reply.when_system.as_ref().is_none_or(|text| system_prompt.contains(text))
    };
    let mut audiences =
        replies.iter().filter(is_addressed).map(Reply::audience).chain([(None, None)]);
    audiences.find_map(|audience| {
        let own = || replies.iter().enumerate().filter(|(_, it)| it.audience() == audience);
        let is_cued = |it: &Reply| it.when.as_ref().is_some_and(|it| history.latest_turn_has(it));
        let in_order = || own().filter(|(_, it)| it.when.is_none()).take(turn + 1).last();
        own().find(|(_, it)| is_cued(it)).or_else(in_order).map(|(index, _)| index)
    })
}

/// How many turns the model has had.
pub(super) fn turns(replies: &[Reply], history: &History<'_>) -> usize {
    history.assistant_stretches().flatten().filter(|parts| !is_unfinished(replies, parts)).count()
}

/// Whether a turn broke off in a reply's thinking, or before its calls. A client may keep what it
/// got and ask again, and a real model would then go on to the rest.
fn is_unfinished(replies: &[Reply], parts: &[Part<'_>]) -> bool {
    if parts.iter().any(|part| matches!(part, Part::Call { .. })) {
        return false;
    }
    let said = String::from_iter(parts.iter().map(Part::text));
    if said.is_empty() {
        let is_silent = |it: &Reply| it.calls.is_empty() && it.text.as_deref() == Some("");
        return replies.iter().any(|it| it.thinking.is_some()) && !replies.iter().any(is_silent);
    }
    // Each attempt that broke off may have left the text once more.
    let opens = |text: &str| text.starts_with(said.trim_start_matches(text));
    let mut begun = replies.iter().filter(|it| it.text.as_deref().is_some_and(opens)).peekable();
    begun.peek().is_some() && begun.all(|reply| !reply.calls.is_empty())
}

/// How many of the model's turns are replies of this script, going by what they say.
pub(super) fn own_turns(replies: &[Reply], history: &History<'_>) -> usize {
    let own = |parts: &&[Part<'_>]| replies.iter().position(|reply| is_in(reply, parts));
    let count = |stretch: Vec<&[Part<'_>]>| {
        let mut found =
            Vec::from_iter(stretch.iter().filter(|it| !is_unfinished(replies, it)).filter_map(own));
        // A client may keep each of a reply's calls as a message of its own.
        found.dedup();
        found.len()
    };
    history.assistant_stretches().map(count).sum()
}

fn is_in(reply: &Reply, parts: &[Part<'_>]) -> bool {
    let said = String::from_iter(parts.iter().map(Part::text));
    let is_its_text = |text: &str| match &reply.thinking {
        // Some clients put the thinking in front of the text.
        Some(thinking) if said.contains(thinking) => said.trim().ends_with(text),
        _ => said.trim() == text,
    };
    let is_its_call = |part: &Part<'_>| {
        let Part::Call { tool, arguments, .. } = part else { return false };
        reply.calls.iter().any(|call| is_call(call, tool, arguments))
    };
    reply.text.as_deref().map(str::trim).is_some_and(|text| !text.is_empty() && is_its_text(text))
        || parts.iter().any(is_its_call)
}

/// Whether every reply that opens with this call has thinking, and one does.
pub(super) fn is_signed(replies: &[Reply], tool: &str, arguments: &Value) -> bool {
    let opens = |reply: &&Reply| reply.calls.first().is_some_and(|it| is_call(it, tool, arguments));
    let mut openers = replies.iter().filter(opens).peekable();
    openers.peek().is_some() && openers.all(|reply| reply.thinking.is_some())
}

fn is_call((name, scripted): &(String, Value), tool: &str, arguments: &Value) -> bool {
    name == tool
        && match arguments {
            Value::String(text) => {
                serde_json::from_str(text).is_ok_and(|it: Value| it == *scripted)
            }
            Value::Null => scripted.as_object().is_some_and(|fields| fields.is_empty()),
            _ => arguments == scripted,
        }
}
