//! Reads faults, checks and settings by their declarations in `plan`.

use std::slice;

use super::target::reachable_target;
use super::{duration_or_seconds, text_pairs, valid};
use crate::plan::{
    Argument, CHECKS, Expect, FAULTS, Fault, Form, Outcome, Parameter, Plan, Reason, StreamAt,
    Unit, Value, millis,
};
use crate::scenario::keys::GRPC_CODES;
use crate::scenario::problem::Problem;
use crate::scenario::tree::Node;

pub(super) fn fault(node: &Node, plan: &Plan) -> Result<Fault, Problem> {
    let declared =
        node.required("type", |name| name.choice(FAULTS.iter().map(|it| (it.name, it))))?;
    let fault = (declared.build)(&arguments(node, declared.parameters, plan)?);
    valid(fault.validate(), node)?;
    Ok(fault)
}

pub(super) fn faults(node: &Node, plan: &Plan) -> Result<Vec<Fault>, Problem> {
    node.items().iter().map(|node| fault(node, plan)).collect()
}

pub(super) fn settings(root: &Node, plan: &mut Plan) -> Result<(), Problem> {
    let so_far = plan.clone();
    for slot in plan.settings() {
        if let Some(value) = lookup(root, slot.parameter, true, &so_far)? {
            slot.field.set(value);
        }
    }
    Ok(())
}

pub(super) fn reason(node: &Node) -> Result<Reason, Problem> {
    node.choice(Reason::ALL.iter().map(|it| (it.code(), *it)))
}

pub(super) fn expect(node: &Node, plan: &Plan) -> Result<Expect, Problem> {
    let outcomes = Outcome::PLAIN.map(|outcome| (outcome.name(), outcome));
    let named = node.optional("outcome", |node| node.choice(outcomes))?;
    let control = node.optional("fails_with", reason)?.map(Outcome::FailsWith);
    let mut expect = Expect::of(named.or(control).unwrap_or_default());
    expect.allowed = node.each("allow", reason)?;
    expect.pair_each_failure = node.optional("pair_each_failure", Node::flag)?.unwrap_or(false);
    for entry in node.entries() {
        let Some(check) = CHECKS.iter().find(|check| check.name == &*entry.key) else { continue };
        let repeats = check.parameters.iter().any(|parameter| parameter.form == Form::Targets);
        for node in if repeats { entry.value.one_or_many() } else { slice::from_ref(&entry.value) }
        {
            let arguments = match *check.parameters {
                [] if !node.flag()? => continue,
                [parameter] => vec![Argument { parameter, value: value(node, parameter, plan)? }],
                _ => arguments(node, check.parameters, plan)?,
            };
            expect = (check.build)(expect, &arguments);
        }
    }
    valid(expect.validate(), node)?;
    Ok(expect)
}

fn arguments(map: &Node, parameters: &[Parameter], plan: &Plan) -> Result<Vec<Argument>, Problem> {
    let mut given = Vec::new();
    for &parameter in parameters {
        let value = lookup(map, parameter, parameter.required, plan)?;
        given.extend(value.map(|value| Argument { parameter, value }));
    }
    Ok(given)
}

/// The parameter's value in a map, under any of its keys. With `names_key`, the error for too many
/// seconds says which key has them.
fn lookup(
    map: &Node,
    parameter: Parameter,
    names_key: bool,
    plan: &Plan,
) -> Result<Option<Value>, Problem> {
    let key = parameter.key;
    let after_events = map.entry("after_events").filter(|_| parameter.form == Form::StreamAt);
    if let Some(entry) = map.entry(key).or(after_events) {
        return value(&entry.value, parameter, plan).map(Some);
    }
    let wait = match parameter.form.unit() {
        Some(Unit::Millis) => map.optional(&format!("{key}_ms"), Node::count)?.map(millis),
        Some(Unit::Seconds) if names_key => duration_or_seconds(map, key)?,
        Some(Unit::Seconds) => map.optional(&format!("{key}_seconds"), Node::seconds)?,
        None => None,
    };
    Ok(wait.map(Value::Duration))
}

fn value(node: &Node, parameter: Parameter, plan: &Plan) -> Result<Value, Problem> {
    Ok(match parameter.form {
        Form::Duration(_) | Form::PositiveDuration(_) => Value::Duration(node.duration()?),
        Form::Integer(..) | Form::Size(..) => Value::Integer(node.integer()?),
        Form::GrpcCode => Value::Integer(
            node.integer().or_else(|_| node.choice(GRPC_CODES.into_iter().zip(1..)))?,
        ),
        Form::Number => Value::Number(node.number()?),
        Form::Flag => Value::Flag(node.flag()?),
        Form::Text | Form::SecretText | Form::JsonPointer => Value::Text(node.owned_text()?),
        Form::Texts => {
            Value::Texts(node.items().iter().map(Node::owned_text).collect::<Result<_, _>>()?)
        }
        Form::ExitCodes => {
            Value::ExitCodes(node.items().iter().map(Node::integer).collect::<Result<_, _>>()?)
        }
        Form::Body => Value::Text(node.text_or_json()),
        Form::Headers => Value::Headers(text_pairs(node.entries())?),
        Form::Choice(names, paths) => node.choice(
            names.iter().zip(paths).map(|(name, path)| (*name, Value::Choice { name, path })),
        )?,
        Form::StreamAt => Value::StreamAt(match node.count() {
            Ok(events) => StreamAt::AfterEvents(events),
            Err(_) => node.choice(StreamAt::NAMES.into_iter().zip(StreamAt::POINTS))?,
        }),
        Form::Faults => Value::Faults(faults(node, plan)?.iter().map(Fault::invocation).collect()),
        Form::Target | Form::Targets => Value::Target(reachable_target(node, plan)?),
    })
}
