//! Takes the secrets out of calls. Each gets a stand-in of its own, so that what a reply gives and a
//! later request repeats still match.

mod bodies;
mod finding;
mod names;
mod replacing;

use std::collections::{BTreeSet, HashMap};

pub(super) use names::is_a_secret_name;
use replacing::Replacer;

use super::{Call, Traffic, headers};
use crate::log::Digest;
use crate::plan::{Plan, Program, Redaction, SameCall};

/// How every stand-in starts.
pub(super) const STAND_IN: &str = "REDACTED-";
/// A shorter secret would blank out ordinary words, so it is replaced only where it was found.
const SHORTEST_ECHO: usize = 6;
/// A shorter `token` or `key` may be a word of a model's, or the name of a record.
const SHORTEST_OPAQUE: usize = 16;
/// From this length on, a part of a path is random enough for its digest to give nothing away.
const SHORTEST_DIGESTED: usize = 20;

/// What counts as a secret, besides all that is known by its name or its place.
#[derive(Clone, Default)]
pub(crate) struct SecretRules {
    redact: Redaction,
    same_call: SameCall,
    /// Each secret of the environment, by its variable's name.
    variables: Vec<(String, String)>,
}

/// The secrets of some calls, each with its stand-in.
#[derive(Default)]
struct Secrets {
    stand_ins: HashMap<String, String>,
    /// Those that are replaced only in their field, each with that field's name.
    in_fields: BTreeSet<(String, String)>,
    /// Those that `redact` names, which are replaced even inside a word.
    named: BTreeSet<String>,
    numbered: usize,
}

/// Whether it is unlike any word, number or setting, such as `postgres`, `4096` or `us-east-1`.
fn is_distinctive(secret: &str) -> bool {
    let mixes = |run: &str| {
        run.contains(|it: char| it.is_ascii_digit()) && run.contains(char::is_alphabetic)
    };
    secret.len() >= SHORTEST_OPAQUE || secret.split(|it: char| !it.is_alphanumeric()).any(mixes)
}

/// `REDACTED-3` of itself and of `REDACTED-3-2`, which a replay gives when it is renewed.
pub(super) fn numbered_stand_in(word: &str) -> Option<&str> {
    let number = word.strip_prefix(STAND_IN)?.split('-').next()?;
    let is_numbered = !number.starts_with('0') && number.parse::<usize>().is_ok();
    is_numbered.then(|| &word[..STAND_IN.len() + number.len()])
}

/// A variable's name and its stand-in. The digit makes that read as an id, so that a request with
/// another key still matches.
pub(super) fn with_its_stand_in(variable: String) -> (String, String) {
    let stand_in = format!("{STAND_IN}0-{variable}");
    (variable, stand_in)
}

impl SecretRules {
    /// Each secret of this process and of the run's programs counts, whichever of them sends it.
    pub(crate) fn new<'a>(plan: &'a Plan, programs: impl IntoIterator<Item = &'a Program>) -> Self {
        let programs = programs.into_iter().chain(plan.service.as_ref().map(|it| &it.0.program));
        let given = programs.flat_map(|program| program.env.clone());
        let own = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let secret = |(name, value): (String, String)| match is_a_secret_name(&name) {
            true => Some((name, value.trim().to_owned())),
            false => Some((name, url::Url::parse(&value).ok()?.password()?.to_owned())),
        };
        let mut variables: Vec<_> = own.chain(given).filter_map(secret).collect();
        variables.sort();
        Self { redact: plan.redact.clone(), same_call: plan.same_call.clone(), variables }
    }

    /// Also drops the headers that a recording does not keep.
    pub(super) fn clean(&self, calls: Vec<Call>) -> Traffic {
        self.clean_with(calls, Secrets::default())
    }

    /// Its stand-ins are numbered past any recording's, so that none passes for one that was served.
    pub(super) fn clean_request(&self, call: Call) -> Call {
        let secrets = Secrets { numbered: super::LARGEST, ..Secrets::default() };
        self.clean_with(vec![call], secrets).calls.remove(0)
    }

    fn clean_with(&self, mut calls: Vec<Call>, mut secrets: Secrets) -> Traffic {
        for (name, value) in self.variables.iter().filter(|(_, it)| it.len() >= SHORTEST_ECHO) {
            secrets.add_as(value, || with_its_stand_in(name.clone()).1);
        }
        for text in self.redact.texts().filter(|text| !text.starts_with('/')) {
            secrets.add_of_any_length(text);
            secrets.named.insert(text.to_owned());
        }
        calls.iter_mut().for_each(|call| self.find_in(call, &mut secrets));
        let mut replacer = Replacer::of_secrets(&secrets);
        let mut in_fields = Replacer::of_fields(&secrets, &mut replacer);
        for call in &mut calls {
            replacer.clean(call);
            if let Some(in_fields) = &mut in_fields {
                in_fields.clean(call);
            }
            call.request.headers.retain(|name, _| headers::is_kept_of_a_request(name));
            call.response
                .headers
                .retain(|name, _| headers::is_kept_of_a_response(name, &call.method));
        }
        let was_seen =
            |value: &String| secrets.stand_ins.get(value).is_some_and(|it| replacer.has_used(it));
        let is_stored = |value: &String| {
            secrets.stand_ins.get(value).is_some_and(|it| calls.iter().any(|call| call.holds(it)))
        };
        let plain = self.variables.iter().filter(|(_, it)| !is_distinctive(it) && is_stored(it));
        let warning = |(name, _): &(String, String)| {
            format!(
                "the value of {name} reads like an ordinary word, and was replaced wherever it \
                 occurs; if a replay then fails, record with a value that occurs nowhere else"
            )
        };
        let warnings = plain.map(warning).collect();
        Traffic { variables: self.used_variables(was_seen), calls, warnings }
    }

    /// The names of those that were seen, and of those that start with the same word, such as `AWS`,
    /// since a key that only signs is never seen.
    fn used_variables(&self, was_seen: impl Fn(&String) -> bool) -> Vec<String> {
        let vendor = |name: &str| name.split('_').next().map(str::to_owned);
        let is_a_setting = |it: &str| it.len() < SHORTEST_ECHO && it.parse::<f64>().is_ok();
        let all = || {
            self.variables.iter().filter(|(name, it)| is_a_secret_name(name) && !is_a_setting(it))
        };
        let vendors =
            Vec::from_iter(all().filter(|(_, it)| was_seen(it)).map(|(name, _)| vendor(name)));
        let mut names: Vec<_> = all().map(|(name, _)| name.clone()).collect();
        names.retain(|name| vendors.contains(&vendor(name)));
        names.dedup();
        names
    }
}

impl Secrets {
    fn add_as(&mut self, secret: &str, stand_in: impl FnOnce() -> String) {
        if !secret.is_empty() && !secret.starts_with(STAND_IN) {
            self.stand_ins.entry(secret.to_owned()).or_insert_with(stand_in);
        }
    }

    /// It is replaced everywhere, however short it is.
    fn add_of_any_length(&mut self, secret: &str) {
        let (known, number) = (self.stand_ins.len(), self.numbered + 1);
        self.add_as(secret, || format!("{STAND_IN}{number}"));
        self.numbered += self.stand_ins.len() - known;
    }

    /// Gives what to write in its place.
    fn add(&mut self, secret: &str) -> String {
        if secret.len() >= SHORTEST_ECHO {
            self.add_of_any_length(secret);
        }
        match self.stand_ins.get(secret) {
            Some(stand_in) => stand_in.clone(),
            None if secret.is_empty() || secret.starts_with(STAND_IN) => secret.to_owned(),
            None => format!("{STAND_IN}0"),
        }
    }

    fn add_field(&mut self, name: &str, secret: &str) {
        if self.add(secret) != secret && secret.len() < SHORTEST_ECHO {
            self.add_in_its_field(name, secret);
        }
    }

    fn add_in_its_field(&mut self, name: &str, secret: &str) {
        if !secret.is_empty() && !secret.starts_with(STAND_IN) {
            self.in_fields.insert((name.to_owned(), secret.to_owned()));
        }
    }

    /// A long part may be an id that the agent has in its code, so its stand-in holds a digest, which
    /// tells two of those apart.
    fn add_part_of_a_path(&mut self, part: &str) -> String {
        if part.len() >= SHORTEST_DIGESTED {
            self.add_as(part, || format!("{STAND_IN}0{:.8}", Digest::of(part).to_string()));
        }
        self.add(part)
    }
}
