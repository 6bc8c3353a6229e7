//! Learns from runs with no fault what varies in their requests and their output.
//!
//! Requests are never paired up, since concurrent ones come in any order. Instead, all that each
//! run put in one field is compared as a set of words.

mod now;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use now::Now;

use super::{Log, Token};
use crate::plan::Plan;
use crate::plan::varying::{Field, Mask, Place, Places, Variation, Varying};
use crate::plan::words::{is_id_like, prefixes, starts_like, words};

/// A number that follows one of these is a measurement, even if two runs agree on it.
const TIMING_WORDS: [&str; 5] = ["time", "took", "elapsed", "duration", "latency"];
const TIME_UNITS: [&str; 6] = ["ms", "s", "sec", "secs", "seconds", "milliseconds"];

/// What one run put in one field.
type Texts = HashSet<String>;

/// The plan with what varies between these runs left out. None if that is nothing new.
pub(crate) fn learn(plan: &Plan, baselines: &[Arc<Log>]) -> Option<Plan> {
    let mut samples: BTreeMap<Field, Vec<Texts>> = BTreeMap::new();
    for (run, log) in baselines.iter().enumerate() {
        // A rule of the test's own is not to be second-guessed.
        let requests = log.attempts.iter().filter(|_| plan.same_call.key.is_none());
        let fields = requests.flat_map(|attempt| attempt.request.fields(&plan.same_call));
        let output = log.output(plan).map(|output| (Field::Output, output.to_owned()));
        for (field, text) in fields.chain(output) {
            let runs = samples.entry(field).or_insert_with(|| vec![Texts::new(); baselines.len()]);
            runs[run].insert(text);
        }
    }
    let now = Now::during(baselines);
    let learnt = samples.into_iter().filter_map(|(field, runs)| {
        let mask = mask_of(&field, &runs, &now)?;
        Some((field, mask))
    });
    let varying = Varying { fields: learnt.collect(), twins: HashMap::new() };
    (varying.fields != plan.same_call.varying.fields).then(|| {
        let mut plan = plan.clone();
        plan.same_call.varying = Arc::new(varying);
        plan
    })
}

/// Notes the calls that were distinct in a baseline which was taken under what the plan has learnt.
pub(crate) fn keep_distinct(plan: &mut Plan, baseline: &Log) {
    let mut spellings: HashMap<_, HashSet<_>> = HashMap::new();
    for request in baseline.attempts.iter().map(|attempt| &attempt.request) {
        let spelling = Token::of(request.fields(&plan.same_call));
        spellings.entry(request.identity.fingerprint.0).or_default().insert(spelling);
    }
    let counts = spellings.into_iter().map(|(call, all)| (call, all.len() as u32));
    Arc::make_mut(&mut plan.same_call.varying).twins =
        counts.filter(|(_, count)| *count > 1).collect();
}

/// None if nothing varies, or if what does cannot be left out.
fn mask_of(field: &Field, runs: &[Texts], now: &Now) -> Option<Mask> {
    let is_a_time = |text: &String| times(text, now).next().is_some();
    let is_fixed = runs.iter().all(|run| *run == runs[0]) && !runs[0].iter().any(is_a_time);
    if is_fixed || runs.iter().any(Texts::is_empty) {
        return None;
    }
    // No model reads this, and its parts come and go as the client's background work ends.
    if matches!(field, Field::Body(pointer) if pointer.starts_with("/client_metadata/")) {
        return Some(Mask::Whole(0));
    }
    let mut anchors = in_every(runs.iter().map(|run| run.iter().flat_map(|text| words(text))));
    anchors.retain(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    let anchors: HashSet<String> = anchors.into_iter().map(str::to_owned).collect();
    let placed: Vec<_> = runs.iter().map(|run| placed(run, &anchors)).collect();
    let mut constants = in_every(placed.iter());
    let times: HashSet<_> = runs.iter().flatten().flat_map(|text| times(text, now)).collect();
    constants.retain(|(_, word)| !times.contains(word));

    let varying = |run| HashSet::iter(run).filter(|placed| !constants.contains(placed));
    let starts = |(place, word): &'_ (Place, &str)| {
        Vec::from_iter(prefixes(word).map(|prefix| (place.clone(), prefix.to_owned())))
    };
    let shared_starts = in_every(placed.iter().map(|run| varying(run).flat_map(starts)));
    let mut places: HashMap<Place, Variation> = HashMap::new();
    for placed in placed.iter().flat_map(varying) {
        let longest = starts(placed).into_iter().find(|start| shared_starts.contains(start));
        // A value that one run has twice and another only once is at a place of its own.
        let (place, prefix) = longest.unwrap_or_else(|| (placed.0.clone(), String::new()));
        let (variation, length) = (places.entry(place).or_default(), placed.1.len());
        variation.prefixes.insert(prefix);
        variation.shortest = Some(variation.shortest.map_or(length, |it| it.min(length)));
    }
    for (place, word) in &constants {
        if let Some(variation) = places.get_mut(place) {
            variation.constants.insert((*word).to_owned());
        }
    }
    let has_a_fixed_part =
        !constants.is_empty() || shared_starts.iter().any(|(_, prefix)| !prefix.is_empty());
    match field {
        _ if places.is_empty() => None,
        Field::Query(_) | Field::Body(_) if !has_a_fixed_part => {
            runs.iter().flatten().map(String::len).min().map(Mask::Whole)
        }
        // With all of it left out, the output would match whatever a fault did to it.
        Field::Output
            if !has_a_fixed_part && !placed.iter().flatten().all(|(_, word)| is_id_like(word)) =>
        {
            None
        }
        _ => Some(Mask::Words { anchors, places }),
    }
}

fn placed<'a>(texts: &'a Texts, anchors: &HashSet<String>) -> HashSet<(Place, &'a str)> {
    let of_text = |text: &'a String| {
        let mut places = Places::new(anchors);
        words(text).map(move |word| (places.of(word), word))
    };
    texts.iter().flat_map(of_text).collect()
}

/// The words of a text that tell the time of day, or how long something took.
fn times<'a>(text: &'a str, now: &Now) -> impl Iterator<Item = &'a str> {
    let is_one_of = |list: &[&str], word: &str| list.iter().any(|it| it.eq_ignore_ascii_case(word));
    let all: Vec<_> = words(text).collect();
    let is_measured = |at: usize| {
        let unit =
            all[at].trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let unit =
            if unit.is_empty() { all.get(at + 1).copied().unwrap_or_default() } else { unit };
        let is_number = all[at].starts_with(|letter: char| letter.is_ascii_digit());
        // `done in 0.2s` is measured, where `due in 30 s` is not.
        let is_announced = |before: &str| {
            is_one_of(&TIMING_WORDS, before)
                || before == "in" && (all[at].contains('.') || unit == "ms")
        };
        is_number && at > 0 && is_announced(all[at - 1]) && is_one_of(&TIME_UNITS, unit)
    };
    let is_todays_minute =
        |at: usize| at > 0 && starts_like(all[at].as_bytes(), b"dd:dd") && now.is_near(all[at - 1]);
    let found = (0..all.len())
        .filter(|&at| now.is_near(all[at]) || is_measured(at) || is_todays_minute(at));
    Vec::from_iter(found.map(|at| all[at])).into_iter()
}

fn in_every<T: Eq + std::hash::Hash>(
    runs: impl Iterator<Item = impl IntoIterator<Item = T>>,
) -> HashSet<T> {
    let sets = runs.map(|run| run.into_iter().collect::<HashSet<T>>());
    let both = |mut all: HashSet<T>, next: HashSet<T>| {
        all.retain(|item| next.contains(item));
        all
    };
    sets.reduce(both).unwrap_or_default()
}
