//! Plan data as the tree that reads back to it.

use std::time::Duration;

use serde_json::Value as Json;

use crate::plan::{
    Argument, ArgumentValue, Check, Expect, Fault, Outcome, Rule, Schedule, ScheduleKind, StreamAt,
    Target,
};
use crate::scenario::keys::{DIRECTIONS, GRPC_CODES, HINTS, STREAM_POINTS};
use crate::scenario::read;
use crate::scenario::tree::{Node, Value};

pub(super) fn rule(rule: &Rule) -> Node {
    let mut node = fault(&rule.fault);
    if rule.target != Target::any() {
        node.set("target", None, target(&rule.target));
    }
    node.set("schedule", None, schedule(&rule.schedule));
    node
}

fn fault(fault: &Fault) -> Node {
    Node::map(
        [("type", Node::string(fault.name()))]
            .into_iter()
            .chain(fault.arguments().into_iter().map(argument)),
    )
}

fn argument(Argument { key, value, .. }: Argument<'_>) -> (&'static str, Node) {
    let node = match value {
        ArgumentValue::At(StreamAt::AfterEvents(count)) => {
            return ("after_events", Node::plain(count));
        }
        ArgumentValue::At(point) => name_of(point, &STREAM_POINTS),
        ArgumentValue::Duration(wait) => duration(wait),
        ArgumentValue::Count(count) => Node::plain(count),
        // JSON-RPC's codes are negative.
        ArgumentValue::Code(code @ 1..=16) => Node::string(GRPC_CODES[code as usize - 1]),
        ArgumentValue::Code(code) => Node::plain(code),
        ArgumentValue::Flag(flag) => Node::plain(flag),
        ArgumentValue::Text(text) | ArgumentValue::Body(text) => Node::string(text),
        ArgumentValue::Headers(pairs) => headers(pairs),
        ArgumentValue::Stages(stages) => Node::list(stages.iter().map(fault)),
        ArgumentValue::Hint(hint) => name_of(hint, &HINTS),
        ArgumentValue::Poison(strategy) => Node::string(strategy.name()),
        ArgumentValue::Provider(provider) => Node::string(provider.name()),
        ArgumentValue::Direction(direction) => name_of(direction, &DIRECTIONS),
    };
    (key, node)
}

fn name_of<T: PartialEq>(value: T, names: &[(&str, T)]) -> Node {
    Node::string(names.iter().find(|(_, named)| *named == value).map_or("", |(name, _)| name))
}

/// Exact, in the largest unit that makes it whole.
fn duration(wait: Duration) -> Node {
    let nanos = wait.as_nanos();
    let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1_000)];
    let (unit, size) =
        units.into_iter().find(|(_, size)| nanos.is_multiple_of(*size)).unwrap_or(("ns", 1));
    Node::plain(format!("{}{unit}", nanos / size))
}

fn headers(pairs: &[(String, String)]) -> Node {
    Node::map(pairs.iter().map(|(name, value)| (name, Node::string(value))))
}

fn json(value: &Json) -> Node {
    match value {
        Json::Null => Node::new(Value::Null),
        Json::Bool(_) | Json::Number(_) => Node::plain(value),
        Json::String(text) => Node::string(text),
        Json::Array(items) => Node::list(items.iter().map(json)),
        Json::Object(members) => Node::map(members.iter().map(|(key, value)| (key, json(value)))),
    }
}

fn present<const N: usize>(entries: [(&str, Option<Node>); N]) -> Node {
    Node::map(entries.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

fn target(target: &Target) -> Node {
    let short = target.to_string();
    if read::target(&Node::string(&short)).is_ok_and(|read| read == *target) {
        return Node::string(short);
    }
    let text = |value: &Option<String>| value.as_ref().map(Node::string);
    let values = target.json.iter().map(|(pointer, value)| (pointer, json(value)));
    present([
        ("call", text(&target.call)),
        ("dependency", text(&target.dependency)),
        ("method", text(&target.method)),
        ("path", text(&target.path)),
        ("headers", (!target.headers.is_empty()).then(|| headers(&target.headers))),
        ("json", (!target.json.is_empty()).then(|| Node::map(values))),
        ("tool", text(&target.tool)),
        ("fingerprint", text(&target.fingerprint)),
    ])
}

fn schedule(schedule: &Schedule) -> Node {
    match &schedule.kind {
        ScheduleKind::Occurrences(list) if list.len() == 1 => Node::plain(list[0]),
        ScheduleKind::Occurrences(list) => Node::list(list.iter().map(Node::plain)),
        ScheduleKind::Range { from: 1, to: None } => Node::string("always"),
        ScheduleKind::Range { from, to } => {
            present([("from", Some(Node::plain(from))), ("to", to.map(Node::plain))])
        }
        ScheduleKind::Every(n) => Node::map([("every", Node::plain(n))]),
        ScheduleKind::FirstAttempts(count) => Node::map([("first_attempts", Node::plain(count))]),
        ScheduleKind::During(span) => Node::map([(
            "during",
            Node::map([("start", duration(span.start)), ("end", duration(span.end))]),
        )]),
        ScheduleKind::Probability { probability, seed, window } => {
            let window = window.as_ref().map(|window| {
                let bounds =
                    [("start_occurrence", window.start()), ("end_occurrence", window.end())];
                Node::map(bounds.map(|(key, bound)| (key, Node::plain(bound))))
            });
            present([
                ("probability", Some(Node::plain(probability))),
                ("seed", seed.map(Node::plain)),
                ("window", window),
            ])
        }
    }
}

pub(super) fn expect(expect: &Expect) -> Node {
    let outcome = match expect.outcome {
        Outcome::FailsWith(reason) => ("fails_with", Node::string(reason.code())),
        outcome => ("outcome", Node::string(outcome.name())),
    };
    let mut node = Node::map([outcome]);
    if !expect.allowed.is_empty() {
        node.set(
            "allow",
            None,
            Node::list(expect.allowed.iter().map(|reason| Node::string(reason.code()))),
        );
    }
    if expect.pair_each_failure {
        node.set("pair_each_failure", None, Node::plain(true));
    }
    for check in &expect.checks {
        let key = check.key();
        let value = match check {
            Check::AtMostOnce(_) | Check::NeverCalls(_) if node.entry(key).is_some() => continue,
            Check::AtMostOnce(_) | Check::NeverCalls(_) => {
                let alike = expect.checks.iter().filter(|other| other.key() == key);
                let mut targets: Vec<_> = alike.filter_map(check_argument).collect();
                if targets.len() == 1 { targets.pop() } else { Some(Node::list(targets)) }
            }
            _ => check_argument(check),
        };
        value.into_iter().for_each(|value| node.set(key, None, value));
    }
    node
}

/// `None` for a closure, which no scenario can hold.
fn check_argument(check: &Check) -> Option<Node> {
    Some(match check {
        Check::MaxAttempts(count)
        | Check::MinAttempts(count)
        | Check::MaxInFlight(count)
        | Check::MaxTokens(count) => Node::plain(count),
        Check::ErrorContains(text) => Node::string(text),
        Check::FallsBackTo(watched) | Check::AtMostOnce(watched) | Check::NeverCalls(watched) => {
            target(watched)
        }
        Check::Backoff | Check::Jitter | Check::MatchesBaseline => Node::plain(true),
        Check::MaxRetryRate { count, per } => {
            Node::map([("count", Node::plain(count)), ("per", duration(*per))])
        }
        Check::CircuitBreaker { failures, cooldown } => {
            Node::map([("failures", Node::plain(failures)), ("cooldown", duration(*cooldown))])
        }
        Check::HangsUpWithin(limit) | Check::FinishesWithin(limit) => duration(*limit),
        Check::MaxCostUsd { limit, per_call } => {
            Node::map([("limit", Node::plain(limit)), ("per_call", Node::plain(per_call))])
        }
        Check::Custom(_) => return None,
    })
}
