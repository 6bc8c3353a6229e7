//! A fault with its target and schedule.

use super::error::{Error, require};
use super::{ConnectionFault, Fault, FaultKind, Schedule, ScheduleKind, Target};

/// A fault, the requests that it is for, and which of those get it.
///
/// By default it hits the first request of any kind. A bare [`Fault`] converts to a rule.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let rule = Rule::new(Fault::http_error(503)).target("GET /customer/*").schedule([1, 2]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Rule {
    pub(crate) fault: Fault,
    pub(crate) target: Target,
    pub(crate) schedule: Schedule,
}

impl Rule {
    /// A rule that gives the first request this fault.
    pub fn new(fault: Fault) -> Self {
        Self { fault, target: Target::any(), schedule: Schedule::default() }
    }

    /// Limits the rule to these requests.
    pub fn target(mut self, target: impl Into<Target>) -> Self {
        self.target = target.into();
        self
    }

    /// Picks which of the matching requests get the fault.
    pub fn schedule(mut self, schedule: impl Into<Schedule>) -> Self {
        self.schedule = schedule.into();
        self
    }

    /// Whether it shuts its dependency's port for a while.
    pub(crate) fn refuses_connects(&self) -> bool {
        matches!(self.fault.kind, FaultKind::Connection { fault: ConnectionFault::Down, .. })
            && matches!(self.schedule.kind, ScheduleKind::During(_))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.fault.validate()?;
        self.target.validate()?;
        self.schedule.validate()?;
        if self.fault.acts_on_connections() {
            let name = self.fault.name();
            let problem = "acts on connections, so its target can name only a dependency";
            require(!self.target.needs_a_request(), "target", &format!("{name} {problem}"))?;
            let problem =
                format!("{name} counts connections, not calls; use a range such as 1..=2");
            require(!self.schedule.counts_calls(), "first_attempts", &problem)?;
        }
        if self.fault.stages().iter().any(|stage| stage.upload_limit().is_some()) {
            require(
                !self.schedule.counts_calls() && !self.target.needs_a_body(),
                "after_upload",
                "it answers before the body is known, so its rule takes no `json`, `tool`, \
                 `fingerprint` or `first_attempts`",
            )?;
        }
        require(
            self.target.call.is_none() || self.fault.applies_to_futures(),
            "fault",
            "a call target takes http_error, http_rate_limit, http_latency, http_hang, \
             token_timeout, rate_limit_storm, or a cascade of these",
        )
    }
}

impl From<Fault> for Rule {
    fn from(fault: Fault) -> Self {
        Self::new(fault)
    }
}
