//! What a test asks for, as validated data. Nothing here touches a socket, a clock or a file.

mod call;
mod dialect;
pub(crate) mod error;
mod expect;
mod explore;
mod fault;
mod host;
pub(crate) mod label;
mod near_target;
mod parameter;
mod pattern;
mod process;
mod reach;
mod reason;
mod redact;
mod rule;
mod same_call;
mod schedule;
mod script_use;
mod service;
mod target;
mod time;
mod typed;
mod upstream;
mod variables;
pub(crate) mod varying;
pub(crate) mod words;

use std::path::PathBuf;
use std::time::Duration;

pub use call::{Attempt, Call};
pub(crate) use dialect::{Dialect, Interim, Loss, Orphan};
pub use error::Error;
pub(crate) use error::LONGEST_DURATION;
use error::require;
pub use expect::Expect;
pub(crate) use expect::{CHECKS, Check, CustomCheck, Outcome, call_by_name};
pub use explore::Explore;
pub(crate) use explore::{FaultPattern, FaultSet, Known, MustSurvive, Shard};
pub(crate) use fault::{
    Action, Class, ConnectionFault, FAULTS, FaultKind, ReplyEdit, Requirement, StdioFault,
    StreamFault, VENDOR_HINTS, WebSocketClose, WorkloadFault, should_retry,
};
pub use fault::{Direction, Fault, Poison, Provider, RetryHint, StreamAt};
pub(crate) use host::{Host, Intercepted};
pub(crate) use parameter::{Argument, Declaration, Form, Invocation, Parameter, Unit, Value};
use parameter::{at_least, flag};
pub(crate) use pattern::glob;
pub(crate) use process::{CommandWorkload, ManagedProcess, Program};
pub(crate) use reach::{STDIO_METHOD, STDIO_PATH};
pub use reason::{Reason, Verdict};
pub(crate) use redact::{Redaction, is_a_known_key};
pub use rule::Rule;
pub use same_call::{RequestView, SameCall};
pub use schedule::Schedule;
pub(crate) use schedule::{ScheduleKind, millionths};
pub(crate) use script_use::{ReplyUse, ScriptUse};
#[cfg(feature = "scenarios")]
pub(crate) use service::SERVICE_READINESS_TIMEOUT;
pub use service::Service;
pub use target::Target;
pub(crate) use target::{JsonBody, Match, Subject};
pub(crate) use time::Timing;
pub(crate) use time::{Brief, whole_millis};
pub use time::{Clock, millis, secs};
pub(crate) use typed::{Choice, Slot};
use typed::{changed_options, choice};
pub(crate) use upstream::{Scheme, Upstream};
#[cfg(feature = "cli")]
pub(crate) use variables::variable_suffix;
pub(crate) use variables::{SERVICE_URL, Variable, VariableKind};

/// A call with more attempts in a row than this stops the run, unless `max_attempts` is higher.
const DEFAULT_ATTEMPT_CAP: u64 = 100;
/// Under `llm_tool_loop`, more model requests than this stop the run, unless `max_turns` is given.
const DEFAULT_TURN_CAP: u64 = 1000;
/// On the virtual clock, a request held for this long stops the run.
const DEFAULT_HANG_CAP: Duration = secs(3600);

/// Everything that decides what is injected and how it is judged.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) dependencies: Vec<PlannedDependency>,
    pub(crate) service: Option<Service>,
    /// The file that answers in place of the real dependencies.
    pub(crate) recording: Option<PathBuf>,
    /// The variables that held secrets when the recording was made, each with a stand-in value.
    pub(crate) recorded_keys: Vec<(String, String)>,
    /// None leaves it to [`Plan::confines`].
    pub(crate) allow_network: Option<bool>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) expect: Expect,
    pub(crate) same_call: SameCall,
    pub(crate) redact: Redaction,
    pub(crate) clock: Clock,
    pub(crate) timeout: Duration,
    pub(crate) seed: u64,
    pub(crate) max_requests: u64,
    pub(crate) worker_threads: Option<u64>,
    pub(crate) dry_run: bool,
    /// The exit code with which a command workload succeeds.
    pub(crate) success_exit_code: i32,
    /// The workload is a program, and no function.
    pub(crate) runs_a_command: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedDependency {
    /// Empty for the unnamed one.
    pub(crate) name: String,
    pub(crate) transport: Transport,
    pub(crate) host: Option<Host>,
    /// A real server answers it.
    pub(crate) is_real: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Http,
    Tcp,
    Stdio,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            dependencies: Vec::new(),
            service: None,
            recording: None,
            recorded_keys: Vec::new(),
            allow_network: None,
            rules: Vec::new(),
            expect: Expect::survives(),
            same_call: SameCall::new(),
            redact: Redaction::default(),
            clock: Clock::Real,
            timeout: secs(60),
            seed: 0,
            max_requests: 100_000,
            worker_threads: None,
            dry_run: false,
            success_exit_code: 0,
            runs_a_command: false,
        }
    }
}

impl Plan {
    /// Every setting, declared once. Its key is its `Experiment` method, and its key in the
    /// attribute and in YAML. The pattern has no `..`, so a new field must be placed here.
    #[deny(unused_variables)]
    #[rustfmt::skip]
    pub(crate) fn settings(&mut self) -> Vec<Slot<'_>> {
        let Self {
            dependencies: _, service: _, rules: _, expect: _, same_call: _, redact: _, success_exit_code: _,
            runs_a_command: _, recording: _, recorded_keys: _,
            clock, timeout, seed, max_requests, worker_threads, dry_run, allow_network,
        } = self;
        let deadline = Form::PositiveDuration(Some(Unit::Seconds));
        vec![
            choice::<Clock>("Which clock the workload and the faults wait on.")
                .option("clock", clock),
            Parameter::<Duration>::new(deadline, "The workload's real-time deadline. 60s by default.")
                .option("timeout", timeout),
            at_least(0, "Seeds every random choice. 0 by default.").option("seed", seed),
            at_least(1, "The run stops past it. 100,000 by default.")
                .option("max_requests", max_requests),
            Parameter::<u64>::new(Form::Integer(1, 1024), "").option("worker_threads", worker_threads),
            flag("Logs what would be injected, and injects nothing.").option("dry_run", dry_run),
            flag("Whether a command may reach the network past the harness.").option("allow_network", allow_network),
        ]
    }

    /// The settings that are not at their defaults.
    pub(crate) fn changed_settings(&self) -> Vec<Argument> {
        changed_options(&self.clone().settings(), &Self::default().settings())
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        for setting in self.changed_settings() {
            setting.validate(setting.parameter.key)?;
        }
        require(
            self.worker_threads.is_none() || self.timing() != Timing::Paused,
            "worker_threads",
            "the virtual clock runs on one thread; drop `worker_threads` or use the real clock",
        )?;
        for (index, dependency) in self.dependencies.iter().enumerate() {
            let name = &dependency.name;
            let repeated = self.dependencies[..index].iter().any(|other| other.name == *name);
            require(!repeated, "dependency", &format!("two dependencies are named {name:?}"))?;
        }
        self.service.iter().try_for_each(|service| service.validate(self))?;
        self.validate_hosts()?;
        self.same_call.validate()?;
        self.redact.validate()?;
        self.rules.iter().try_for_each(|rule| self.validate_rule(rule))?;
        self.expect.validate()?;
        let mut watched = self.expect.checks.iter().filter_map(Check::target);
        watched.try_for_each(|target| self.validate_reach(target))
    }

    pub(crate) fn timing(&self) -> Timing {
        match self.clock {
            Clock::Real => Timing::Real,
            Clock::Virtual if self.runs_a_command || self.service.is_some() => Timing::Traced,
            Clock::Virtual => Timing::Paused,
        }
    }

    pub(crate) fn dependency_named(&self, name: &str) -> Option<usize> {
        self.dependencies.iter().position(|dependency| dependency.name == name)
    }

    /// The unnamed one is left out.
    pub(crate) fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.dependencies.iter().map(|it| it.name.as_str()).filter(|name| !name.is_empty())
    }

    pub(crate) fn no_such_dependency(&self, name: &str) -> String {
        let names: Vec<_> = self.dependency_names().map(|name| format!("{name:?}")).collect();
        match names.is_empty() {
            true => format!("no dependency is named {name:?}; this test has only the unnamed one"),
            false => format!("no dependency is named {name:?}; this test has {}", names.join(", ")),
        }
    }

    /// The number of attempts in a row past which a call stops the run.
    pub(crate) fn attempt_cap(&self) -> Option<u64> {
        let asked = self.expect.attempt_limit();
        (asked.is_some() || !self.expect.allows(Reason::TooManyAttempts))
            .then(|| asked.unwrap_or(0).max(DEFAULT_ATTEMPT_CAP))
    }

    /// The number of model requests past which the run stops.
    pub(crate) fn turn_cap(&self, has_a_tool_loop: bool) -> Option<u64> {
        self.expect.turn_limit().or(has_a_tool_loop.then_some(DEFAULT_TURN_CAP))
    }

    /// How long a fault may hold a request before the run stops.
    pub(crate) fn hang_cap(&self) -> Option<Duration> {
        let by_default = self.clock == Clock::Virtual && !self.expect.allows(Reason::NoTimeout);
        self.expect.hang_limit().or(by_default.then_some(DEFAULT_HANG_CAP))
    }

    /// The same plan with nothing injected and nothing asked.
    pub(crate) fn baseline(&self) -> Self {
        // The proxy looks for failure words as it logs, and a baseline's results are compared too.
        let mut checks = self.expect.checks.clone();
        checks.retain(|check| matches!(check, Check::FailureWords(_)));
        let allowed = Reason::ON_BY_DEFAULT.to_vec();
        let expect = Expect { allowed, checks, ..Expect::survives() };
        Self { rules: Vec::new(), expect, dry_run: true, ..self.clone() }
    }
}
