//! One dependency's recorded calls, by each of the ways in which a request can match one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Call;
use super::masking::{Masked, ServedIds, is_generated, mask, without_fresh_words};
use super::request_fields::{self, Fields, PATH};
use crate::log::Token;

/// How many of a route's calls a miss is compared with, field by field.
const MOST_COMPARED: usize = 64;
const MOST_NAMED: usize = 4;

#[derive(Default)]
pub(crate) struct Index {
    pub(super) calls: Vec<Call>,
    served: Arc<ServedIds>,
    /// Each list has indices into `calls`, in order.
    pub(super) exact: HashMap<Token, Vec<usize>>,
    pub(super) loose: HashMap<Token, Alike>,
    routes: HashMap<Vec<String>, Vec<usize>>,
}

/// A request with its ids and times masked.
#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) key: Token,
    pub(super) masked: Vec<Masked>,
    /// How many of `masked` are in the path.
    in_path: usize,
}

/// The calls that have one pattern's key.
#[derive(Default)]
pub(super) struct Alike {
    pub(super) members: Vec<Member>,
    /// Each id of any member, with its place among the masked words.
    pub(super) ids: HashSet<Token>,
}

pub(super) struct Member {
    pub(super) call: usize,
    pub(super) pattern: Pattern,
    /// The key of the whole request's pattern, which a conversation's does not determine.
    whole: Token,
}

impl Index {
    pub(super) fn new(calls: Vec<Call>, served: Arc<ServedIds>) -> Self {
        let mut index = Self { served, ..Self::default() };
        for (at, call) in calls.iter().enumerate() {
            let fields = request_fields::of(call);
            index.exact.entry(Token::of(&fields)).or_default().push(at);
            index.routes.entry(request_fields::route(&fields)).or_default().push(at);
            let whole = index.pattern(&fields);
            let (key, conversation) = (whole.key, request_fields::conversation(call));
            for pattern in [whole].into_iter().chain(conversation.map(|it| index.pattern(&it))) {
                let alike = index.loose.entry(pattern.key).or_default();
                alike.ids.extend(pattern.ids().map(Token::of));
                alike.members.push(Member { call: at, pattern, whole: key });
            }
        }
        Self { calls, ..index }
    }

    pub(crate) fn count(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn pattern(&self, fields: &Fields) -> Pattern {
        let (mut masked, mut in_path, mut kept) = (Vec::new(), 0, Vec::new());
        for (name, value) in fields {
            kept.push([name, value].map(|text| mask(text, &self.served, &mut masked)));
            if name == PATH {
                in_path = masked.len();
            }
        }
        Pattern { key: Token::of(kept), masked, in_path }
    }

    /// Whether these are one call made again, or have one answer. If not, a request that fits them
    /// all could be meant for any.
    pub(super) fn are_repeats(&self, members: &[&Member]) -> bool {
        let [first, others @ ..] = members else { return false };
        let own = &self.calls[first.call];
        let may_be_fresh = |at: usize, word: &Masked| match word {
            Masked::Time => true,
            Masked::Id(id) => {
                let names_a_record = at < first.pattern.in_path && own.method != "PUT";
                own.method != "GET" && !names_a_record && is_generated(id)
            }
        };
        let is_a_repeat = |other: &&Member| {
            let mut pairs = first.pattern.masked.iter().zip(&other.pattern.masked).enumerate();
            other.whole == first.whole
                && pairs.all(|(at, (one, other))| one == other || may_be_fresh(at, other))
        };
        let has_its_answer = |other: &&Member| {
            let other = &self.calls[other.call];
            (other.status, &other.response.body) == (own.status, &own.response.body)
        };
        others.iter().all(is_a_repeat) || others.iter().all(has_its_answer)
    }

    /// A word such as `all` or `None` may stand where the recording has an id. At the end of a
    /// POST's path it is likelier to name another action.
    pub(super) fn on_the_route_of(&self, fields: &Fields) -> &[usize] {
        let route = request_fields::route(fields);
        let segments = Vec::from_iter(route[1].split('/'));
        let with_an_id = (1..segments.len() - usize::from(route[0] == "POST")).map(|at| {
            let path = [&segments[..at], &["*"], &segments[at + 1..]].concat().join("/");
            [&route[..1], &[path], &route[2..]].concat()
        });
        let mut routes = [route.clone()].into_iter().chain(with_an_id.take(MOST_COMPARED));
        routes.find_map(|it| self.routes.get(&it)).map_or(&[], Vec::as_slice)
    }

    /// The fields in which a request differs from the call that answers it, by more than a time,
    /// a UUID or a secret.
    pub(super) fn drift(&self, call: usize, fields: &Fields) -> Option<String> {
        let theirs = request_fields::of(&self.calls[call]);
        let own = normalised(fields, without_fresh_words);
        let names = differing_names(fields, &own, &theirs, without_fresh_words);
        Some(some_of(names)).filter(|it| !it.is_empty())
    }

    /// The call that is most like the request, and a clause that names the fields which differ.
    pub(super) fn nearest(&self, fields: &Fields) -> Option<(usize, String)> {
        let masked = |value: &str| mask(value, &self.served, &mut Vec::new());
        let (own, on_route) = (normalised(fields, masked), self.on_the_route_of(fields));
        let everywhere = (0..self.calls.len()).filter(|_| on_route.is_empty());
        let differences =
            on_route.iter().copied().chain(everywhere).take(MOST_COMPARED).map(|at| {
                (at, differing_names(fields, &own, &request_fields::of(&self.calls[at]), masked))
            });
        let (at, names) = differences.min_by_key(|(_, names)| names.len())?;
        let names = if names.is_empty() { "ids".to_owned() } else { some_of(names) };
        Some((at, format!("the nearest call, at {}, differs in {names}", self.calls[at].place)))
    }
}

fn normalised(fields: &Fields, normal: impl Fn(&str) -> String) -> HashSet<(String, String)> {
    fields.iter().map(|(name, value)| (name.clone(), normal(value))).collect()
}

/// Each once, in the requests' order. `own` is `fields` under the same `normal`, worked out once.
fn differing_names(
    fields: &Fields,
    own: &HashSet<(String, String)>,
    theirs: &Fields,
    normal: impl Fn(&str) -> String,
) -> Vec<String> {
    let recorded = normalised(theirs, normal);
    let mut changed: HashSet<_> = own.symmetric_difference(&recorded).map(|it| &it.0).collect();
    fields.iter().chain(theirs).filter_map(|(name, _)| changed.take(name)).cloned().collect()
}

fn some_of(mut names: Vec<String>) -> String {
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED);
        names.push(format!("{} more", rest.len()));
    }
    names.join(", ")
}

impl Pattern {
    /// Each with its place among the masked words.
    pub(super) fn ids(&self) -> impl Iterator<Item = (usize, &str)> {
        self.masked.iter().enumerate().filter_map(|(at, word)| match word {
            Masked::Id(id) => Some((at, &**id)),
            Masked::Time => None,
        })
    }
}
