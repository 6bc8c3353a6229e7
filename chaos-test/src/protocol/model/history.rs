//! A model request's conversation, in terms that hold for every provider.

use std::collections::HashSet;

use serde_json::Value;

use crate::plan::Orphan;
use crate::protocol::json::items;

#[derive(Debug, Default)]
pub(crate) struct History<'a> {
    pub(super) turns: Vec<Turn<'a>>,
    /// The system prompt, in as many pieces as it came.
    pub(crate) instructions: Vec<&'a Value>,
    /// Set when the conversation began on the server.
    pub(crate) continues: Option<Stored<'a>>,
    /// A result may come anywhere after its call, not only in the next turn.
    pub(super) results_may_lag: bool,
    /// The ids of the calls that need not pair up with one result: those that run in the
    /// background or on the server, and those that an item which we do not know refers to.
    pub(super) unjudged: HashSet<&'a str>,
    /// The ids that no part holds: those of stored items, and of calls that pair up by name.
    pub(super) other_ids: Vec<&'a str>,
}

/// The id of what a server keeps, and a request goes on from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stored<'a> {
    /// One reply, with all that led to it.
    Reply(&'a str),
    /// A conversation, which grows under the same id.
    Conversation(&'a str),
    /// A cache, a prompt or single items.
    Content(&'a str),
}

#[derive(Debug)]
pub(super) struct Turn<'a> {
    pub(super) speaker: Speaker,
    /// All its text, in which a scripted reply's `when` is looked for.
    pub(super) text: String,
    pub(super) parts: Vec<Part<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Part<'a> {
    /// A string, a block with a `text`, or a list of those.
    Said(&'a Value),
    Call {
        id: &'a str,
        tool: &'a str,
        /// An object, or its JSON text.
        arguments: &'a Value,
    },
    Result {
        id: &'a str,
        content: &'a Value,
        is_error: bool,
        /// If not, the tool still runs, and more results of the call may follow.
        is_last: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speaker {
    User,
    Assistant,
    Tool,
}

impl Part<'_> {
    /// What it says in words. A call or a result says nothing.
    pub(crate) fn text(&self) -> String {
        if let Self::Said(content) = self { plain_text(content) } else { String::new() }
    }
}

fn plain_text(content: &Value) -> String {
    match content.as_str().or(content["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => items(content).iter().map(plain_text).collect(),
    }
}

impl<'a> Turn<'a> {
    pub(super) fn new(speaker: Speaker, text: String, part: Part<'a>) -> Self {
        Self { speaker, text, parts: vec![part] }
    }
}

impl<'a> History<'a> {
    /// Adds to the last turn if that has the same speaker.
    pub(super) fn join(&mut self, turn: Turn<'a>) {
        match self.turns.last_mut() {
            Some(last) if last.speaker == turn.speaker => {
                last.text.push_str(&turn.text);
                last.parts.extend(turn.parts);
            }
            _ => self.turns.push(turn),
        }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = (Speaker, Part<'a>)> {
        self.turns.iter().flat_map(|turn| turn.parts.iter().map(|part| (turn.speaker, *part)))
    }

    /// The parts of the model's turns, in runs that no other speaker breaks.
    pub(crate) fn assistant_stretches(&self) -> impl Iterator<Item = Vec<&[Part<'a>]>> {
        let runs = self.turns.chunk_by(|one, next| one.speaker == next.speaker);
        let own = runs.filter(|run| run[0].speaker == Speaker::Assistant);
        own.map(|run| run.iter().map(|turn| &*turn.parts).collect())
    }

    /// Every id by which it refers to something that the model said.
    pub(crate) fn ids(&self) -> impl Iterator<Item = &'a str> {
        let of_calls = self.parts().filter_map(|(_, part)| match part {
            Part::Call { id, .. } | Part::Result { id, .. } => Some(id),
            Part::Said(_) => None,
        });
        of_calls.chain(self.other_ids.iter().copied())
    }

    pub(crate) fn system_prompt(&self) -> String {
        Vec::from_iter(self.instructions.iter().map(|piece| plain_text(piece))).join("\n")
    }

    /// Whether users or tools have said this since the model last spoke.
    pub(crate) fn latest_turn_has(&self, text: &str) -> bool {
        let mut latest = self.turns.iter().rev().take_while(|t| t.speaker != Speaker::Assistant);
        latest.any(|turn| turn.text.contains(text))
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.turns.iter().map(|turn| turn.text.as_str())
    }

    /// History that is kept on the server cannot be judged.
    pub(crate) fn orphan(&self) -> Option<Orphan> {
        if self.continues.is_some() {
            return None;
        }
        let (mut waiting, mut running): (Vec<&str>, Vec<&str>) = Default::default();
        for turn in &self.turns {
            let mut calls = Vec::new();
            for part in &turn.parts {
                match *part {
                    Part::Said(_) => {}
                    Part::Call { id, .. } | Part::Result { id, .. }
                        if self.unjudged.contains(id) => {}
                    Part::Call { id, .. } => calls.push(id),
                    Part::Result { id, is_last, .. } => {
                        if !take(&mut waiting, id) && !take(&mut running, id) {
                            return Some(Orphan::ResultWithoutCall);
                        }
                        running.extend((!is_last).then_some(id));
                    }
                }
            }
            if !waiting.is_empty() && !self.results_may_lag {
                break;
            }
            waiting.extend(calls);
        }
        (!waiting.is_empty()).then_some(Orphan::CallWithoutResult)
    }
}

fn take(calls: &mut Vec<&str>, id: &str) -> bool {
    calls.iter().position(|call| *call == id).map(|at| calls.swap_remove(at)).is_some()
}
