//! Decides which connection gets which fault.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use rand_chacha::rand_core::Rng;

use super::{Injector, random};
use crate::log::{AppliedFault, AppliedFaultId, AttemptId, Firing, Log};
use crate::plan::{ConnectionFault, Direction, FaultKind, Plan, Rule, ScheduleKind, Transport};

const CAME_TOO_SOON: &str = "the connection was made along with the one before it";

/// Older connections have lower ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConnectionId(u64);

/// What the proxy must do.
pub(crate) enum Order {
    Attach {
        to: ConnectionId,
        applied: AppliedFaultId,
        fault: ConnectionFault,
        direction: Direction,
        seed: u64,
    },
    Detach {
        from: ConnectionId,
        applied: AppliedFaultId,
    },
    /// Call `begin` for that rule at the start of the span, and `release` at its end.
    Time {
        rule: usize,
        span: Range<Duration>,
    },
}

/// What a decision reads and writes.
pub(crate) struct InjectorContext<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) log: &'a mut Log,
    pub(crate) injector: &'a mut Injector,
    pub(crate) now: Duration,
    pub(crate) orders: Vec<Order>,
}

#[derive(Default)]
pub(crate) struct Connections {
    open: BTreeMap<ConnectionId, Open>,
    opened: u64,
    /// Each dependency whose port refuses connections, with the rule that says so.
    refusing: BTreeSet<(usize, usize)>,
}

struct Open {
    id: ConnectionId,
    dependency: usize,
    /// Its own attempt, on a TCP dependency.
    attempt: Option<AttemptId>,
    /// By rule.
    matches: BTreeMap<usize, Matched>,
}

struct Matched {
    occurrence: u64,
    applied: Option<AppliedFaultId>,
}

impl Connections {
    pub(crate) fn open(
        &mut self,
        context: &mut InjectorContext<'_>,
        dependency: usize,
        attempt: Option<AttemptId>,
    ) -> ConnectionId {
        self.opened += 1;
        let id = ConnectionId(self.opened);
        let mut connection = Open { id, dependency, attempt, matches: BTreeMap::new() };
        for rule in 0..context.log.rules.len() {
            if connection.count(context, rule) && shuts_the_port(context, rule) {
                self.refusing.insert((dependency, rule));
            }
        }
        self.open.insert(id, connection);
        id
    }

    /// Whether the dependency's port must leave the next connect unanswered.
    pub(crate) fn hangs_next(context: &InjectorContext<'_>, dependency: usize) -> bool {
        let InjectorContext { plan, log, injector, now, .. } = context;
        !plan.dry_run && injector.hangs_next_connect(log, &plan.dependencies[dependency].name, *now)
    }

    /// Counts a connect that the port has left unanswered, and gives the fault that caused that.
    pub(crate) fn hung(
        context: &mut InjectorContext<'_>,
        dependency: usize,
        attempt: AttemptId,
    ) -> Option<AppliedFaultId> {
        let (mut by, firing) = (None, Firing::Pending);
        for rule in 0..context.log.rules.len() {
            let Some((occurrence, selected)) = count(context, rule, dependency) else { continue };
            // One that came along with the selected connect hangs too.
            let hangs_connects = context.log.rules[rule].rule.fault.kind == FaultKind::ConnectHang;
            if hangs_connects && (selected || by.is_none()) {
                by = Some((rule, occurrence));
            }
        }
        let ((rule, occurrence), attempt) = (by?, Some(attempt));
        let applied = AppliedFault { rule, occurrence, stage: 0, attempt, firing };
        Some(context.log.add_applied_fault(applied))
    }

    pub(crate) fn close(&mut self, id: ConnectionId) {
        self.open.remove(&id);
    }

    /// Counts the open connections against a new rule, oldest first.
    pub(crate) fn switch_on(
        &mut self,
        context: &mut InjectorContext<'_>,
        rule: usize,
        closed: &[ConnectionId],
    ) {
        if context.log.rules[rule].rule.fault.kind == FaultKind::ConnectHang {
            return;
        }
        for connection in
            self.open.values_mut().filter(|connection| !closed.contains(&connection.id))
        {
            if connection.count(context, rule) && connection.shuts_a_tcp_port(context, rule) {
                self.refusing.insert((connection.dependency, rule));
            }
        }
    }

    /// A rule's span of time has begun, for the connections that it has counted before too.
    pub(crate) fn begin(&mut self, context: &mut InjectorContext<'_>, rule: usize) {
        for connection in self.open.values_mut() {
            if connection.select(context, rule) && connection.shuts_a_tcp_port(context, rule) {
                self.refusing.insert((connection.dependency, rule));
            }
        }
    }

    /// Takes a rule's fault off every connection.
    pub(crate) fn release(&mut self, context: &mut InjectorContext<'_>, rule: usize) {
        self.refusing.retain(|(_, by)| *by != rule);
        for connection in self.open.values_mut() {
            if let Some(Matched { applied: Some(applied), .. }) = connection.matches.remove(&rule) {
                context.orders.push(Order::Detach { from: connection.id, applied });
            }
        }
    }

    pub(crate) fn refuses(&self, dependency: usize) -> bool {
        self.refusing.iter().any(|(refusing, _)| *refusing == dependency)
    }
}

impl Open {
    /// Returns whether the rule selects it.
    fn count(&mut self, context: &mut InjectorContext<'_>, rule: usize) -> bool {
        let Some((occurrence, selected)) = count(context, rule, self.dependency) else {
            return false;
        };
        if selected && context.log.rules[rule].rule.fault.kind == FaultKind::ConnectHang {
            let firing = match context.plan.dry_run {
                true => Firing::DryRun,
                false if cfg!(target_os = "linux") => Firing::NotApplicable(CAME_TOO_SOON.into()),
                false => Firing::NotApplicable("only Linux can leave a connect unanswered".into()),
            };
            let attempt = self.attempt;
            context.log.add_applied_fault(AppliedFault {
                rule,
                occurrence,
                stage: 0,
                attempt,
                firing,
            });
        }
        self.matches.insert(rule, Matched { occurrence, applied: None });
        selected && self.select(context, rule)
    }

    /// Puts the rule's fault on it. Returns false if the rule never counted it, or if the fault is
    /// on already.
    fn select(&mut self, context: &mut InjectorContext<'_>, rule: usize) -> bool {
        let (
            Some(Matched { occurrence, applied: slot @ None }),
            FaultKind::Connection { fault, direction },
        ) = (self.matches.get_mut(&rule), context.log.rules[rule].rule.fault.kind.clone())
        else {
            return false;
        };
        let (occurrence, attempt) = (*occurrence, self.attempt);
        let firing = if context.plan.dry_run { Firing::DryRun } else { Firing::Pending };
        let applied = *slot.insert(context.log.add_applied_fault(AppliedFault {
            rule,
            occurrence,
            stage: 0,
            attempt,
            firing,
        }));
        let seed = random(context.plan.seed, rule, occurrence).next_u64();
        if !context.plan.dry_run {
            context.orders.push(Order::Attach { to: self.id, applied, fault, direction, seed });
        }
        true
    }

    /// A refused connection leaves no trace, so a port refuses only once the outage has a failure
    /// in the log. Dropping an open TCP connection logs one, and dropping an idle HTTP one does not.
    fn shuts_a_tcp_port(&self, context: &InjectorContext<'_>, rule: usize) -> bool {
        context.plan.dependencies[self.dependency].transport == Transport::Tcp
            && shuts_the_port(context, rule)
    }
}

/// Counts a connection against one rule. Gives its occurrence, and whether that is selected.
fn count(context: &mut InjectorContext<'_>, rule: usize, dependency: usize) -> Option<(u64, bool)> {
    let Rule { fault, target, .. } = &context.log.rules[rule].rule;
    let name = &context.plan.dependencies[dependency].name;
    if !fault.acts_on_connections() || !target.covers_dependency(name) {
        return None;
    }
    let counted = context.injector.count_connection(context.log, rule, context.now)?;
    if let (1, ScheduleKind::During(span)) =
        (counted.0, &context.log.rules[rule].rule.schedule.kind)
    {
        let span = context.now + span.start..context.now + span.end;
        context.orders.push(Order::Time { rule, span });
    }
    Some(counted)
}

fn shuts_the_port(context: &InjectorContext<'_>, rule: usize) -> bool {
    !context.plan.dry_run && context.log.rules[rule].rule.refuses_connects()
}
