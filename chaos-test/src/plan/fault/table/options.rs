//! The options that several families of faults share, and how any option is stored or refused.

use std::time::Duration;

use super::{FAULTS, Fault, FaultKind, Provider};
use crate::plan::typed::Typed;
use crate::plan::{Error, Parameter, Value};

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
        self.with_value(None, key, value.to_value())
    }

    /// `owners` says in words which faults take the option, where a list of them would read badly.
    pub(super) fn with_option_of(self, owners: &str, key: &'static str, value: impl Typed) -> Self {
        self.with_value(Some(owners), key, value.to_value())
    }

    fn with_value(mut self, owners: Option<&str>, key: &'static str, value: Value) -> Self {
        if let Some(slot) = self.slots().iter_mut().find(|slot| is_option(&slot.parameter, key)) {
            slot.field.set(value);
            return self;
        }
        let owners = owners.map_or_else(|| faults_that_take(key), str::to_owned);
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

fn faults_that_take(key: &str) -> String {
    let owners = FAULTS.iter().filter(|fault| fault.parameters.iter().any(|it| is_option(it, key)));
    Vec::from_iter(owners.map(|fault| fault.name)).join(" and ")
}

fn is_option(parameter: &Parameter, key: &str) -> bool {
    parameter.key == key && !parameter.required
}
