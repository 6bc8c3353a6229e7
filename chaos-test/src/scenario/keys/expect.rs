use super::rules::TARGET;
use super::{COUNT, POSITIVE};
use crate::plan::{Outcome, Reason};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Flag, Items, List, Name, Number, Object,
};
use crate::scenario::shape::key;

pub(in crate::scenario) const OUTCOMES: [Outcome; 6] = [
    Outcome::Survives,
    Outcome::Recovers,
    Outcome::Tolerates,
    Outcome::GivesUp,
    Outcome::CarriesOn,
    Outcome::EndsSafely,
];

pub(super) const EXPECT: Shape = Object(&[
    key("outcome", OUTCOME, "How the run ends. `survives` by default.").group("outcome"),
    key("fails_with", Choice(findings), "A negative control: the run gets this finding.")
        .group("outcome"),
    key("allow", List(&ON_BY_DEFAULT), "Turns off checks that are on by default."),
    key("pair_each_failure", Flag, "Asks for one success for each failure."),
    key("max_attempts", POSITIVE, "No call takes more attempts."),
    key("min_attempts", POSITIVE, "No call is given up after fewer attempts."),
    key("error_contains", Name, "The workload's error, or a command's stderr, holds this text."),
    key("falls_back_to", TARGET, "A matching request succeeds after the failure."),
    key("backoff", Flag, "The waits between attempts are neither immediate nor constant."),
    key("jitter", Flag, "Calls that failed together do not retry in step."),
    key("max_retry_rate", RETRY_RATE, "No window holds more retries, over all calls."),
    key("max_in_flight", POSITIVE, "No more requests are open at once."),
    key("circuit_breaker", BREAKER, "Failures in a row stop the requests for a while."),
    key("hangs_up_within", Duration, "The client gives up on a held request within this time."),
    key("finishes_within", Duration, "The workload ends within this time on the test's clock."),
    key("at_most_once", TARGETS, "The upstream accepts no matching call twice."),
    key("never_calls", TARGETS, "No matching request is sent."),
    key("max_tokens", POSITIVE, "Model requests use at most this many tokens."),
    key("max_cost_usd", COST, "Model requests cost at most this much."),
    key("matches_baseline", Flag, "The output is the same as with no faults."),
]);

const OUTCOME: Shape = Choice(|| OUTCOMES.map(Outcome::name).to_vec());
const ON_BY_DEFAULT: Shape = Choice(|| Reason::ON_BY_DEFAULT.map(Reason::code).to_vec());
const TARGETS: Shape = Either(&[TARGET, Items(&TARGET)], "a target, or a list of targets");

fn findings() -> Vec<&'static str> {
    Reason::ALL.iter().filter(|reason| reason.is_finding()).map(|reason| reason.code()).collect()
}

const RETRY_RATE: Shape = Object(&[
    key("count", COUNT, "The most retries in one window.").required(),
    key("per", Duration, "The window's length.").required(),
]);

const BREAKER: Shape = Object(&[
    key("failures", POSITIVE, "How many failures in a row open it.").required(),
    key("cooldown", Duration, "How long it stays open.").required(),
]);

const COST: Shape = Object(&[
    key("limit", Number, "The budget, in dollars.").required(),
    key("per_call", Number, "The cost of one model request, in dollars.").required(),
]);
