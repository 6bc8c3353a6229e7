//! A model request's conversation, in terms that hold for every provider.

use crate::plan::Orphan;

#[derive(Debug, Default)]
pub(crate) struct History {
    pub(super) turns: Vec<Turn>,
    /// Set when the conversation began on the server: the id that it continues from.
    pub(crate) continues: Option<String>,
    /// A result may come anywhere after its call, not only in the next turn.
    pub(super) results_may_lag: bool,
}

#[derive(Debug)]
pub(super) struct Turn {
    pub(super) speaker: Speaker,
    pub(super) text: String,
    pub(super) calls: Vec<String>,
    pub(super) results: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Speaker {
    User,
    Assistant,
    Tool,
}

impl Turn {
    pub(super) fn new(speaker: Speaker, text: String) -> Self {
        Self { speaker, text, calls: Vec::new(), results: Vec::new() }
    }
}

impl History {
    /// Adds to the last turn if that has the same speaker.
    pub(super) fn join(&mut self, turn: Turn) {
        match self.turns.last_mut() {
            Some(last) if last.speaker == turn.speaker => {
                last.text.push_str(&turn.text);
                last.calls.extend(turn.calls);
                last.results.extend(turn.results);
            }
            _ => self.turns.push(turn),
        }
    }

    pub(crate) fn assistant_turns(&self) -> usize {
        self.turns.iter().filter(|turn| turn.speaker == Speaker::Assistant).count()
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
        let mut waiting: Vec<&String> = Vec::new();
        for turn in &self.turns {
            for result in &turn.results {
                match waiting.iter().position(|call| *call == result) {
                    Some(position) => waiting.swap_remove(position),
                    None => return Some(Orphan::ResultWithoutCall),
                };
            }
            if !waiting.is_empty() && !self.results_may_lag {
                break;
            }
            waiting.extend(&turn.calls);
        }
        (!waiting.is_empty()).then_some(Orphan::CallWithoutResult)
    }
}
