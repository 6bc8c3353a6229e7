//! Faults on connections, and outages.

use std::ops::Range;
use std::time::Duration;

use super::*;
use crate::inject::{ConnectionId, Connections, InjectorContext, Order};

const API: usize = 0;
const DB: usize = 2;

/// An order, with a connection as its number from 1 and an applied fault as its rule.
#[derive(Debug, PartialEq)]
enum Told {
    Attach { to: usize, rule: usize },
    Detach { from: usize, rule: usize },
    Time { rule: usize, span: Range<Duration> },
}

struct Port {
    bench: Bench,
    connections: Connections,
    ids: Vec<ConnectionId>,
}

impl Port {
    fn with(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { bench: Bench::with(rules), connections: Connections::default(), ids: Vec::new() }
    }

    fn change(
        &mut self,
        change: impl FnOnce(&mut Connections, &mut InjectorContext<'_>, &mut Vec<ConnectionId>),
    ) -> Vec<Told> {
        let Bench { script: Script { plan, log, now }, injector } = &mut self.bench;
        let mut context = InjectorContext { plan, log, injector, now: now.at, orders: Vec::new() };
        change(&mut self.connections, &mut context, &mut self.ids);
        let number = |id| self.ids.iter().position(|other| *other == id).unwrap() + 1;
        let rule = |applied| context.log.applied_fault(applied).rule;
        let told = |order| match order {
            Order::Attach { to, applied, .. } => {
                Told::Attach { to: number(to), rule: rule(applied) }
            }
            Order::Detach { from, applied } => {
                Told::Detach { from: number(from), rule: rule(applied) }
            }
            Order::Time { rule, span } => Told::Time { rule, span },
        };
        context.orders.into_iter().map(told).collect()
    }

    fn open(&mut self, dependency: usize) -> Vec<Told> {
        self.change(|connections, context, ids| {
            ids.push(connections.open(context, dependency, None))
        })
    }

    fn switch_on(&mut self, rule: Rule, closed: &[ConnectionId]) -> Vec<Told> {
        let rule = self.bench.switch_on(rule);
        self.change(|connections, context, _| connections.switch_on(context, rule, closed))
    }

    fn begin(&mut self, rule: usize) -> Vec<Told> {
        self.change(|connections, context, _| connections.begin(context, rule))
    }

    fn release(&mut self, rule: usize) -> Vec<Told> {
        self.change(|connections, context, _| connections.release(context, rule))
    }

    fn refusing(&self) -> Vec<usize> {
        (0..3).filter(|dependency| self.connections.refuses(*dependency)).collect()
    }
}

fn attach(to: usize) -> Told {
    Told::Attach { to, rule: 0 }
}

fn outage(fault: Fault, from: u64) -> Rule {
    Rule::new(fault).schedule(Schedule::during(secs(from)..secs(40)))
}

#[test]
fn a_schedule_counts_the_connections_to_its_dependency() {
    let rule = Rule::new(Fault::tcp_reset()).target(Target::any().dependency("db")).schedule(2);
    let mut port = Port::with([rule]);
    assert_eq!(
        [DB, API, DB, DB].map(|to| port.open(to)),
        [vec![], vec![], vec![attach(3)], vec![]]
    );
    assert_eq!((port.bench.matches(0), port.bench.selections(0)), (3, vec![(2, Firing::Pending)]));
}

#[test]
fn a_request_fault_counts_no_connections() {
    let mut port = Port::with([always(unavailable())]);
    assert_eq!((port.open(API), port.bench.matches(0)), (vec![], 0));
}

#[test]
fn a_new_rule_counts_the_connections_that_are_still_open_oldest_first() {
    let mut port = Port::with([]);
    (0..5).for_each(|_| _ = port.open(DB));
    port.connections.close(port.ids[0]);
    let closing = [port.ids[1]];
    let rule = Rule::new(Fault::tcp_reset()).schedule([1, 3, 4]);
    assert_eq!(port.switch_on(rule, &closing), [attach(3), attach(5)]);
    assert_eq!(port.open(DB), [attach(6)]);
    assert_eq!(port.refusing(), [0; 0]);
}

#[test]
fn switching_a_rule_off_takes_only_its_fault_off_and_ends_its_count() {
    let slow = Rule::new(Fault::tcp_latency(secs(1))).schedule(2..);
    let mut port = Port::with([slow, Rule::new(Fault::tcp_bandwidth(1))]);
    (0..2).for_each(|_| _ = port.open(DB));
    port.bench.injector.switch_off(0);
    assert_eq!(port.release(0), [Told::Detach { from: 2, rule: 0 }]);
    assert_eq!((port.open(DB), port.bench.matches(0)), (vec![], 2));
}

#[test]
fn a_span_is_timed_once_from_the_rules_first_connection() {
    let mut port = Port::with([outage(Fault::tcp_reset(), 10)]);
    port.bench.script.wait(secs(100));
    assert_eq!(port.open(DB), [Told::Time { rule: 0, span: secs(110)..secs(140) }]);
    assert_eq!(port.open(DB), []);
}

#[test]
fn during_its_span_a_fault_is_on_every_connection_once() {
    let mut port = Port::with([outage(Fault::tcp_reset(), 10)]);
    port.open(DB);
    port.bench.script.wait(secs(10));
    assert_eq!(port.open(DB), [attach(2)]);
    assert_eq!(port.begin(0), [attach(1)]);
    assert_eq!(port.refusing(), [0; 0]);
    port.bench.script.wait(secs(30));
    assert_eq!(port.release(0), [1, 2].map(|from| Told::Detach { from, rule: 0 }));
    assert_eq!(port.open(DB), []);
}

#[test]
fn a_tcp_port_refuses_from_the_start_of_an_outage_that_drops_a_connection_to_its_end() {
    let mut port = Port::with([outage(Fault::tcp_down(), 10)]);
    port.open(DB);
    assert_eq!(port.refusing(), [0; 0]);
    assert_eq!((port.begin(0), port.refusing()), (vec![attach(1)], vec![DB]));
    port.release(0);
    assert_eq!(port.refusing(), [0; 0]);
}

#[test]
fn an_http_port_refuses_only_once_a_new_connection_has_been_dropped() {
    let mut port = Port::with([outage(Fault::tcp_down(), 10)]);
    port.open(API);
    port.bench.script.wait(secs(10));
    assert_eq!((port.begin(0), port.refusing()), (vec![attach(1)], vec![]));
    assert_eq!((port.open(API), port.refusing()), (vec![attach(2)], vec![API]));
}

#[test]
fn an_outage_that_is_switched_on_shuts_a_tcp_port_only_if_it_starts_at_once() {
    for (from, refusing) in [(0, vec![DB]), (10, vec![])] {
        let mut port = Port::with([]);
        port.open(API);
        port.open(DB);
        port.switch_on(outage(Fault::tcp_down(), from), &[]);
        assert_eq!(port.refusing(), refusing);
    }
}

#[test]
fn a_port_stays_shut_until_every_outage_is_over() {
    let mut port = Port::with([outage(Fault::tcp_down(), 0), outage(Fault::tcp_down(), 0)]);
    port.open(DB);
    port.release(0);
    assert_eq!(port.refusing(), [DB]);
}

#[test]
fn without_a_span_each_connection_is_dropped_and_the_port_stays_open() {
    let mut port = Port::with([always(Fault::tcp_down())]);
    assert_eq!((port.open(DB), port.refusing()), (vec![attach(1)], vec![]));
}

#[test]
fn a_dry_run_attaches_nothing_and_shuts_no_port() {
    let mut port = Port::with([outage(Fault::tcp_down(), 0)]);
    port.bench = port.bench.dry();
    let timed = Told::Time { rule: 0, span: secs(0)..secs(40) };
    assert_eq!((port.open(DB), port.refusing()), (vec![timed], vec![]));
    assert_eq!(port.bench.selections(0), [(1, Firing::DryRun)]);
}
