//! The options that several families of faults share, and how any option is stored or refused.

use std::time::Duration;

use super::{FAULTS, Fault, FaultKind, Provider};
use crate::plan::typed::Typed;
use crate::plan::{Error, Parameter};

/// Options. Giving one to a fault that does not take it makes the plan invalid.
impl Fault {
    /// Varies `http_latency` or `tcp_latency` by up to this much either way, by the test's seed.
    pub fn jitter(self, value: Duration) -> Self {
        self.with_option("jitter", value)
    }

    /// Says which model API the request speaks, where its path does not.
    pub fn provider(self, value: Provider) -> Self {
        let owners = "http_error, http_error_as_200, http_rate_limit, rate_limit_storm, \
                      poisoned_response and the stream_* and llm_* faults";
        self.with_option_of(owners, "provider", value)
    }

    /// Makes a permanent fault transient, or the reverse.
    pub fn retryable(self, value: bool) -> Self {
        let owners = match self.kind {
            FaultKind::Cascade { .. } => "the stages of a cascade",
            _ => "transient and permanent faults",
        };
        self.with_option_of(owners, "retryable", value)
    }

    pub(super) fn with_option(self, key: &'static str, value: impl Typed) -> Self {
        let owners =
            FAULTS.iter().filter(|fault| fault.parameters.iter().any(|it| is_option(it, key)));
        let owners: Vec<_> = owners.map(|fault| fault.name).collect();
        self.with_option_of(&owners.join(" and "), key, value)
    }

    /// `owners` says in words which faults take the option.
    pub(super) fn with_option_of(
        mut self,
        owners: &str,
        key: &'static str,
        value: impl Typed,
    ) -> Self {
        if let Some(slot) = self.slots().iter_mut().find(|slot| is_option(&slot.parameter, key)) {
            slot.field.set(value.to_value());
            return self;
        }
        let problem = format!("{} has no such option; it is for {owners}", self.name());
        self.misuse.get_or_insert(Error::invalid(key, problem));
        self
    }

    pub(super) fn with_some<T>(self, value: Option<T>, option: fn(Self, T) -> Self) -> Self {
        match value {
            Some(value) => option(self, value),
            None => self,
        }
    }
}

fn is_option(parameter: &Parameter, key: &str) -> bool {
    parameter.key == key && !parameter.required
}
