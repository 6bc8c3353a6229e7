//! Takes the secrets out of calls. Each gets a stand-in of its own, so that what a reply gives and a
//! later request repeats still match.

mod finding;
mod replacing;

use std::collections::HashMap;

use replacing::Replacer;

use super::{Call, Traffic, headers};
use crate::log::Digest;
use crate::plan::{Plan, Redaction, SameCall};

/// How every stand-in starts.
pub(super) const STAND_IN: &str = "REDACTED-";
/// A shorter secret would blank out ordinary words, so it is replaced only where it was found.
const SHORTEST_ECHO: usize = 6;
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
    /// Short ones, each with the name of the field that held it.
    in_fields: Vec<(String, String)>,
    numbered: usize,
}

pub(super) fn is_a_secret_name(name: &str) -> bool {
    const WORDS: [&str; 10] = [
        "APIKEY",
        "CREDENTIAL",
        "DSN",
        "KEY",
        "PASS",
        "PASSPHRASE",
        "PASSWD",
        "PASSWORD",
        "PAT",
        "SECRET",
    ];
    const NO_SECRETS: [&str; 7] = ["DIR", "ENDPOINT", "FILE", "NAME", "PATH", "URI", "URL"];
    let upper = name.to_ascii_uppercase();
    let is_secret =
        |word: &str| WORDS.contains(&word) || word.ends_with("TOKEN") || word.ends_with("PASSWORD");
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && upper.split('_').any(is_secret)
        && !upper.rsplit('_').take(1).any(|last| NO_SECRETS.contains(&last))
}

/// The digit makes it read as an id, so that a request with another key still matches.
pub(super) fn with_its_stand_in(variable: String) -> (String, String) {
    let stand_in = format!("{STAND_IN}0-{variable}");
    (variable, stand_in)
}

impl SecretRules {
    /// `given` has the variables that the run's programs get besides this process's own.
    pub(crate) fn new(plan: &Plan, given: impl IntoIterator<Item = (String, String)>) -> Self {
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
    pub(super) fn clean(&self, mut calls: Vec<Call>) -> Traffic {
        let mut secrets = Secrets::default();
        for (name, value) in self.variables.iter().filter(|(_, it)| it.len() >= SHORTEST_ECHO) {
            secrets.add_as(value, || with_its_stand_in(name.clone()).1);
        }
        self.redact
            .texts()
            .filter(|text| !text.starts_with('/'))
            .for_each(|it| secrets.add_any(it));
        calls.iter_mut().for_each(|call| self.find_in(call, &mut secrets));
        let mut replacer = Replacer::new(&secrets);
        for call in &mut calls {
            replacer.clean(call);
            call.request.headers.retain(|name, _| headers::is_kept_of_a_request(name));
            call.response
                .headers
                .retain(|name, _| headers::is_kept_of_a_response(name, &call.method));
        }
        Traffic { variables: self.used_variables(&secrets, &replacer), calls }
    }

    /// With those of the same maker, since a key that only signs is never seen.
    fn used_variables(&self, secrets: &Secrets, replacer: &Replacer) -> Vec<String> {
        let maker = |name: &str| name.split('_').next().map(str::to_owned);
        let was_seen =
            |value: &String| secrets.stand_ins.get(value).is_some_and(|it| replacer.has_used(it));
        let all = || self.variables.iter().filter(|(name, _)| is_a_secret_name(name));
        let makers =
            Vec::from_iter(all().filter(|(_, it)| was_seen(it)).map(|(name, _)| maker(name)));
        let mut names: Vec<_> = all().map(|(name, _)| name.clone()).collect();
        names.retain(|name| makers.contains(&maker(name)));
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
    fn add_any(&mut self, secret: &str) {
        let (known, number) = (self.stand_ins.len(), self.numbered + 1);
        self.add_as(secret, || format!("{STAND_IN}{number}"));
        self.numbered += self.stand_ins.len() - known;
    }

    /// Gives what to write in its place.
    fn add(&mut self, secret: &str) -> String {
        if secret.len() >= SHORTEST_ECHO {
            self.add_any(secret);
        }
        match self.stand_ins.get(secret) {
            Some(stand_in) => stand_in.clone(),
            None if secret.is_empty() || secret.starts_with(STAND_IN) => secret.to_owned(),
            None => format!("{STAND_IN}0"),
        }
    }

    fn add_field(&mut self, name: &str, secret: &str) {
        let field = (name.to_owned(), secret.to_owned());
        if self.add(secret) != secret
            && secret.len() < SHORTEST_ECHO
            && !self.in_fields.contains(&field)
        {
            self.in_fields.push(field);
        }
    }

    /// It may be an id that the agent has in its code, and a digest tells two of those apart.
    fn add_part_of_a_path(&mut self, part: &str) -> String {
        if part.len() >= SHORTEST_DIGESTED {
            self.add_as(part, || format!("{STAND_IN}0{:.8}", Digest::of(part).to_string()));
        }
        self.add(part)
    }
}
