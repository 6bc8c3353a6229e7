//! The one place that writes a run's log while it goes on. This file logs its traffic.

mod phases;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use tokio::sync::{Notify, watch};
use tracing::debug;

use super::census::Census;
use super::request::{KeptBodies, NewAttempt, json_body};
use crate::inject::{Decision, Injector, InjectorContext, Order, Runaway, TurnCounter};
use crate::log::{
    AppliedFaultId, AttemptEvent, AttemptId, Event, Failure, FailureKind, Firing, Hold, HoldKind,
    Interception, Layer, Log, LogEntry, Origin, RequestFacts, Stop, UnexpectedHost, WorkloadEnd,
};
use crate::plan::{Error, Plan};
use crate::proxy::RunClock;
use crate::proxy::client::Probe;

const MOST_SECRETS: usize = 64;
const MOST_UNEXPECTED_HOSTS: usize = 64;

/// How the owner of a run hears of it.
pub(crate) struct Hooks {
    /// Called, with the lock held, with the index of each new entry.
    pub(crate) on_entry: Box<EntryHook>,
    /// Called when the run must end before the workload has.
    pub(crate) on_stop: Box<dyn Fn() + Send + Sync>,
}

type EntryHook = dyn Fn(&Plan, &Log, usize) + Send + Sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Running,
    /// The workload is over. What it had already sent is still logged, but gets no fault.
    Draining,
    /// Traffic changes the log no more.
    Frozen,
}

/// The run has ended or been stopped, and takes no more attempts.
pub(in crate::proxy) struct RunOver;

pub(crate) struct LogWriter {
    plan: Arc<Plan>,
    clock: RunClock,
    hooks: Hooks,
    log: Log,
    injector: Injector,
    runaway: Runaway,
    turns: TurnCounter,
    census: Census,
    bodies: KeptBodies,
    phase: Phase,
    phase_changed: watch::Sender<Phase>,
    attempts_changed: Arc<Notify>,
    /// Requests come of the harness's own doing for now, and get no fault.
    pub(crate) is_setting_up: bool,
    /// A mistake in the test's own use of `Chaos`, which is an error and never a verdict.
    misuse: Option<Error>,
    /// When and how the workload ended, while its service may have calls left to make.
    held_back: Option<(Duration, WorkloadEnd)>,
    /// The log, once the run has taken it.
    finished: Option<Arc<Log>>,
}

impl LogWriter {
    pub(super) fn new(
        plan: Arc<Plan>,
        clock: RunClock,
        hooks: Hooks,
        phase_changed: watch::Sender<Phase>,
        attempts_changed: Arc<Notify>,
    ) -> Self {
        let (mut log, mut injector) = (Log::default(), Injector::default());
        log.real_time.start = UNIX_EPOCH.elapsed().unwrap_or_default();
        for rule in &plan.rules {
            injector.switch_on(&plan, &mut log, rule.clone());
        }
        Self {
            census: Census::new(&plan),
            plan,
            clock,
            hooks,
            log,
            injector,
            runaway: Runaway::default(),
            turns: TurnCounter::default(),
            bodies: KeptBodies::default(),
            phase: Phase::Running,
            phase_changed,
            attempts_changed,
            is_setting_up: false,
            misuse: None,
            held_back: None,
            finished: None,
        }
    }

    pub(super) fn log(&self) -> &Log {
        self.finished.as_deref().unwrap_or(&self.log)
    }

    fn append(&mut self, event: Event) {
        self.log.entries.push(LogEntry { at: self.clock.elapsed(), event });
        (self.hooks.on_entry)(&self.plan, &self.log, self.log.entries.len() - 1);
    }

    // Attempts

    pub(super) fn admit(&mut self, new: NewAttempt<'_>) -> Result<(AttemptId, Decision), RunOver> {
        let (json, known) = (json_body(&new.facts, new.json), self.log.applied_faults.len());
        let id = self.begin(new)?;
        if self.phase == Phase::Draining || self.is_setting_up {
            return Ok((id, Decision::default()));
        }
        let decision = self.injector.decide(&self.plan, &mut self.log, id, json);
        self.log_dry_runs(known);
        Ok((id, decision))
    }

    /// Logs an attempt, and stops the run if its chain has no end.
    pub(super) fn begin(&mut self, new: NewAttempt<'_>) -> Result<AttemptId, RunOver> {
        let id = self.observe(new)?;
        if self.phase == Phase::Draining {
            self.report(id, AttemptEvent::WorkloadEnded);
        } else if self
            .plan
            .attempt_cap()
            .is_some_and(|cap| self.runaway.is_past(cap, &self.log, id))
        {
            self.stop(Stop::Attempts(id));
            return Err(RunOver);
        } else if let Some(cap) = self.turns.count(&self.plan, &self.log, id) {
            self.stop(Stop::Turns(id, cap));
            return Err(RunOver);
        }
        Ok(id)
    }

    /// After how many bytes of its body a request with this head would be answered, if that is
    /// before the end.
    pub(in crate::proxy) fn early_answer(
        &self,
        head: &RequestFacts,
        began: Duration,
    ) -> Option<u64> {
        let bytes = || self.injector.early_answer(&self.plan, &self.log, head, began);
        (self.phase == Phase::Running).then(bytes).flatten()
    }

    /// Whether any rule answers in the middle of an upload.
    pub(in crate::proxy) fn may_cut_uploads(&self) -> bool {
        let mut stages = self.log.rules.iter().flat_map(|record| record.rule.fault.stages());
        stages.any(|stage| stage.upload_limit().is_some())
    }

    pub(in crate::proxy) fn note_connection(&mut self, client: &Probe) {
        self.census.add(client);
    }

    /// Logs a request whose sender left before it was admitted. No rule counts it.
    pub(in crate::proxy) fn admit_aborted(
        &mut self,
        new: NewAttempt<'_>,
        cut_by: Option<AppliedFaultId>,
    ) {
        let waited = self.clock.elapsed().saturating_sub(new.arrival.began.at);
        if let Ok(id) = self.observe(new) {
            if let Some(by) = cut_by {
                self.report(id, AttemptEvent::FaultApplied(by));
                // It may have left well before this, so a longer wait proves nothing either way.
                if self.plan.expect.hang_limit().is_some_and(|limit| waited <= limit) {
                    self.report(id, AttemptEvent::Held(Hold { by, kind: HoldKind::Delay }));
                }
            }
            self.report(id, AttemptEvent::Dropped);
        }
    }

    /// Logs a request that could not be read. No rule counts it, and no target is sure of it.
    pub(in crate::proxy) fn admit_refused(
        &mut self,
        new: NewAttempt<'_>,
        status: Option<u16>,
        cause: String,
    ) {
        let facts = Box::new(new.facts.clone());
        let Ok(id) = self.observe(new) else { return };
        self.report(id, AttemptEvent::RequestRead(facts, Vec::new()));
        if let Some(status) = status {
            self.report(
                id,
                AttemptEvent::Head { status, origin: Origin::Upstream, body_fault: None },
            );
        }
        let failure = Failure { kind: FailureKind::Unreadable(cause), by: None, hint: None };
        self.report(id, AttemptEvent::Finished { failure: Some(failure), client_left: false });
    }

    /// The fingerprints that rules aim at.
    pub(in crate::proxy) fn targeted_fingerprints(&self) -> Vec<String> {
        self.log.rules.iter().filter_map(|record| record.rule.target.fingerprint.clone()).collect()
    }

    fn observe(&mut self, new: NewAttempt<'_>) -> Result<AttemptId, RunOver> {
        if self.log.attempts.len() as u64 >= self.plan.max_requests {
            self.stop(Stop::RequestBudget);
        }
        if self.phase == Phase::Frozen {
            return Err(RunOver);
        }
        let NewAttempt { arrival, mut facts, json } = new;
        if self.is_setting_up {
            facts.content.is_of_the_set_up = true;
        }
        let watched = self.bodies.keep(&self.plan, &mut facts, json);
        // A path can hold a secret, so the call goes by its fingerprint.
        debug!(
            attempt = self.log.attempts.len() + 1,
            dependency = facts.dependency_name(&self.plan),
            method = facts.method.as_str(),
            call = %facts.identity.fingerprint,
            "attempt began"
        );
        let id = self.log.attempts.begin(facts, arrival, watched);
        self.log.last_attempt_in_real_time = UNIX_EPOCH.elapsed().unwrap_or_default();
        self.append(Event::Observed(id));
        self.attempts_changed.notify_waiters();
        Ok(id)
    }

    pub(in crate::proxy) fn report(&mut self, id: AttemptId, event: AttemptEvent) {
        if self.phase == Phase::Running {
            self.census.take(&mut self.log, id, &event);
        }
        if self.phase == Phase::Frozen || !self.log.apply(id, event, &|| self.clock.now()) {
            return;
        }
        let attempt = self.log.attempt(id);
        let has_ended = attempt.ending().is_some();
        if attempt.was_abandoned() || !has_ended && !attempt.is_awaited() {
            for applied in attempt.applied_faults.clone() {
                self.injector.give_back_if_unfired(&mut self.log, applied);
            }
        }
        if has_ended {
            self.runaway.ended(&self.log, id);
            self.append(Event::Ended(id));
            self.attempts_changed.notify_waiters();
        }
    }

    /// Replaces what was known of a request, now that its body has ended.
    pub(in crate::proxy) fn amend(
        &mut self,
        id: AttemptId,
        mut facts: RequestFacts,
        json: Option<&Value>,
    ) {
        let watched = self.bodies.keep(&self.plan, &mut facts, json);
        self.report(id, AttemptEvent::RequestRead(Box::new(facts), watched));
    }

    /// Remembers a credential or a query value, to keep it out of any message.
    pub(in crate::proxy) fn note_secret(&mut self, secret: &str) {
        let secrets = &mut self.log.secrets;
        if !secrets.iter().any(|known| known == secret) {
            // The newest are the likeliest to be in an error.
            secrets.truncate(MOST_SECRETS - 1);
            secrets.insert(0, secret.to_owned());
        }
    }

    /// A reply has named this dependency's upstream, so the client may go there directly.
    pub(in crate::proxy) fn note_bypass(&mut self, dependency: usize) {
        self.log.named_upstreams.insert(dependency);
    }

    /// None once traffic changes the log no more.
    pub(crate) fn interception(&mut self) -> Option<&mut Interception> {
        (self.phase != Phase::Frozen).then_some(&mut self.log.interception)
    }

    pub(in crate::proxy) fn note_unexpected_host(&mut self, host: String) {
        let follows_a_fault = self.log.faults_fired() > 0;
        let before = AttemptId(self.log.attempts.len());
        let Some(Interception { unexpected_hosts: all, .. }) = self.interception() else { return };
        if all.len() < MOST_UNEXPECTED_HOSTS && all.iter().all(|known| known.host != host) {
            all.push(UnexpectedHost { host, follows_a_fault, before });
        }
    }

    pub(in crate::proxy) fn note_base_path(&mut self, dependency: usize, path: &str) {
        self.log.base_paths.insert(dependency, path.to_owned());
    }

    pub(in crate::proxy) fn note_upstream_time(&mut self, real_time: Duration) {
        self.log.slowest_upstream = self.log.slowest_upstream.max(real_time);
    }

    pub(in crate::proxy) fn note_lag(&mut self, lag: Duration) {
        self.log.lag = self.log.lag.max(lag);
    }

    // Faults

    /// Logs that a fault has acted on that attempt, or else on a connection, if the workload could
    /// still notice.
    pub(in crate::proxy) fn fire(&mut self, fault: AppliedFaultId, on: Option<AttemptId>) {
        let is_noticed = on.map_or(self.phase == Phase::Running, |id| self.is_awaited(id));
        if is_noticed && self.log.applied_fault(fault).firing == Firing::Pending {
            self.log.set_firing(fault, Firing::Fired);
            self.append(Event::Injected(fault));
        }
    }

    pub(super) fn not_applicable(&mut self, id: AttemptId, fault: AppliedFaultId, cause: String) {
        if self.phase != Phase::Frozen {
            self.injector.could_not_apply(&mut self.log, fault, cause);
            self.report(id, AttemptEvent::Released(Layer::Request));
        }
    }

    /// Makes a decision about connections. None once the workload is over.
    pub(in crate::proxy) fn decide<T>(
        &mut self,
        decide: impl FnOnce(&mut InjectorContext<'_>) -> T,
    ) -> Option<(T, Vec<Order>)> {
        if self.phase != Phase::Running {
            return None;
        }
        let (known, now) = (self.log.applied_faults.len(), self.clock.elapsed());
        let Self { plan, log, injector, .. } = self;
        let mut context = InjectorContext { plan, log, injector, now, orders: Vec::new() };
        let decided = (decide(&mut context), context.orders);
        self.log_dry_runs(known);
        Some(decided)
    }

    /// A dry run's selections never fire, so those from that index on are logged as they are made.
    fn log_dry_runs(&mut self, from: usize) {
        for fault in (from..self.log.applied_faults.len()).map(AppliedFaultId) {
            if self.log.applied_fault(fault).firing == Firing::DryRun {
                self.append(Event::Injected(fault));
            }
        }
    }

    fn is_awaited(&self, id: AttemptId) -> bool {
        self.phase != Phase::Frozen && self.log.attempt(id).is_awaited()
    }
}
