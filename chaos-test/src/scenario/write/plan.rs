//! Plan data as the tree that reads back to it.

use std::time::Duration;

use serde_json::Value as Json;

use crate::plan::{
    self, Argument, Check, Expect, FaultPattern, Form, Invocation, Known, Outcome, Rule, Schedule,
    ScheduleKind, StreamAt, Target,
};
use crate::scenario::keys::GRPC_CODES;
use crate::scenario::tree::{Node, Value};
use crate::scenario::{duration, read};

pub(super) fn rule(rule: &Rule) -> Node {
    let mut node = fault(&rule.fault.invocation());
    if rule.target != Target::any() {
        node.set("target", None, target(&rule.target));
    }
    node.set("schedule", None, schedule(&rule.schedule));
    node
}

pub(super) fn known(known: &Known) -> Node {
    let pattern = |pattern: &FaultPattern| match pattern {
        FaultPattern::Exactly(one) => fault(&one.invocation()),
        FaultPattern::OfType(name) => Node::string(name),
    };
    present([
        ("finding", Some(Node::string(known.reason.code()))),
        ("target", Some(target(&known.target))),
        ("faults", known.faults.as_ref().map(|faults| Node::list(faults.iter().map(pattern)))),
        ("why", Some(Node::string(&known.why))),
    ])
}

fn fault(fault: &Invocation) -> Node {
    let name = ("type", Node::string(fault.name));
    Node::map([name].into_iter().chain(fault.arguments.iter().map(argument)))
}

fn argument(Argument { parameter, value }: &Argument) -> (&'static str, Node) {
    use plan::Value;
    let node = match value {
        Value::StreamAt(StreamAt::AfterEvents(count)) => {
            return ("after_events", Node::plain(count));
        }
        Value::StreamAt(point) => Node::string(point.name()),
        Value::Duration(wait) => duration(*wait),
        Value::Integer(code @ 1..=16) if parameter.form == Form::GrpcCode => {
            Node::string(GRPC_CODES[*code as usize - 1])
        }
        Value::Integer(number) => Node::plain(number),
        Value::Number(number) => Node::plain(number),
        Value::Flag(flag) => Node::plain(flag),
        Value::Text(text) => Node::string(text),
        Value::Texts(texts) => Node::list(texts.iter().map(Node::string)),
        Value::ExitCodes(codes) => Node::list(codes.iter().map(Node::plain)),
        Value::Headers(pairs) => text_pairs(pairs),
        Value::Choice { name, .. } => Node::string(name),
        Value::Faults(faults) => Node::list(faults.iter().map(fault)),
        Value::Target(watched) => target(watched),
    };
    (parameter.key, node)
}

fn duration(wait: Duration) -> Node {
    Node::plain(duration::exact(wait))
}

fn text_pairs(pairs: &[(String, String)]) -> Node {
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
        ("query", (!target.query.is_empty()).then(|| text_pairs(&target.query))),
        ("headers", (!target.headers.is_empty()).then(|| text_pairs(&target.headers))),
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
        let codes = expect.allowed.iter().map(|reason| Node::string(reason.code()));
        node.set("allow", None, Node::list(codes));
    }
    if expect.pair_each_failure {
        node.set("pair_each_failure", None, Node::plain(true));
    }
    for Invocation { name, arguments } in expect.checks.iter().filter_map(Check::invocation) {
        let value = match (arguments.as_slice(), node.get(name)) {
            ([], _) => Node::plain(true),
            ([only], Some(earlier)) if only.parameter.form == Form::Targets => {
                Node::list(earlier.one_or_many().iter().cloned().chain([argument(only).1]))
            }
            ([only], _) => argument(only).1,
            (several, _) => Node::map(several.iter().map(argument)),
        };
        node.set(name, None, value);
    }
    node
}
