//! The environment variables that tell a program how to reach each dependency.

use std::collections::BTreeSet;

use super::error::{Error, require};
use super::{Plan, Program, Transport};

/// The variable in which the workload finds the service.
pub(crate) const SERVICE_URL: &str = "CHAOS_TEST_SERVICE_URL";

pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) kind: VariableKind,
    /// An index into the plan's dependencies.
    pub(crate) dependency: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum VariableKind {
    Url,
    Addr,
    Command,
}

impl VariableKind {
    const ALL: [Self; 3] = [Self::Url, Self::Addr, Self::Command];

    fn prefix(self) -> &'static str {
        match self {
            Self::Url => "CHAOS_TEST_URL",
            Self::Addr => "CHAOS_TEST_ADDR",
            Self::Command => "CHAOS_TEST_COMMAND",
        }
    }
}

/// What follows a prefix and `_` for a named dependency.
pub(crate) fn variable_suffix(dependency: &str) -> String {
    dependency.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

impl Plan {
    /// The bare name of each kind is for the first dependency that has such a value.
    pub(crate) fn variables(&self) -> Vec<Variable> {
        let mut all = Vec::new();
        for kind in VariableKind::ALL {
            let (prefix, is_for_stdio) = (kind.prefix(), kind == VariableKind::Command);
            let dependencies = self.dependencies.iter().enumerate();
            let owners =
                dependencies.filter(|(_, it)| (it.transport == Transport::Stdio) == is_for_stdio);
            for (place, (dependency, planned)) in owners.enumerate() {
                let bare = (place == 0).then(|| prefix.to_owned());
                let own = (!planned.name.is_empty())
                    .then(|| format!("{prefix}_{}", variable_suffix(&planned.name)));
                all.extend(bare.into_iter().chain(own).map(|name| Variable {
                    name,
                    kind,
                    dependency,
                }));
            }
        }
        all
    }

    /// A variable that means no dependency, or two, would send traffic where no check looks.
    pub(crate) fn validate_variables(&self, program: &Program) -> Result<(), Error> {
        let (all, mut known) = (self.variables(), BTreeSet::new());
        for Variable { name, .. } in &all {
            let problem = format!("two names give the one variable {name}; rename one");
            require(known.insert(&**name), "dependencies", &problem)?;
        }
        let words = program.command.iter().map(|word| ("command", word));
        words.chain(program.env.iter().map(|(_, value)| ("env", value))).try_for_each(
            |(key, text)| {
                let is_used = text.contains(&format!("${{{SERVICE_URL}}}"));
                let problem =
                    format!("${{{SERVICE_URL}}} means nothing, since the test has no `service`");
                require(self.service.is_some() || !is_used, key, &problem)?;
                require_known(key, text, &known)
            },
        )
    }
}

fn require_known(key: &'static str, text: &str, known: &BTreeSet<&str>) -> Result<(), Error> {
    let used = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    for name in used.filter(|name| *name == variable_suffix(name) && !known.contains(name)) {
        let mut prefixes = VariableKind::ALL.map(|kind| format!("{}_", kind.prefix())).into_iter();
        let Some(prefix) = prefixes.find(|prefix| name.starts_with(prefix)) else { continue };
        let ends_alike = |other: &&&str| other.ends_with(&name[prefix.len() - 1..]);
        let mut valid: Vec<_> = known.iter().filter(ends_alike).collect();
        let what = if valid.is_empty() { "means no dependency" } else { "is of another transport" };
        if valid.is_empty() {
            valid.extend(known.iter().filter(|other| other.starts_with(&prefix)));
        }
        let valid: Vec<_> = valid.iter().map(|name| format!("${{{name}}}")).collect();
        let lead = if valid.is_empty() { "none is named" } else { "there are " };
        return Err(Error::invalid(key, format!("${{{name}}} {what}; {lead}{}", valid.join(", "))));
    }
    Ok(())
}
