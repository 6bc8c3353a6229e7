use super::rule::reachable_target;
use super::valid;
use crate::plan::{Expect, Outcome, Plan, Reason};
use crate::scenario::invalid::Problem;
use crate::scenario::keys::OUTCOMES;
use crate::scenario::tree::Node;

pub(super) fn expect(node: &Node, plan: &Plan) -> Result<Expect, Problem> {
    let named = node.optional("outcome", |node| node.choice(OUTCOMES.map(|it| (it.name(), it))))?;
    let control = node.optional("fails_with", reason)?.map(Outcome::FailsWith);
    let mut expect = Expect::of(named.or(control).unwrap_or_default());
    for entry in node.entries() {
        expect = with_check(expect, &entry.key, &entry.value, plan)?;
    }
    valid(expect.validate(), node)?;
    Ok(expect)
}

fn with_check(expect: Expect, key: &str, value: &Node, plan: &Plan) -> Result<Expect, Problem> {
    let targets = || -> Result<Vec<_>, _> {
        value.one_or_many().iter().map(|node| reachable_target(node, plan)).collect()
    };
    let count = |key| value.required(key, Node::count);
    let wait = |key| value.required(key, Node::duration);
    let dollars = |key| value.required(key, Node::number);
    Ok(match key {
        "allow" => value
            .items()
            .iter()
            .try_fold(expect, |expect, node| reason(node).map(|it| expect.allow(it)))?,
        "pair_each_failure" if value.flag()? => expect.pair_each_failure(),
        "max_attempts" => expect.max_attempts(value.count()?),
        "min_attempts" => expect.min_attempts(value.count()?),
        "error_contains" => expect.error_contains(value.text()?),
        "falls_back_to" => expect.falls_back_to(reachable_target(value, plan)?),
        "backoff" if value.flag()? => expect.backoff(),
        "jitter" if value.flag()? => expect.jitter(),
        "max_retry_rate" => expect.max_retry_rate(count("count")?, wait("per")?),
        "max_in_flight" => expect.max_in_flight(value.count()?),
        "circuit_breaker" => expect.circuit_breaker(count("failures")?, wait("cooldown")?),
        "hangs_up_within" => expect.hangs_up_within(value.duration()?),
        "finishes_within" => expect.finishes_within(value.duration()?),
        "at_most_once" => targets()?.into_iter().fold(expect, Expect::at_most_once),
        "never_calls" => targets()?.into_iter().fold(expect, Expect::never_calls),
        "max_tokens" => expect.max_tokens(value.count()?),
        "max_cost_usd" => expect.max_cost_usd(dollars("limit")?, dollars("per_call")?),
        "matches_baseline" if value.flag()? => expect.matches_baseline(),
        _ => expect,
    })
}

fn reason(node: &Node) -> Result<Reason, Problem> {
    node.choice(Reason::ALL.iter().map(|reason| (reason.code(), *reason)))
}
