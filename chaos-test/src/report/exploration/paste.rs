//! A failing plan as source text, with no secret in it.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use crate::plan::{
    ArgumentValue, Check, Clock, Expect, Fault, FaultKind, Plan, Rule, Schedule, ScheduleKind,
    StreamAt, Target,
};

/// Gives a whole scenario with these rules and this expectation, to be saved in this folder.
pub(crate) type ScenarioWriter = dyn Fn(&[Rule], &Expect, u64, &Path) -> String + Send + Sync;

pub(crate) fn attribute(rules: &[Rule], expect: &Expect, plan: &Plan) -> String {
    let Public { rules, expect, withheld } = Public::of(rules, expect);
    let mut lines = vec!["// Keep your mock, upstream, dependency and same_call keys.".to_owned()];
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
    let usual = Plan::default();
    let settings = [
        ("clock", (plan.clock == Clock::Virtual).then(|| "Clock::Virtual".to_owned())),
        ("timeout", (plan.timeout != usual.timeout).then(|| duration(plan.timeout))),
        ("seed", (plan.seed != usual.seed).then(|| plan.seed.to_string())),
        (
            "max_requests",
            (plan.max_requests != usual.max_requests).then(|| plan.max_requests.to_string()),
        ),
        ("worker_threads", plan.worker_threads.map(|count| count.to_string())),
    ];
    lines.extend(
        settings.into_iter().filter_map(|(key, value)| Some(format!("{key} = {},", value?))),
    );
    format!("#[chaos_test(\n    {}\n)]", lines.join("\n    "))
}

/// The end of the scenario only, since the rest holds its environment and its mocks' bodies.
pub(crate) fn scenario_keys(
    rules: &[Rule],
    expect: &Expect,
    seed: u64,
    write: &ScenarioWriter,
) -> String {
    let Public { rules, expect, withheld } = Public::of(rules, expect);
    let mut text = "# In place of `explore` and `expect`:".to_owned();
    withheld.iter().for_each(|part| _ = write!(text, "\n# Add {part}."));
    let whole = write(&rules, &expect, seed, Path::new("."));
    let start = whole.rfind(if rules.len() == 1 { "\nfault:" } else { "\nfaults:" });
    text + whole[start.unwrap_or(whole.len())..].trim_end()
}

/// What may be printed of a plan, and words for what may not or cannot.
struct Public {
    rules: Vec<Rule>,
    expect: Expect,
    withheld: Vec<String>,
}

impl Public {
    fn of(rules: &[Rule], expect: &Expect) -> Self {
        let (mut rules, mut expect, mut withheld) = (rules.to_vec(), expect.clone(), Vec::new());
        rules.iter_mut().for_each(|rule| strip(&mut rule.fault, &mut withheld));
        expect.checks.retain(|check| {
            let has_values =
                |target: &Target| !target.headers.is_empty() || !target.json.is_empty();
            withheld.push(match (check, check.target()) {
                (Check::Custom(custom), _) => format!("your check {:?} to `expect`", custom.name),
                (_, Some(target)) if has_values(target) => {
                    format!("your {} of {:?} to `expect`", check.key(), target.to_string())
                }
                _ => return true,
            });
            false
        });
        Self { rules, expect, withheld }
    }
}

fn strip(fault: &mut Fault, withheld: &mut Vec<String>) {
    match &mut fault.kind {
        FaultKind::Error { status, body, headers, .. } => {
            withheld.extend(body.take().map(|_| format!("your `body` to the {status}")));
            withheld.extend(headers.first().map(|_| format!("your `headers` to the {status}")));
            headers.clear();
        }
        FaultKind::Cascade { stages, .. } => {
            stages.iter_mut().for_each(|stage| strip(stage, withheld));
        }
        _ => {}
    }
}

fn fault(fault: &Fault) -> String {
    let (required, options): (Vec<_>, Vec<_>) =
        fault.arguments().into_iter().partition(|argument| argument.required);
    let required: Vec<_> = required.iter().map(|argument| value(argument.value)).collect();
    let mut text = format!("Fault::{}({})", fault.name(), required.join(", "));
    options.iter().for_each(|option| _ = write!(text, ".{}({})", option.key, value(option.value)));
    text
}

fn value(value: ArgumentValue<'_>) -> String {
    match value {
        ArgumentValue::Duration(wait) => duration(wait),
        ArgumentValue::Count(count) | ArgumentValue::At(StreamAt::AfterEvents(count)) => {
            count.to_string()
        }
        ArgumentValue::Code(code) => code.to_string(),
        ArgumentValue::Flag(flag) => flag.to_string(),
        ArgumentValue::Text(text) => format!("{text:?}"),
        ArgumentValue::Body(_) | ArgumentValue::Headers(_) => "..".to_owned(),
        ArgumentValue::Stages(stages) => {
            format!("[{}]", stages.iter().map(fault).collect::<Vec<_>>().join(", "))
        }
        ArgumentValue::At(point) => format!("StreamAt::{point:?}"),
        ArgumentValue::Hint(hint) => format!("RetryHint::{hint:?}"),
        ArgumentValue::Poison(strategy) => format!("Poison::{strategy:?}"),
        ArgumentValue::Provider(provider) => format!("Provider::{provider:?}"),
        ArgumentValue::Direction(direction) => format!("Direction::{direction:?}"),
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
        other => unreachable!("exploration plans no {other:?}"),
    }
}

fn expectation(expect: &Expect) -> String {
    let mut text = format!("Expect::{}()", expect.outcome.name());
    expect.allowed.iter().for_each(|reason| _ = write!(text, ".allow(Reason::{reason:?})"));
    text += if expect.pair_each_failure { ".pair_each_failure()" } else { "" };
    for check in &expect.checks {
        _ = write!(text, ".{}({})", check.key(), check_arguments(check));
    }
    text
}

fn check_arguments(check: &Check) -> String {
    match check {
        Check::MaxAttempts(count)
        | Check::MinAttempts(count)
        | Check::MaxInFlight(count)
        | Check::MaxTokens(count) => count.to_string(),
        Check::ErrorContains(text) => format!("{text:?}"),
        Check::FallsBackTo(watched) | Check::AtMostOnce(watched) | Check::NeverCalls(watched) => {
            target(watched)
        }
        Check::MaxRetryRate { count, per: span }
        | Check::CircuitBreaker { failures: count, cooldown: span } => {
            format!("{count}, {}", duration(*span))
        }
        Check::HangsUpWithin(limit) | Check::FinishesWithin(limit) => duration(*limit),
        Check::MaxCostUsd { limit, per_call } => format!("{limit:?}, {per_call:?}"),
        Check::Backoff | Check::Jitter | Check::MatchesBaseline | Check::Custom(_) => String::new(),
    }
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
