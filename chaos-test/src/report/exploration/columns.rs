//! The calls of the grid in words, told apart where they would print alike.

use std::collections::{BTreeSet, HashMap};

use crate::log::{AttemptId, Log, RequestFacts};
use crate::plan::label::listed;
use crate::plan::{Dialect, Plan};
use crate::report::printable;
use crate::report::wording::request_label;

/// A longer name is more likely a token than a word.
const LONGEST_NAME: usize = 32;

/// No two are the same. They hold names, and never a value.
pub(crate) fn call_labels(plan: &Plan, log: &Log, calls: &[AttemptId]) -> Vec<String> {
    let mut labels: Vec<_> = calls.iter().map(|id| request_label(plan, log.attempt(*id))).collect();
    let request = |index: usize| &log.attempt(calls[index]).request;
    for alike in groups(&labels) {
        let queries_differ =
            alike.iter().any(|it| request(*it).query.0 != request(alike[0]).query.0);
        for (turn, index) in (1..).zip(alike) {
            labels[index] += &printable(&match request(index).dialect {
                Dialect::Model(_) => model_turn(turn, request(index)),
                _ if queries_differ => query_names(request(index)),
                _ => String::new(),
            });
        }
    }
    for alike in groups(&labels) {
        for (number, index) in (1..).zip(&alike) {
            labels[*index] += &format!(" ({number} of {})", alike.len());
        }
    }
    labels
}

/// The indices of each label that comes more than once.
fn groups(labels: &[String]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for (index, label) in labels.iter().enumerate() {
        groups.entry(label).or_default().push(index);
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// ` (turn 2, after lookup)`
fn model_turn(turn: usize, request: &RequestFacts) -> String {
    let results = request.content.conversation.iter().flat_map(|it| &it.results);
    let tools = BTreeSet::from_iter(results.map(|it| &*it.tool).filter(|name| is_a_name(name)));
    let after = if tools.is_empty() { "" } else { ", after " };
    format!(" (turn {turn}{after}{})", listed(tools))
}

/// `?page&size`
fn query_names(request: &RequestFacts) -> String {
    // A part with no value may be a value itself, and so may one whose `=` is base64's padding.
    let pairs = request.query.0.split('&').filter_map(|part| part.split_once('='));
    let named =
        pairs.filter(|(name, value)| is_a_name(name) && !value.trim_matches('=').is_empty());
    let names = Vec::from_iter(BTreeSet::from_iter(named.map(|(name, _)| name)));
    if names.is_empty() { String::new() } else { format!("?{}", names.join("&")) }
}

fn is_a_name(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
}
