//! Rules, faults and schedules in words.

use super::{
    Argument, Brief, Fault, Form, Invocation, Rule, Schedule, ScheduleKind, StreamAt, Value,
};

/// `GET /customer/* -> http_rate_limit 30s, on match 1`
pub(crate) fn rule_label(rule: &Rule) -> String {
    let (target, unit) = match (rule.fault.acts_on_connections(), &rule.target.dependency) {
        (true, Some(name)) => (format!("connections to {name}"), "connection"),
        (true, None) => ("any connection".to_owned(), "connection"),
        (false, _) => (rule.target.to_string(), "match"),
    };
    format!("{target} -> {}, {}", fault_label(&rule.fault), schedule_label(&rule.schedule, unit))
}

/// `http_error 503 retry_after=5s`
pub(crate) fn fault_label(fault: &Fault) -> String {
    invocation_label(&fault.invocation())
}

pub(crate) fn invocation_label(invocation: &Invocation) -> String {
    let mut label = invocation.name.to_owned();
    for argument in &invocation.arguments {
        let (key, value) = (argument.parameter.key, value_label(argument));
        let key = if argument.parameter.required { String::new() } else { format!("{key}=") };
        label += &format!(" {key}{value}");
    }
    label
}

pub(crate) fn value_label(argument: &Argument) -> String {
    match &argument.value {
        Value::Duration(wait) if wait.subsec_nanos().is_multiple_of(1_000_000) => {
            Brief(*wait).to_string()
        }
        Value::Duration(wait) => format!("{wait:?}"),
        Value::Integer(number) => number.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Flag(flag) => flag.to_string(),
        Value::Text(body) if argument.parameter.form == Form::Body => {
            format!("({} bytes)", body.len())
        }
        Value::Text(text) => format!("{text:?}"),
        Value::Texts(texts) => format!("{texts:?}"),
        Value::ExitCodes(codes) => format!("{codes:?}"),
        Value::Headers(headers) => format!("[{}]", listed(headers.iter().map(|(name, _)| name))),
        Value::Choice { name, .. } => (*name).to_owned(),
        Value::StreamAt(StreamAt::AfterEvents(count)) => {
            format!("after {}", counted(*count, "event", "events"))
        }
        Value::StreamAt(point) => format!("at {}", point.name()),
        Value::Faults(faults) => format!("[{}]", listed(faults.iter().map(invocation_label))),
        Value::Target(target) => target.to_string(),
    }
}

/// `on match 1`. `unit` is what the schedule counts: a match or a connection.
pub(crate) fn schedule_label(schedule: &Schedule, unit: &str) -> String {
    let units = if unit == "match" { "matches".to_owned() } else { format!("{unit}s") };
    match &schedule.kind {
        ScheduleKind::Occurrences(list) if list.len() == 1 => format!("on {unit} {}", list[0]),
        ScheduleKind::Occurrences(list) => format!("on {units} {}", listed(list)),
        ScheduleKind::Range { from: 1, to: None } | ScheduleKind::Every(1) => {
            format!("on every {unit}")
        }
        ScheduleKind::Range { from, to: None } => format!("from {unit} {from} on"),
        ScheduleKind::Range { from, to: Some(to) } => format!("on {units} {from} to {to}"),
        ScheduleKind::Every(n) => format!("on one {unit} in {n}"),
        ScheduleKind::FirstAttempts(1) => "on the first attempt of each call".to_owned(),
        ScheduleKind::FirstAttempts(count) => format!("on the first {count} attempts of each call"),
        ScheduleKind::During(span) => format!("from {} to {}", Brief(span.start), Brief(span.end)),
        ScheduleKind::Probability { probability, window, .. } => {
            let window =
                window.as_ref().map(|it| format!(" on {units} {} to {}", it.start(), it.end()));
            format!("with probability {probability}{}", window.unwrap_or_default())
        }
    }
}

/// `1 match`, `2 matches`.
pub(crate) fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `1, 2, 5`, cut short when it is long.
pub(crate) fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
