//! A failing plan as source text, with no secret in it.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use crate::plan::{
    Argument, Check, Expect, Fault, FaultPattern, Form, Invocation, Known, Plan, Rule, Schedule,
    ScheduleKind, StreamAt, Target, Value,
};

/// Writes YAML, for an exploration that came from a scenario.
pub(crate) trait ScenarioWriter: Send + Sync {
    /// A whole scenario with these rules and this expectation, to be saved in this folder.
    fn scenario(&self, rules: &[Rule], expect: &Expect, seed: u64, folder: &Path) -> String;

    /// The items of a `known` list.
    fn known_entries(&self, entries: &[Known]) -> String;
}

pub(crate) fn attribute(rules: &[Rule], expect: &Expect, plan: &Plan) -> String {
    let (rules, expect, withheld) = without_secrets(rules, expect);
    let mut lines = vec!["// Keep your mock, upstream, dependency and same_call keys.".to_owned()];
    lines.extend(plan.recording.as_ref().map(|_| "// Keep your recording key.".to_owned()));
    lines.extend(plan.service.as_ref().map(|_| "// Keep your service key.".to_owned()));
    lines.extend((!plan.redact.0.is_empty()).then(|| "// Keep your redact key.".to_owned()));
    lines.extend(withheld.iter().map(|part| format!("// Add {part}.")));
    match rules.as_slice() {
        [rule] => {
            lines.push(format!("fault = {},", fault(&rule.fault)));
            if rule.target != Target::any() {
                lines.push(format!("target = {},", target(&rule.target)));
            }
            lines.push(format!("schedule = {},", schedule(&rule.schedule)));
        }
        _ => lines.extend(rules.iter().map(|rule| {
            let (fault, target) = (fault(&rule.fault), target(&rule.target));
            let schedule = schedule(&rule.schedule);
            format!("rule = Rule::new({fault}).target({target}).schedule({schedule}),")
        })),
    }
    lines.push(format!("expect = {},", expectation(&expect)));
    for setting in plan.changed_settings() {
        lines.push(format!("{} = {},", setting.parameter.key, value(&setting)));
    }
    format!("#[chaos_test(\n    {}\n)]", lines.join("\n    "))
}

/// The end of the scenario only, since the rest holds its environment and its mocks' bodies.
pub(crate) fn scenario_keys(
    rules: &[Rule],
    expect: &Expect,
    seed: u64,
    writer: &dyn ScenarioWriter,
) -> String {
    let (rules, expect, withheld) = without_secrets(rules, expect);
    let mut text = "# In place of `explore` and `expect`:".to_owned();
    text.extend(withheld.iter().map(|part| format!("\n# Add {part}.")));
    let whole = writer.scenario(&rules, &expect, seed, Path::new("."));
    let start = whole.rfind(if rules.len() == 1 { "\nfault:" } else { "\nfaults:" });
    text + whole[start.unwrap_or(whole.len())..].trim_end()
}

/// The entries that accept a failure: as YAML if there is a writer, and else as Rust.
pub(crate) fn known(mut entries: Vec<Known>, writer: Option<&dyn ScenarioWriter>) -> String {
    let mut withheld = Vec::new();
    for pattern in entries.iter_mut().flat_map(|entry| entry.faults.iter_mut().flatten()) {
        if let FaultPattern::Exactly(fault) = pattern {
            *fault = stripped(fault, &mut withheld);
        }
    }
    withheld.dedup();
    let (comment, place, text) = match writer {
        Some(writer) => ("#", "`known`, under `explore`", writer.known_entries(&entries)),
        None => ("//", "the `Explore`", entries.iter().map(known_under).collect()),
    };
    let mut lines = format!("{comment} Or, to accept it for now, add this to {place}:\n");
    lines.extend(withheld.iter().map(|part| format!("{comment} Add {part}.\n")));
    lines + text.trim_end()
}

fn known_under(known: &Known) -> String {
    let faults = known.faults.iter().flatten().filter_map(|pattern| match pattern {
        FaultPattern::Exactly(one) => Some(fault(one)),
        FaultPattern::OfType(_) => None,
    });
    let arguments = [
        format!("Reason::{:?}", known.reason),
        target(&known.target),
        format!("[{}]", faults.collect::<Vec<_>>().join(", ")),
        format!("{:?}", known.why),
    ];
    format!(".known_under(\n    {},\n)\n", arguments.join(",\n    "))
}

/// The rules and checks that are safe to print, and a description of each part that was removed.
fn without_secrets(rules: &[Rule], expect: &Expect) -> (Vec<Rule>, Expect, Vec<String>) {
    let (mut rules, mut expect, mut withheld) = (rules.to_vec(), expect.clone(), Vec::new());
    for rule in &mut rules {
        rule.fault = stripped(&rule.fault, &mut withheld);
    }
    expect.checks.retain(|check| {
        withheld.push(match (check, check.target()) {
            (Check::Custom(custom), _) => format!("your check {:?} to `expect`", custom.name),
            (_, Some(target)) if target.has_values() => {
                format!("your {} of {:?} to `expect`", check.key(), target.to_string())
            }
            _ => return true,
        });
        false
    });
    (rules, expect, withheld)
}

fn stripped(fault: &Fault, withheld: &mut Vec<String>) -> Fault {
    let mut fault = fault.invocation();
    strip(&mut fault, withheld);
    Fault::build(fault.name, &fault.arguments)
}

/// Removes each body and set of headers, which may hold secrets.
fn strip(fault: &mut Invocation, withheld: &mut Vec<String>) {
    let status = fault.arguments.iter().find(|argument| argument.parameter.key == "status_code");
    let owner = status.map_or(fault.name.to_owned(), value);
    fault.arguments.retain_mut(|Argument { parameter, value }| {
        if let Value::Faults(stages) = value {
            for stage in stages {
                strip(stage, withheld);
            }
        }
        let is_private = matches!(parameter.form, Form::Body | Form::Headers);
        withheld.extend(is_private.then(|| format!("your `{}` to the {owner}", parameter.key)));
        !is_private
    });
}

fn fault(fault: &Fault) -> String {
    format!("Fault::{}", call(&fault.invocation()))
}

/// `name(required, ..).option(value)`
fn call(invocation: &Invocation) -> String {
    let arguments = || invocation.arguments.iter();
    let required: Vec<_> = arguments().filter(|it| it.parameter.required).map(value).collect();
    let options = arguments().filter(|it| !it.parameter.required);
    let given = |it: &Argument| if it.parameter.is_switch { String::new() } else { value(it) };
    let options = options.map(|option| format!(".{}({})", option.parameter.key, given(option)));
    format!("{}({}){}", invocation.name, required.join(", "), String::from_iter(options))
}

fn value(argument: &Argument) -> String {
    match &argument.value {
        Value::Duration(wait) => duration(*wait),
        Value::Integer(number) => number.to_string(),
        Value::Number(number) => format!("{number:?}"),
        Value::Flag(flag) => flag.to_string(),
        Value::Text(text) if argument.parameter.form != Form::Body => format!("{text:?}"),
        Value::Text(_) | Value::Headers(_) => "..".to_owned(),
        Value::Texts(texts) => format!("{texts:?}"),
        Value::ExitCodes(codes) => format!("{codes:?}"),
        Value::Choice { path, .. } => (*path).to_owned(),
        Value::StreamAt(StreamAt::AfterEvents(count)) => count.to_string(),
        Value::StreamAt(point) => format!("StreamAt::{point:?}"),
        Value::Faults(faults) => {
            let faults = faults.iter().map(|fault| format!("Fault::{}", call(fault)));
            format!("[{}]", faults.collect::<Vec<_>>().join(", "))
        }
        Value::Target(watched) => target(watched),
    }
}

fn duration(wait: Duration) -> String {
    match wait.subsec_nanos() {
        0 => format!("secs({})", wait.as_secs()),
        nanos if nanos.is_multiple_of(1_000_000) => format!("millis({})", wait.as_millis()),
        _ => format!("std::time::Duration::from_nanos({})", wait.as_nanos()),
    }
}

fn target(target: &Target) -> String {
    let method = target.method.as_ref().map(|method| format!("{method} ")).unwrap_or_default();
    let pattern = target.path.as_ref().map(|path| format!("{:?}", method + path));
    let conditions = [
        ("dependency", &target.dependency),
        ("tool", &target.tool),
        ("fingerprint", &target.fingerprint),
    ];
    let conditions: String = (conditions.into_iter())
        .filter_map(|(key, value)| Some(format!(".{key}({:?})", value.as_ref()?)))
        .collect();
    match (&target.call, pattern) {
        (Some(name), _) => format!("Target::call({name:?})"),
        (None, Some(pattern)) if conditions.is_empty() => pattern,
        (None, Some(pattern)) => format!("Target::new({pattern}){conditions}"),
        (None, None) => format!("Target::any(){conditions}"),
    }
}

fn schedule(schedule: &Schedule) -> String {
    match &schedule.kind {
        ScheduleKind::Range { from, to: Some(to) } => format!("{from}..={to}"),
        ScheduleKind::Range { from, to: None } => format!("{from}.."),
        ScheduleKind::Occurrences(list) if list.len() == 1 => list[0].to_string(),
        ScheduleKind::During(span) => {
            format!("Schedule::during({}..{})", duration(span.start), duration(span.end))
        }
        other => unreachable!("exploration plans no {other:?}"),
    }
}

fn expectation(expect: &Expect) -> String {
    let mut text = format!("Expect::{}()", expect.outcome.name());
    text.extend(expect.allowed.iter().map(|reason| format!(".allow(Reason::{reason:?})")));
    text += if expect.pair_each_failure { ".pair_each_failure()" } else { "" };
    for check in expect.checks.iter().filter_map(Check::invocation) {
        _ = write!(text, ".{}", call(&check));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Direction, Poison, Provider, Reason, RetryHint, millis, secs};

    /// Each expression compiles, and prints as itself.
    macro_rules! prints_itself {
        ($print:expr, $($source:expr),+ $(,)?) => {$(
            let bare = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(bare(&$print($source)), bare(stringify!($source)));
        )+};
    }

    #[test]
    fn a_fault_prints_as_the_rust_that_made_it() {
        prints_itself!(
            |made| fault(&made),
            Fault::http_latency(millis(1500)).jitter(std::time::Duration::from_nanos(7)),
            Fault::http_error(503).retry_after(secs(5)).provider(Provider::OpenAiResponses),
            Fault::http_rate_limit(secs(3)).hint(RetryHint::Date).retryable(false),
            Fault::http_error_page(502).size(900),
            Fault::cascade([Fault::rate_limit_storm(2), Fault::http_hang()]).delay_between(secs(1)),
            Fault::stream_end_early(StreamAt::ToolArguments).mid_event(true),
            Fault::stream_drip(2).interval(secs(9)),
            Fault::stream_slow(secs(2), millis(5)),
            Fault::poisoned_response(Poison::PolicyBypass).payload("a\"b\n").pointer("/x"),
            Fault::llm_auth_error().invalid_key().provider(Provider::Gemini),
            Fault::mcp_rpc_error(-32603),
            Fault::grpc_status(14),
            Fault::tcp_slicer(8).size_variation(2).delay(millis(1)).stream(Direction::Upstream),
            Fault::tcp_reset().timeout(secs(1)),
        );
    }

    #[test]
    fn an_expectation_prints_as_the_rust_that_made_it() {
        prints_itself!(
            |made| expectation(&made),
            Expect::carries_on().allow(Reason::NoTimeout).pair_each_failure().backoff().jitter(),
            Expect::ends_safely().max_attempts(4).min_attempts(2).error_contains("a\\b"),
            Expect::ends_safely().max_retry_rate(3, secs(1)).circuit_breaker(5, secs(30)),
            Expect::ends_safely().max_in_flight(2).max_tokens(9).max_cost_usd(1.0, 0.25),
            Expect::ends_safely().hangs_up_within(secs(5)).finishes_within(millis(20)),
            Expect::ends_safely().at_most_once("/pay").never_calls(Target::any().tool("wipe")),
            Expect::ends_safely().falls_back_to(Target::call("cache")).matches_baseline(),
            Expect::ends_safely()
                .never_calls(Target::new("PUT /*").dependency("a").fingerprint("abcd")),
        );
    }
}
