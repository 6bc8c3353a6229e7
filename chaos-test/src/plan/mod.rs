//! What a test asks for, as validated data. Nothing here touches a socket, a clock or a file.

mod call;
mod check;
mod dialect;
pub(crate) mod error;
mod expect;
mod explore;
mod fault;
mod process;
mod reason;
mod rule;
mod same_call;
mod schedule;
mod target;
mod time;
mod upstream;

use std::time::Duration;

pub use call::{Attempt, Call};
pub(crate) use check::{Check, CustomCheck};
pub(crate) use dialect::Dialect;
pub use error::Error;
#[cfg(feature = "scenarios")]
pub(crate) use error::LONGEST_DURATION;
use error::{at_least_one, positive_duration, require, within};
pub use expect::Expect;
pub(crate) use expect::Outcome;
pub use explore::Explore;
pub(crate) use explore::Shard;
pub(crate) use fault::{
    Argument, ArgumentValue, Class, ConnectionFault, FaultKind, ReplyEdit, StreamFault,
    response_header,
};
pub use fault::{Direction, Fault, Poison, Provider, RetryHint, StreamAt};
pub(crate) use process::{CommandWorkload, ManagedProcess, Program, variable_suffix};
pub use reason::{Reason, Verdict};
pub use rule::Rule;
pub use same_call::{RequestView, SameCall};
pub use schedule::Schedule;
pub(crate) use schedule::{ScheduleKind, millionths};
pub use target::Target;
pub(crate) use target::{JsonBody, Match, Subject};
pub(crate) use time::{Brief, whole_millis};
pub use time::{Clock, millis, secs};
pub(crate) use upstream::{Scheme, Upstream};

/// A chain of attempts longer than this stops the run, unless `max_attempts` is higher.
const DEFAULT_ATTEMPT_CAP: u64 = 100;
/// On the virtual clock, a request held for this long stops the run.
const DEFAULT_HANG_CAP: Duration = secs(3600);

/// Everything that decides what is injected and how it is judged.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) dependencies: Vec<PlannedDependency>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) expect: Expect,
    pub(crate) same_call: SameCall,
    pub(crate) clock: Clock,
    pub(crate) timeout: Duration,
    pub(crate) seed: u64,
    pub(crate) max_requests: u64,
    pub(crate) worker_threads: Option<u64>,
    pub(crate) dry_run: bool,
    /// The exit code with which a command workload succeeds.
    pub(crate) success_exit_code: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedDependency {
    /// Empty for the unnamed one.
    pub(crate) name: String,
    pub(crate) transport: Transport,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Http,
    Tcp,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            dependencies: Vec::new(),
            rules: Vec::new(),
            expect: Expect::survives(),
            same_call: SameCall::new(),
            clock: Clock::Real,
            timeout: secs(60),
            seed: 0,
            max_requests: 100_000,
            worker_threads: None,
            dry_run: false,
            success_exit_code: 0,
        }
    }
}

impl Plan {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        positive_duration("timeout", self.timeout)?;
        at_least_one("max_requests", self.max_requests)?;
        if let Some(threads) = self.worker_threads {
            within("worker_threads", threads, 1..=1024)?;
            require(
                self.clock == Clock::Real,
                "worker_threads",
                "the virtual clock runs on one thread; drop `worker_threads` or use the real clock",
            )?;
        }
        for (index, dependency) in self.dependencies.iter().enumerate() {
            let name = &dependency.name;
            let repeated = self.dependencies[..index].iter().any(|other| other.name == *name);
            require(!repeated, "dependency", &format!("two dependencies are named {name:?}"))?;
        }
        self.same_call.validate()?;
        self.rules.iter().try_for_each(|rule| self.validate_rule(rule))?;
        self.expect.validate()?;
        let mut watched = self.expect.checks.iter().filter_map(Check::target);
        watched.try_for_each(|target| self.validate_reach(target))
    }

    pub(crate) fn validate_rule(&self, rule: &Rule) -> Result<(), Error> {
        rule.validate()?;
        self.validate_reach(&rule.target)?;
        let possible = rule.fault.acts_on_connections()
            || rule.target.call.is_some()
            || self.reaches_http(&rule.target);
        let name = rule.fault.name();
        let problem = format!("{name} needs an HTTP dependency; a TCP one takes the tcp_* faults");
        require(possible, "fault", &problem)
    }

    /// A target that can match nothing would make `never_calls` pass for no reason.
    pub(crate) fn validate_reach(&self, target: &Target) -> Result<(), Error> {
        if let Some(name) = &target.dependency
            && self.dependency_named(name).is_none()
        {
            return Err(Error::invalid("target", self.no_such_dependency(name)));
        }
        require(
            target.call.is_some() || !target.needs_a_request() || self.reaches_http(target),
            "target",
            "a TCP dependency has no requests to match; name only the dependency",
        )
    }

    fn reaches_http(&self, target: &Target) -> bool {
        self.dependencies.iter().any(|dependency| {
            dependency.transport == Transport::Http && target.covers_dependency(&dependency.name)
        })
    }

    pub(crate) fn dependency_named(&self, name: &str) -> Option<usize> {
        self.dependencies.iter().position(|dependency| dependency.name == name)
    }

    pub(crate) fn no_such_dependency(&self, name: &str) -> String {
        let named = self.dependencies.iter().filter(|dependency| !dependency.name.is_empty());
        let names: Vec<_> = named.map(|dependency| format!("{:?}", dependency.name)).collect();
        match names.is_empty() {
            true => format!("no dependency is named {name:?}; this test has only the unnamed one"),
            false => format!("no dependency is named {name:?}; this test has {}", names.join(", ")),
        }
    }

    /// The number of attempts past which a chain stops the run.
    pub(crate) fn attempt_cap(&self) -> Option<u64> {
        let asked = self.expect.attempt_limit();
        (asked.is_some() || !self.expect.allows(Reason::TooManyAttempts))
            .then(|| asked.unwrap_or(0).max(DEFAULT_ATTEMPT_CAP))
    }

    /// How long a fault may hold a request before the run stops.
    pub(crate) fn hang_cap(&self) -> Option<Duration> {
        let by_default = self.clock == Clock::Virtual && !self.expect.allows(Reason::NoTimeout);
        self.expect.hang_limit().or(by_default.then_some(DEFAULT_HANG_CAP))
    }

    /// The same plan with nothing injected and nothing asked.
    pub(crate) fn baseline(&self) -> Self {
        let expect = Expect { allowed: Reason::ON_BY_DEFAULT.to_vec(), ..Expect::survives() };
        Self { rules: Vec::new(), expect, dry_run: true, ..self.clone() }
    }
}
