//! Works out which turn a request to a scripted model asks for.
//!
//! Every id that the model gives holds its turn, so only a conversation that grows on the server
//! under one id needs any state.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use sha2::{Digest, Sha256};

use crate::lock::lock;
use crate::protocol::model::{History, Part, Stored};

/// One run's conversations, by the hashes of their ids.
#[derive(Default)]
pub(super) struct Conversations(Mutex<HashMap<u64, Conversation>>);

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
    /// does not answer takes no turn. `in_request` is how many turns the request itself holds.
    pub(super) fn take_turn<T>(
        &self,
        history: &History<'_>,
        in_request: usize,
        answer: impl FnOnce(usize) -> Option<T>,
    ) -> Option<T> {
        let id = match history.continues {
            None => return answer(in_request),
            Some(Stored::Content(_)) => return answer(in_request.max(turns_by_ids(history))),
            Some(Stored::Reply(id)) => {
                return answer((in_request + turns_up_to(id)).max(turns_by_ids(history)));
            }
            Some(Stored::Conversation(id)) => id,
        };
        let mut all = lock(&self.0);
        let conversation = all.entry(key(id)).or_default();
        let (input, has_results) = input_of(history);
        let last = conversation.last.filter(|(last, _)| *last == input).map(|(_, turn)| turn);
        if let Some(turn) = last.or(conversation.results.get(&input).copied()) {
            return answer(turn);
        }
        // A request that repeats the model's turns does not add to them.
        let turn = conversation.turns.max(in_request).max(turns_by_ids(history));
        let reply = answer(turn)?;
        (conversation.turns, conversation.last) = (turn + 1, Some((input, turn)));
        conversation.results.extend(has_results.then_some((input, turn)));
        Some(reply)
    }

    /// The same number, for a request that takes no turn.
    pub(super) fn turns_so_far(&self, history: &History<'_>, in_request: usize) -> usize {
        let mut turns = 0;
        self.take_turn(history, in_request, |turn| {
            turns = turn;
            None::<()>
        });
        turns
    }
}

fn key(conversation: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    conversation.hash(&mut hasher);
    hasher.finish()
}

/// Ids differ between conversations and turns, as real ones do, but not between attempts.
pub(super) fn reply_id(history: &History<'_>, turn: usize) -> String {
    let digest = history.texts().fold(Sha256::new(), Sha256::chain_update).finalize();
    let conversation = u32::from_be_bytes([0, 1, 2, 3].map(|at| digest[at]));
    format!("{conversation:08x}_{}", turn.min(u16::MAX.into()))
}

/// The turn in an id that holds a [`reply_id`], such as `call_0a1b2c3d_2_0`.
pub(super) fn turn_in(id: &str) -> Option<usize> {
    let is_a_digest = |part: &str| part.len() == 8 && part.bytes().all(|it| it.is_ascii_hexdigit());
    let turn = id.split('_').skip_while(|part| !is_a_digest(part)).nth(1)?;
    turn.parse::<u16>().ok().map(usize::from)
}

/// How many turns there have been, going by the latest id of the model's that a request holds.
pub(super) fn turns_by_ids(history: &History<'_>) -> usize {
    history.ids().filter_map(turn_in).max().map_or(0, |turn| turn + 1)
}

fn turns_up_to(reply: &str) -> usize {
    let turn = reply.rsplit_once('_').and_then(|(_, turn)| turn.parse::<u16>().ok());
    turn.map_or(0, |turn| usize::from(turn) + 1)
}

/// Stands for what a request adds, whatever model or stream it asks for, and says whether that
/// answers a call.
fn input_of(history: &History<'_>) -> (u64, bool) {
    let (mut input, mut has_results) = (DefaultHasher::new(), false);
    for text in history.texts() {
        text.hash(&mut input);
    }
    for (_, part) in history.parts() {
        if let Part::Result { id, .. } = part {
            id.hash(&mut input);
            has_results |= !id.is_empty();
        }
    }
    (input.finish(), has_results)
}
