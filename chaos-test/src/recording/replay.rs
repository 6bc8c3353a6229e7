//! One run's replay of one dependency: which recorded call answers each request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::Request;

use super::answer::{self, Answer};
use super::index::{Index, Member, Pattern};
use super::masking::is_generated;
use super::message::replace_bytes;
use super::secrets::STAND_IN;
use super::{Call, Message, OWN_URL, SecretRules, headers, request_fields};
use crate::lock::lock;
use crate::log::{AttemptId, MissKind, Token};
use crate::plan::words;

/// Finding the nearest call is slow, and only the first few misses are shown.
const MOST_EXPLAINED: usize = 32;

pub(crate) struct Replay {
    index: Arc<Index>,
    rules: SecretRules,
    state: Mutex<State>,
}

/// What the run's log knows as a request comes.
pub(crate) struct Situation<'a> {
    pub(crate) attempt: AttemptId,
    pub(crate) follows_a_fault: bool,
    /// A model has given the closing text.
    pub(crate) has_closed: bool,
    pub(crate) misses: usize,
    pub(crate) fate: &'a dyn Fn(AttemptId) -> Fate,
}

/// How a request was answered.
pub(crate) enum Lookup {
    Found {
        /// How often the call has been given, this time included.
        uses: u32,
        /// The fields that differ, if the match was a loose one.
        drift: Option<String>,
    },
    /// With a clause about the nearest call.
    Missed(MissKind, String),
}

/// What has become of an attempt that got a recorded answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Open,
    Delivered,
    /// A fault kept the answer from the client, so the next request gets it again.
    Faulted,
}

#[derive(Default)]
struct State {
    /// How often each call has been given.
    uses: HashMap<usize, u32>,
    queues: HashMap<Token, Queue>,
    /// The calls of one pattern, by the ids that they have in some places. It is filled in for each
    /// set of places when a request first has known ids there.
    groups: HashMap<Token, HashMap<Token, Group>>,
    /// The ids that the client made up when it was recorded, and those that it has made up now.
    new_ids: HashMap<String, String>,
    /// The same, the other way round.
    old_ids: HashMap<String, String>,
}

#[derive(Default)]
struct Queue {
    next: usize,
    /// Calls that were given to an attempt whose fate is open.
    lent: Vec<(usize, AttemptId)>,
}

struct Group {
    /// Indices into the pattern's members.
    members: Arc<[usize]>,
    are_repeats: bool,
}

enum NoMatch {
    Absent,
    /// These two calls fit, among others.
    Ambiguous([usize; 2]),
}

impl Replay {
    pub(crate) fn new(index: Arc<Index>, rules: SecretRules) -> Self {
        Self { index, rules, state: Mutex::default() }
    }

    pub(crate) fn answer(
        &self,
        request: &Request<Bytes>,
        situation: &Situation<'_>,
    ) -> (Answer, Lookup) {
        let own_url = answer::own_url(request);
        let asked = as_a_call(request, &own_url);
        let state = &mut *lock(&self.state);
        let give = |state: &mut State, (call, drift): (usize, Option<String>)| {
            let uses = *state.uses.entry(call).and_modify(|uses| *uses += 1).or_insert(1);
            let call = &self.index.calls[call];
            let answer = answer::recorded(call, &asked, uses, &state.new_ids, &own_url);
            (answer, Lookup::Found { uses, drift })
        };
        let (no_match, clean) = match self.find(state, &asked, situation) {
            Ok(found) => return give(state, found),
            Err(miss) => miss,
        };
        let fields = request_fields::of(&clean);
        let on_route = self.index.on_the_route_of(&fields).first().copied();
        let nearest =
            (situation.misses < MOST_EXPLAINED).then(|| self.index.nearest(&fields)).flatten();
        let place = |call: usize| &self.index.calls[call].place;
        let (kind, words) = match (no_match, &nearest) {
            (NoMatch::Ambiguous([one, other]), _) => {
                let words =
                    format!("the calls at {} and {} fit it equally well", place(one), place(other));
                (MissKind::Unknown, words)
            }
            (NoMatch::Absent, nearest) => {
                let kind = if on_route.is_some() { MissKind::Changed } else { MissKind::Unknown };
                (kind, nearest.as_ref().map_or("no call is like it".to_owned(), |it| it.1.clone()))
            }
        };
        if situation.follows_a_fault
            && let Some(closing) = answer::closing_text(&asked)
        {
            return (closing, Lookup::Missed(MissKind::Closed, words));
        }
        match on_route.filter(|_| situation.has_closed) {
            // The agent may well pass the closing text on, and should not fail for that.
            Some(first) => give(state, (nearest.map_or(first, |it| it.0), None)),
            None => (answer::refusal(&asked), Lookup::Missed(kind, words)),
        }
    }

    /// Gives the index of the call that answers it, with the fields that differ. A miss comes with
    /// the request as a recording would have it, without its secrets.
    fn find(
        &self,
        state: &mut State,
        asked: &Call,
        situation: &Situation<'_>,
    ) -> Result<(usize, Option<String>), (NoMatch, Box<Call>)> {
        let fields = request_fields::of(asked);
        if let Some(call) = self.exactly(state, Token::of(&fields), situation) {
            return Ok((call, None));
        }
        // Both forms are tried, since a dummy key may be an ordinary word of the request.
        let clean = self.rules.clean_request(asked.clone());
        let clean_fields = Some(request_fields::of(&clean)).filter(|it| *it != fields);
        if let Some(call) =
            clean_fields.as_ref().and_then(|it| self.exactly(state, Token::of(it), situation))
        {
            return Ok((call, None));
        }
        let conversations = [asked, &clean].into_iter().filter_map(request_fields::conversation);
        let mut no_match = NoMatch::Absent;
        let compared = clean_fields.as_ref().unwrap_or(&fields).clone();
        for fields in [fields].into_iter().chain(clean_fields).chain(conversations) {
            let mut found = self.loosely(state, &self.index.pattern(&fields), situation);
            if let Err(NoMatch::Ambiguous(_)) = found {
                // The client may be asking for what it has just written under a fresh id.
                let old = |it: &str| words::replace(it, |word| state.old_ids.get(word).cloned());
                let fields = fields.into_iter().map(|(name, it)| (name, old(&it))).collect();
                found = self.loosely(state, &self.index.pattern(&fields), situation).or(found);
            }
            match found {
                Ok(call) => return Ok((call, self.index.drift(call, &compared))),
                Err(NoMatch::Absent) => {}
                Err(ambiguous) => no_match = ambiguous,
            }
        }
        Err((no_match, Box::new(clean)))
    }

    fn exactly(&self, state: &mut State, key: Token, situation: &Situation<'_>) -> Option<usize> {
        let calls = self.index.exact.get(&key)?;
        Some(calls[state.take(key, calls.len(), |at| calls[at], situation)])
    }

    /// An id that some recorded call has in that place is no fresh one, and so must be the same.
    fn loosely(
        &self,
        state: &mut State,
        pattern: &Pattern,
        situation: &Situation<'_>,
    ) -> Result<usize, NoMatch> {
        let alike = self.index.loose.get(&pattern.key).ok_or(NoMatch::Absent)?;
        let known = pattern.ids().filter(|id| alike.ids.contains(&Token::of(id)));
        let places = Vec::from_iter(known.map(|(at, _)| at));
        let ids_of = |it: &Pattern| {
            let ids = it.ids().filter(|(at, _)| places.binary_search(at).is_ok());
            Token::of((pattern.key, Vec::from_iter(ids)))
        };
        let groups = state.groups.entry(Token::of((pattern.key, &places))).or_insert_with(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for (at, member) in alike.members.iter().enumerate() {
                all.entry(ids_of(&member.pattern)).or_default().push(at);
            }
            let group = |members: Vec<usize>| {
                let each: Vec<&Member> = members.iter().map(|at| &alike.members[*at]).collect();
                Group { are_repeats: self.index.are_repeats(&each), members: members.into() }
            };
            all.into_iter().map(|(ids, members)| (ids, group(members))).collect()
        });
        let Group { members, are_repeats } = groups.get(&ids_of(pattern)).ok_or(NoMatch::Absent)?;
        let (members, are_repeats) = (Arc::clone(members), *are_repeats);
        let member = |at: usize| &alike.members[members[at]];
        if !are_repeats {
            return Err(NoMatch::Ambiguous([0, 1].map(|at| member(at).call)));
        }
        let taken =
            member(state.take(ids_of(pattern), members.len(), |at| member(at).call, situation));
        for ((_, old), (_, new)) in taken.pattern.ids().zip(pattern.ids()) {
            if old != new && is_generated(old) && !old.contains(STAND_IN) && !new.contains(STAND_IN)
            {
                state.new_ids.insert(old.to_owned(), new.to_owned());
                state.old_ids.insert(new.to_owned(), old.to_owned());
            }
        }
        Ok(taken.call)
    }
}

impl State {
    /// Which of that many repeats is due. The last is given from then on.
    fn take(
        &mut self,
        key: Token,
        count: usize,
        call: impl Fn(usize) -> usize,
        situation: &Situation<'_>,
    ) -> usize {
        let Queue { next, lent } = self.queues.entry(key).or_default();
        lent.retain(|(_, attempt)| (situation.fate)(*attempt) != Fate::Delivered);
        if let Some((again, holder)) =
            lent.iter_mut().find(|it| (situation.fate)(it.1) == Fate::Faulted)
        {
            *holder = situation.attempt;
            return *again;
        }
        while *next + 1 < count && self.uses.contains_key(&call(*next)) {
            *next += 1;
        }
        if *next + 1 < count {
            lent.push((*next, situation.attempt));
        }
        *next
    }
}

fn as_a_call(request: &Request<Bytes>, own_url: &str) -> Call {
    let sent = Message { headers: headers::all(request.headers()), body: request.body().to_vec() };
    let body = replace_bytes(&sent.decoded_body().unwrap_or_default(), own_url, OWN_URL);
    Call {
        method: request.method().to_string(),
        url: request.uri().path_and_query().map_or("/", |it| it.as_str()).to_owned(),
        request: Message { body, ..sent },
        ..Call::default()
    }
}
