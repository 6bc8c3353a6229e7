//! The checks on requests to a model.

use super::*;
use crate::plan::Orphan;

const CHAT: &str = "api: POST /chat";
const NO_MODEL: &str = "no request went to a known model API";

fn over_budget(message: impl Into<String>) -> Problem {
    says(Reason::BudgetExceeded, message, "over budget from here")
}

fn chat() -> Request {
    request("/chat").for_a_model()
}

fn sending(requests: impl IntoIterator<Item = Request>) -> Script {
    let mut script = Script::new();
    requests.into_iter().for_each(|request| _ = script.send(request, 200));
    script
}

#[test]
fn an_error_page_may_not_come_back_in_a_later_request() {
    let mut script = Script::new();
    script.send("/a", Fault::http_error_page(502)).send("/a", 200).passes(Expect::recovers());
    script.send(chat().leaking_an_error_page(), 200);
    let message = format!("an injected error page came back in {CHAT}");
    let leaked = says(Reason::ErrorPageLeaked, message, "holds the page of #1");
    script.fails(Expect::recovers(), leaked, [1, 3]);
    script.passes(Expect::recovers().allow(Reason::ErrorPageLeaked));
}

#[test]
fn a_marker_that_was_sent_before_any_page_is_no_leak() {
    let marked = chat().leaking_an_error_page();
    recovering(1).send(&marked, 200).passes(Expect::recovers());
    let mut script = sending([marked.clone()]);
    script.send(marked, Fault::http_error_page(502)).passes(Expect::carries_on());
}

#[test]
fn a_history_may_hold_no_orphan() {
    for (orphan, words) in [
        (Orphan::CallWithoutResult, "a tool call with no result"),
        (Orphan::ResultWithoutCall, "a tool result with no call"),
    ] {
        let message = format!("the history in {CHAT} holds {words}");
        let script = sending([chat(), chat().orphan(orphan)]);
        script.fails(
            Expect::survives(),
            says(Reason::OrphanedToolCall, message, "broken history"),
            [2],
        );
        script.passes(Expect::survives().allow(Reason::OrphanedToolCall));
    }
}

#[test]
fn a_budget_needs_a_request_to_a_model() {
    recovering(1).lacks(Expect::survives().max_tokens(10), NO_MODEL);
    recovering(1).lacks(Expect::survives().max_cost_usd(1.0, 0.1), NO_MODEL);
}

#[test]
fn reported_tokens_add_up_to_the_limit_and_no_further() {
    let script =
        sending([60, 40, 5].map(|used| chat().estimated_tokens(999).reported_tokens(used)));
    script.passes(Expect::survives().max_tokens(105));
    for (limit, first_over) in [(104, 3), (100, 3), (99, 2)] {
        let over = over_budget(format!("model requests used 105 tokens, more than {limit}"));
        script.fails(Expect::survives().max_tokens(limit), over, [first_over]);
    }
}

#[test]
fn a_failed_attempt_costs_its_estimate_and_the_finding_says_so() {
    let mut script = Script::new();
    script.send(chat().estimated_tokens(30), unavailable()).send(chat().reported_tokens(50), 200);
    script.passes(Expect::recovers().max_tokens(80));
    let over = over_budget("model requests used 80 tokens (partly estimated), more than 79");
    script.fails(Expect::recovers().max_tokens(79), over, [2]);
}

#[test]
fn a_compressed_request_with_no_usage_can_break_a_budget_but_not_keep_it() {
    let script = sending([chat().compressed().estimated_tokens(10), chat().reported_tokens(1)]);
    script.lacks(Expect::survives().max_tokens(100), UNREADABLE);
    assert_eq!(script.reasons(Expect::survives().max_tokens(10)), [Reason::BudgetExceeded]);
    sending([chat().compressed().reported_tokens(10)]).passes(Expect::survives().max_tokens(10));
}

#[test]
fn three_calls_at_ten_cents_cost_thirty_and_a_retry_is_a_call() {
    let expect = || Expect::survives().max_cost_usd(0.3, 0.1);
    let mut script = sending([chat(), request("/tool"), chat(), chat()]);
    script.passes(expect());
    script.send(chat(), unavailable()).send(chat(), 200);
    script.fails(expect(), over_budget("5 model requests cost $0.5, more than $0.3"), [5]);
}
