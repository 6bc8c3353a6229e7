//! The state machine's transitions, as tables of events and what they lead to.

use super::AttemptEvent::*;
use super::*;
use crate::log::tests::{Script, request};
use crate::log::{AttemptId, Firing};
use crate::plan::{Dialect, Fault, Rule, millis};

/// Every attempt here has met these three, in this order. The last has yet to fire.
const FIRST: AppliedFaultId = AppliedFaultId(0);
const SECOND: AppliedFaultId = AppliedFaultId(1);
const PENDING: AppliedFaultId = AppliedFaultId(2);
const ID: AttemptId = AttemptId(1);

/// The faults belong to an earlier attempt, so that only the events tie them to this one.
fn begun(dialect: Dialect) -> Script {
    let mut script = Script::new();
    let (other, rule) = (script.begin("/other"), script.add_rule(Rule::new(Fault::http_hang())));
    for firing in [Firing::Fired, Firing::Fired, Firing::Pending] {
        script.select(rule, 0, other, firing);
    }
    script.begin(request("/a").dialect(dialect));
    script
}

fn after(dialect: Dialect, events: &[AttemptEvent]) -> Script {
    let mut script = begun(dialect);
    for event in events {
        script.report(ID, event.clone());
    }
    script
}

/// The state, and for an attempt that has ended its status, outcome and culprit.
fn describe(script: &Script) -> String {
    let attempt = script.log.attempt(ID);
    let Some(ending) = attempt.ending() else {
        return format!("{:?}", attempt.state).split('(').next().unwrap().to_owned();
    };
    let failure = ending.failure.as_ref();
    let words = [
        attempt.status.map(|status| status.to_string()),
        Some(failure.map_or("ok".to_owned(), |failure| format!("{:?}", failure.kind))),
        failure.and_then(|failure| Some(format!("by {}", failure.by?.0))),
        ending.client_left.then(|| "left".to_owned()),
    ];
    Vec::from_iter(words.into_iter().flatten()).join(" ")
}

#[track_caller]
fn check<const N: usize>(dialect: Dialect, rows: [(&[AttemptEvent], &str); N]) {
    for (events, expected) in rows {
        assert_eq!(describe(&after(dialect, events)), expected, "after {events:?}");
    }
}

fn head(status: u16) -> AttemptEvent {
    Head { status, origin: Origin::Upstream, body_fault: None }
}

fn head_with(fault: AppliedFaultId) -> AttemptEvent {
    Head { status: 200, origin: Origin::Upstream, body_fault: Some(fault) }
}

fn succeeds() -> AttemptEvent {
    Finished { failure: None, client_left: false }
}

fn succeeds_unseen() -> AttemptEvent {
    Finished { failure: None, client_left: true }
}

fn fails() -> AttemptEvent {
    Finished { failure: Some(Failure::injected(FIRST, None)), client_left: false }
}

fn cut(head_withheld: bool) -> AttemptEvent {
    Cut { by: SECOND, head_withheld, client_left: false }
}

fn claim(by: AppliedFaultId) -> AttemptEvent {
    Held(Hold { by, kind: HoldKind::Claim })
}

fn delay(by: AppliedFaultId) -> AttemptEvent {
    Held(Hold { by, kind: HoldKind::Delay })
}

fn stall(by: AppliedFaultId, head_withheld: bool) -> AttemptEvent {
    Held(Hold { by, kind: HoldKind::Bytes { since: 77, head_withheld } })
}

fn flawed() -> AttemptEvent {
    ReplyRead(ReplyFacts { flaw: Some("flaw"), ..ReplyFacts::default() })
}

#[test]
fn each_state_meets_each_event() {
    let events = [
        head(204),
        succeeds(),
        fails(),
        Delivered,
        cut(false),
        ClientLeft,
        Dropped,
        WorkloadEnded,
        RunEnded,
    ];
    let (gone, ok) = ("ClientDisconnected left", "200 ok left");
    let rows: [(&[AttemptEvent], [&str; 9]); 6] = [
        (
            &[],
            [
                "Answering",
                "ok",
                "Injected by 0",
                "Waiting",
                "Injected by 1",
                gone,
                gone,
                "Unanswered",
                "Unanswered",
            ],
        ),
        (
            &[head(200)],
            [
                "Answering",
                "Delivering",
                "200 Injected by 0",
                "Answering",
                "200 Injected by 1",
                ok,
                ok,
                ok,
                ok,
            ],
        ),
        (
            &[head(200), succeeds()],
            [
                "Delivering",
                "Delivering",
                "Delivering",
                "200 ok",
                "200 Injected by 1",
                ok,
                ok,
                ok,
                ok,
            ],
        ),
        (
            &[WorkloadEnded],
            [
                "Unanswered",
                "Unanswered",
                "Unanswered",
                "Unanswered",
                "Unanswered",
                gone,
                "Unanswered",
                "Unanswered",
                "Unanswered",
            ],
        ),
        (
            &[head_with(PENDING), WorkloadEnded],
            [
                "Draining",
                ok,
                "200 Injected by 0 left",
                "Draining",
                "Draining",
                "Draining",
                ok,
                "Draining",
                ok,
            ],
        ),
        (&[head(200), succeeds(), Delivered], ["200 ok"; 9]),
    ];
    for (start, expected) in rows {
        for (event, expected) in events.iter().zip(expected) {
            check(Dialect::Http, [(&[start, std::slice::from_ref(event)].concat(), expected)]);
        }
    }
}

#[test]
fn an_outcome_waits_for_its_delivery_only_if_that_can_fail_it() {
    check(
        Dialect::Http,
        [
            (&[head(503), fails()], "503 Injected by 0"),
            (&[ConnectionFaulted, head(503), fails()], "Delivering"),
            (&[ConnectionFaulted, head(503), fails(), Delivered], "503 Injected by 0"),
            (&[ConnectionFaulted, head(503), fails(), cut(true)], "Injected by 1"),
            (&[ConnectionFaulted, head(503), fails(), ClientLeft], "503 Injected by 0 left"),
            (&[ConnectionFaulted, fails()], "Injected by 0"),
            (&[ConnectionFaulted, head(200), Delivered, succeeds()], "200 ok"),
            (&[head(200), succeeds_unseen()], "200 ok left"),
            (&[head(200), succeeds(), Delivered, ConnectionFaulted, cut(true)], "200 ok"),
        ],
    );
}

#[test]
fn leaving_is_blamed_on_the_nearest_fault_that_has_fired() {
    check(
        Dialect::Http,
        [
            (&[delay(FIRST), Dropped], "ClientDisconnected by 0 left"),
            (&[claim(FIRST), WorkloadEnded], "Unanswered by 0 left"),
            (&[claim(PENDING), Dropped], "ClientDisconnected left"),
            (&[claim(PENDING), WorkloadEnded], "Unanswered"),
            (&[delay(FIRST), claim(SECOND), Dropped], "ClientDisconnected by 1 left"),
            (&[stall(FIRST, true), delay(SECOND), Dropped], "ClientDisconnected by 0 left"),
            (&[delay(SECOND), stall(FIRST, true), Dropped], "ClientDisconnected by 0 left"),
            (
                &[delay(SECOND), stall(FIRST, true), Released(Layer::Connection), Dropped],
                "ClientDisconnected by 1 left",
            ),
            (
                &[FaultApplied(FIRST), FaultApplied(SECOND), FaultApplied(PENDING), Dropped],
                "ClientDisconnected by 1 left",
            ),
            (&[FaultApplied(SECOND), delay(FIRST), Dropped], "ClientDisconnected by 0 left"),
            (&[WorkloadEnded, stall(FIRST, true), ClientLeft], "ClientDisconnected by 0 left"),
        ],
    );
}

#[test]
fn a_head_clears_the_faults_before_it() {
    check(
        Dialect::Http,
        [
            (&[FaultApplied(FIRST), delay(FIRST), head(399), Dropped], "399 ok left"),
            (&[head(400), Dropped], "400 ClientDisconnected left"),
            (&[head_with(FIRST), Dropped], "200 ClientDisconnected by 0 left"),
            (&[head_with(FIRST), Released(Layer::Request), Dropped], "200 ok left"),
            (&[head_with(FIRST), succeeds(), ClientLeft], "200 ok left"),
        ],
    );
}

#[test]
fn a_reply_that_a_connection_fault_keeps_back_has_failed_whatever_it_said() {
    check(
        Dialect::Http,
        [
            (
                &[head(200), succeeds(), stall(SECOND, false), ClientLeft],
                "200 ClientDisconnected by 1 left",
            ),
            (&[head(200), succeeds(), stall(SECOND, true), WorkloadEnded], "Unanswered by 1 left"),
            (&[head(200), stall(SECOND, true), succeeds_unseen()], "ClientDisconnected by 1 left"),
            (&[head(200), stall(SECOND, true), succeeds()], "Delivering"),
            (&[head(200), stall(SECOND, true), succeeds(), Delivered], "200 ok"),
            (&[head(200), stall(SECOND, true), Delivered, Dropped], "200 ok left"),
            (&[head(200), stall(PENDING, true), Dropped], "200 ok left"),
            (
                &[head_with(PENDING), stall(SECOND, true), ClientLeft],
                "ClientDisconnected by 1 left",
            ),
        ],
    );
}

#[test]
fn a_fault_that_has_not_reached_its_place_outlasts_the_client() {
    check(
        Dialect::Http,
        [
            (&[head_with(PENDING), ClientLeft], "Answering"),
            (&[ConnectionFaulted, head_with(PENDING), ClientLeft, fails()], "200 Injected by 0"),
            (&[head_with(PENDING), Released(Layer::Request), ClientLeft], "200 ok left"),
        ],
    );
}

#[test]
fn connections_and_grpc_calls_are_healthy_once_something_has_gone_both_ways() {
    check(
        Dialect::Tcp,
        [
            (&[ClientLeft], "ClientDisconnected left"),
            (&[FaultApplied(FIRST), WorkloadEnded], "Unanswered"),
            (&[FaultApplied(FIRST), TwoWay(true), WorkloadEnded], "ok left"),
            (&[TwoWay(true), TwoWay(false), Dropped], "ClientDisconnected left"),
            (&[WorkloadEnded, TwoWay(true), ClientLeft], "ok left"),
        ],
    );
    check(
        Dialect::Grpc,
        [
            (&[head(200), Dropped], "200 ClientDisconnected left"),
            (&[head(200), WorkloadEnded], "Draining"),
            (&[FaultApplied(FIRST), head(200), Dropped], "200 ClientDisconnected by 0 left"),
            (&[FaultApplied(FIRST), head(200), TwoWay(true), Dropped], "200 ok left"),
        ],
    );
}

#[test]
fn a_flaw_behind_a_good_status_is_a_failure() {
    check(
        Dialect::Http,
        [
            (&[head(200), flawed(), succeeds()], r#"200 UpstreamBroke("flaw")"#),
            (&[head(200), flawed(), Dropped], r#"200 UpstreamBroke("flaw") left"#),
            (&[head(200), flawed(), fails()], "200 Injected by 0"),
        ],
    );
}

#[test]
fn leaving_a_silent_upstream_is_a_failure_once_it_has_stalled() {
    let stalled = r#"200 UpstreamBroke("upstream stalled") left"#;
    for (silent, wait, expected) in
        [(true, 99, "200 ok left"), (true, 100, stalled), (false, 100, "200 ok left")]
    {
        let mut script = after(Dialect::Http, &[head(200), UpstreamSilent(true)]);
        script.wait(millis(500)).report(ID, UpstreamSilent(silent));
        assert_eq!(describe(script.wait(millis(wait)).report(ID, Dropped)), expected);
    }
}

#[test]
fn an_errors_body_may_bring_its_hint_and_never_replaces_one() {
    let read = |wait| ReplyRead(ReplyFacts { hint: Some(millis(wait)), ..ReplyFacts::default() });
    for start in [TwoWay(false), ConnectionFaulted] {
        let script =
            after(Dialect::Http, &[start, head(429), fails(), read(5), read(9), Delivered]);
        assert_eq!(script.log.attempt(ID).failure().unwrap().hint, Some(Hint::exact(millis(5))));
    }
}

#[test]
fn only_a_wait_counts_as_holding_the_client() {
    let holds = [claim(FIRST), delay(PENDING), stall(FIRST, true), stall(PENDING, true)];
    let was_held =
        holds.map(|hold| after(Dialect::Http, &[hold, claim(FIRST)]).log.attempt(ID).was_held);
    assert_eq!(was_held, [false, true, true, false]);
}

#[test]
fn only_a_tcp_connection_can_be_retried_from_when_it_stalled() {
    let retryable_from = |dialect| {
        let script = after(dialect, &[stall(FIRST, true), ClientLeft]);
        script.log.attempt(ID).retryable_from().unwrap()
    };
    let began = begun(Dialect::Http).log.attempt(ID).began().tick;
    assert_eq!([Dialect::Tcp, Dialect::Http].map(retryable_from), [77, began]);
}

#[test]
fn only_an_attempt_whose_client_may_still_see_something_is_awaited() {
    let states: [&[AttemptEvent]; 4] =
        [&[], &[head_with(PENDING), WorkloadEnded], &[WorkloadEnded], &[fails()]];
    let awaited = states.map(|events| after(Dialect::Http, events).log.attempt(ID).is_awaited());
    assert_eq!(awaited, [true, true, false, false]);
}

#[test]
fn facts_are_kept_after_the_end_too() {
    let whole = RequestRead(Box::new(request("/whole").facts()), vec![(3, Match::Yes)]);
    let reply =
        ReplyRead(ReplyFacts { tokens: Some(7), estimated_tokens: 9, ..ReplyFacts::default() });
    let facts = [Peers(4), Peers(2), Reached(Reach::Sent), Streamed, GrpcStatus(14)];
    let script = after(Dialect::Http, &[&[fails(), whole, reply][..], &facts].concat());
    let attempt = script.log.attempt(ID);
    assert_eq!((&*attempt.request.path, attempt.watched_by(3)), ("/whole", Match::Yes));
    assert_eq!((attempt.reply.tokens, attempt.request.content.estimated_tokens), (Some(7), 9));
    assert_eq!((attempt.arrival.peers, attempt.reach), (4, Reach::Sent));
    assert_eq!((attempt.streamed, attempt.grpc_status), (true, Some(14)));
}

#[test]
fn an_event_says_whether_it_changed_the_state() {
    let mut log = begun(Dialect::Grpc).log;
    let events = [Streamed, head(200), WorkloadEnded, RunEnded, fails(), fails()];
    let changed = events.map(|event| log.apply(ID, event, &Moment::default));
    assert_eq!(changed, [false, true, true, false, true, false]);
}

#[test]
fn an_attempt_begins_with_what_was_known_on_its_arrival() {
    let (mut attempts, arrival) = (Attempts::default(), Arrival { peers: 5, ..Arrival::default() });
    let id = attempts.begin(request("/a").facts(), arrival, vec![(3, Match::Yes)]);
    let attempt = &attempts[id.0];
    assert_eq!((&*attempt.request.path, attempt.arrival.peers), ("/a", 5));
    assert_eq!((attempt.watched_by(3), &attempt.state), (Match::Yes, &State::Waiting));
}
