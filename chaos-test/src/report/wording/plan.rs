use super::listed;
use crate::plan::{
    Argument, ArgumentValue, Brief, Direction, Fault, RetryHint, Rule, Schedule, ScheduleKind,
    StreamAt,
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
    let mut label = fault.name().to_owned();
    for Argument { key, value, required } in fault.arguments() {
        let value = value_label(value);
        label += &if required { format!(" {value}") } else { format!(" {key}={value}") };
    }
    label
}

pub(crate) fn value_label(value: ArgumentValue<'_>) -> String {
    match value {
        ArgumentValue::Duration(wait) if wait.subsec_nanos().is_multiple_of(1_000_000) => {
            Brief(wait).to_string()
        }
        ArgumentValue::Duration(wait) => format!("{wait:?}"),
        ArgumentValue::Count(count) => count.to_string(),
        ArgumentValue::Code(code) => code.to_string(),
        ArgumentValue::Flag(flag) => flag.to_string(),
        ArgumentValue::Text(text) => format!("{text:?}"),
        ArgumentValue::Body(body) => format!("({} bytes)", body.len()),
        ArgumentValue::Headers(headers) => {
            format!("[{}]", listed(headers.iter().map(|(name, _)| name)))
        }
        ArgumentValue::Stages(stages) => format!("[{}]", listed(stages.iter().map(fault_label))),
        ArgumentValue::At(StreamAt::AfterEvents(count)) => {
            format!("after {}", super::counted(count, "event", "events"))
        }
        ArgumentValue::At(StreamAt::ToolArguments) => "at tool_arguments".to_owned(),
        ArgumentValue::At(StreamAt::BeforeEnd) => "at before_end".to_owned(),
        ArgumentValue::Hint(RetryHint::Seconds) => "seconds".to_owned(),
        ArgumentValue::Hint(RetryHint::Date) => "date".to_owned(),
        ArgumentValue::Hint(RetryHint::Millis) => "millis".to_owned(),
        ArgumentValue::Poison(strategy) => strategy.name().to_owned(),
        ArgumentValue::Provider(provider) => provider.name().to_owned(),
        ArgumentValue::Direction(Direction::Upstream) => "upstream".to_owned(),
        ArgumentValue::Direction(Direction::Downstream) => "downstream".to_owned(),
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
        ScheduleKind::Probability { probability, window: None, .. } => {
            format!("with probability {probability}")
        }
        ScheduleKind::Probability { probability, window: Some(window), .. } => {
            format!(
                "with probability {probability} on {units} {} to {}",
                window.start(),
                window.end()
            )
        }
    }
}
