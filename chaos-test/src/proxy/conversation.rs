//! Boils a model request's history down to what the log keeps of it.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::log::{Conversation, Item, ItemKind, Token, ToolResult};
use crate::plan::Plan;
use crate::plan::words::{self, without_ids};
use crate::protocol::failure_words::{FLAGGED, failure_signs, speaks_of_the_call};
use crate::protocol::json::items;
use crate::protocol::model::{History, Part, Speaker, Stored};

/// One reply and its tools' results fit in this many items, and a long history is not kept anew for
/// each request.
const TAIL: usize = 128;

pub(super) fn conversation(history: &History<'_>, model: &Value, plan: &Plan) -> Conversation {
    let (own_words, varies) =
        (plan.expect.own_failure_words(), plan.same_call.varying.in_requests());
    let text_of = |content: &Value| Token::of(without_ids(&steady(&content.to_string(), varies)));
    let call_of = |tool, arguments| Token::of((tool, text_of(&parsed(arguments))));
    let parts: Vec<_> = history.parts().filter(|(_, part)| !is_blank(part)).collect();
    let spoke = parts.iter().rposition(|(speaker, _)| *speaker == Speaker::Assistant);
    let asked = parts[..spoke.unwrap_or(0)].iter().rposition(|it| it.0 != Speaker::Assistant);
    let (mut so_far, mut last_said) = (DefaultHasher::new(), None);
    history.continues.hash(&mut so_far);
    let (mut tail, mut results) = (Vec::new(), Vec::new());
    // For each part, the history before the turn that it is in.
    let (mut turn_starts, mut oldest_call) = (Vec::new(), None);
    for (index, &(speaker, part)) in parts.iter().enumerate() {
        let (follows, is_new) = (Token::of(so_far.finish()), Some(index) > spoke);
        let same_turn = turn_starts.last().copied().filter(|_| parts[index - 1].0 == speaker);
        turn_starts.push(same_turn.unwrap_or(follows));
        let (kind, text) = match part {
            Part::Said(content) => {
                let kind =
                    if speaker == Speaker::Assistant { ItemKind::Model } else { ItemKind::User };
                // Some providers join one speaker's messages, so their borders do not count.
                if last_said != Some(kind) {
                    kind.hash(&mut so_far);
                }
                each_text(content, &mut |text| {
                    so_far.write(steady(text.trim(), varies).as_bytes())
                });
                (kind, is_new.then(|| text_of(content)))
            }
            Part::Call { tool, arguments, .. } => {
                (ItemKind::Model, tool).hash(&mut so_far);
                (ItemKind::Model, (Some(index) > asked).then(|| call_of(tool, arguments)))
            }
            Part::Result { id, content, is_error, .. } => {
                ItemKind::Result.hash(&mut so_far);
                // Under one id, nothing else tells one turn of results from the next.
                if matches!(history.continues, Some(Stored::Conversation(_))) {
                    id.hash(&mut so_far);
                }
                let text = is_new.then(|| text_of(content));
                results.extend(text.map(|text| {
                    let signs = failure_signs(content, is_error, own_words.clone());
                    let (at, call) = find_call(&parts[..index], id).unzip();
                    let (tool, arguments) = call.unwrap_or(("", &Value::Null));
                    oldest_call = at.into_iter().chain(oldest_call).min();
                    let is_flagged = signs.iter().any(|sign| sign.starts_with(FLAGGED));
                    ToolResult {
                        tool: tool.to_owned(),
                        text,
                        is_flagged,
                        failure_signs: signs.iter().map(Token::of).collect(),
                        speaks_of_the_call: speaks_of_the_call(content),
                        is_from_a_shell: holds_a_command(arguments),
                    }
                }));
                (ItemKind::Result, text)
            }
        };
        last_said = matches!(part, Part::Said(_)).then_some(kind);
        tail.extend((index + TAIL >= parts.len()).then_some(Item { kind, follows, text }));
    }
    let mut instructions = DefaultHasher::new();
    let mut earlier_instructions = instructions.finish();
    for piece in &history.instructions {
        earlier_instructions = instructions.finish();
        each_text(piece, &mut |text| instructions.write(steady(text.trim(), varies).as_bytes()));
    }
    Conversation {
        model: Token::of(model.as_str()),
        instructions: Token::of(instructions.finish()),
        earlier_instructions: Token::of(earlier_instructions),
        history: Token::of(so_far.finish()),
        tail,
        results,
        called_at: oldest_call.map(|at| turn_starts[at]),
    }
}

/// The place of the call with this id, its tool and its arguments.
fn find_call<'a>(
    earlier: &[(Speaker, Part<'a>)],
    call: &str,
) -> Option<(usize, (&'a str, &'a Value))> {
    earlier.iter().enumerate().rev().find_map(|(at, (_, part))| match *part {
        Part::Call { id, tool, arguments } if id == call => Some((at, (tool, arguments))),
        _ => None,
    })
}

/// Shell tools have many names, but their arguments have few.
fn holds_a_command(arguments: &Value) -> bool {
    let arguments = parsed(arguments);
    ["cmd", "command", "commands"].iter().any(|key| arguments.get(key).is_some())
}

/// One provider has `null` or an empty string beside a tool call, where another has nothing.
fn is_blank(part: &Part<'_>) -> bool {
    let Part::Said(content) = part else { return false };
    let mut is_blank = true;
    each_text(content, &mut |text| is_blank &= text.trim().is_empty());
    is_blank
}

fn each_text(content: &Value, visit: &mut impl FnMut(&str)) {
    match content.as_str().or(content["text"].as_str()) {
        Some(text) => visit(text),
        None => items(content).iter().for_each(|block| each_text(block, visit)),
    }
}

/// What was learnt is known by its place in one provider's JSON, and a conversation has no such
/// places. So once anything in the requests varies, every word with a digit is left out.
fn steady(text: &str, varies: bool) -> Cow<'_, str> {
    let star = |word: &str| word.contains(|it: char| it.is_ascii_digit()).then(|| "*".to_owned());
    if varies { words::replace(text, star).into() } else { text.into() }
}

fn parsed(arguments: &Value) -> Value {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    let mut arguments = parsed.unwrap_or_else(|| arguments.clone());
    arguments.sort_all_objects();
    arguments
}
