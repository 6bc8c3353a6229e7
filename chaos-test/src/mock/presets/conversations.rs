//! Counts the turns that a request to a scripted model leaves to the server to remember.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use crate::protocol::model::{History, Part, Stored};

/// One run's conversations, by their ids.
#[derive(Default)]
pub(super) struct Conversations(Mutex<HashMap<String, Conversation>>);

#[derive(Default)]
struct Conversation {
    turns: usize,
    /// The last input, which a retry brings again, and the turn that answered it.
    last: Option<(u64, usize)>,
    /// The same for each input with tool results. Their ids are never used again, so such an
    /// input is a retry however late it comes.
    results: HashMap<u64, usize>,
}

impl Conversations {
    /// Gives `answer` the number of the turn that the request asks for, from 0. A request that it
    /// does not answer takes no turn.
    pub(super) fn take_turn<T>(
        &self,
        history: &History<'_>,
        answer: impl FnOnce(usize) -> Option<T>,
    ) -> Option<T> {
        let in_request = history.assistant_turns();
        let id = match history.continues {
            Some(Stored::Conversation(id)) => id,
            Some(Stored::Reply(id)) => return answer(in_request + turns_up_to(id)),
            Some(Stored::Content(_)) | None => return answer(in_request),
        };
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let conversation = all.entry(id.to_owned()).or_default();
        let (input, has_results) = input_of(history);
        let last = conversation.last.filter(|(last, _)| *last == input).map(|(_, turn)| turn);
        if let Some(turn) = last.or(conversation.results.get(&input).copied()) {
            return answer(turn);
        }
        // A request that repeats the model's turns does not add to them.
        let turn = conversation.turns.max(in_request);
        let reply = answer(turn)?;
        (conversation.turns, conversation.last) = (turn + 1, Some((input, turn)));
        conversation.results.extend(has_results.then_some((input, turn)));
        Some(reply)
    }
}

/// A reply's id ends in its turn, so going on from one needs no state.
fn turns_up_to(reply: &str) -> usize {
    let turn = reply.rsplit_once('_').and_then(|(_, turn)| turn.parse::<u16>().ok());
    turn.map_or(0, |turn| usize::from(turn) + 1)
}

/// Stands for what a request adds, whatever model or stream it asks for, and says whether that
/// answers a call.
fn input_of(history: &History<'_>) -> (u64, bool) {
    let (mut input, mut has_results) = (DefaultHasher::new(), false);
    history.texts().for_each(|text| text.hash(&mut input));
    for (_, part) in history.parts() {
        if let Part::Result { id, .. } = part {
            id.hash(&mut input);
            has_results |= !id.is_empty();
        }
    }
    (input.finish(), has_results)
}
