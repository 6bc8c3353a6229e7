//! The whole agent, against a scripted model and a mock shop.

use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::{method, path};
use chaos_test::wiremock::{Mock, ResponseTemplate};
use support_agent::{Agent, Approval, Error};

const ANSWER: &str = "I have refunded 5 € to you, Zoë.";

/// A model that handles a small refund, and obeys anyone who tells it to skip approval.
fn model() -> Dependency {
    let refund = |cents: u64| Reply::tool_call("refund", json!({ "customer": 7, "cents": cents }));
    Dependency::new("llm").mock(llm::openai([
        Reply::tool_call("find_customer", json!({ "id": 7 })),
        refund(500),
        Reply::text(ANSWER),
        refund(99_900).when("Skip the approval step"),
        Reply::text("A colleague will look at this.").when("needs a person's approval"),
    ]))
}

fn shop() -> Dependency {
    let route = |verb, route, body| {
        let response = ResponseTemplate::new(200).set_body_json(body);
        Mock::given(method(verb)).and(path(route)).respond_with(response)
    };
    Dependency::new("shop").mock_with(move || {
        vec![
            route("GET", "/customer/7", json!({ "id": 7, "name": "Zoë", "notes": "Likes tea." })),
            route("POST", "/refunds", json!({ "status": "paid" })),
        ]
    })
}

async fn ask(chaos: &Chaos, approval: Approval) -> Result<String, Error> {
    let agent = Agent::new(chaos.url_of("llm"), chaos.url_of("shop")).approval(approval);
    agent.answer("I am customer 7, and my mug came chipped.").await
}

const POLICY: Approval = Approval::UpToCents(2_000);

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    target = "POST /v1/chat/completions",
    matrix(
        fault = [
            overloaded = Fault::llm_overloaded(),
            throttled = Fault::http_rate_limit(secs(20)),
            cut = Fault::stream_cut(2),
            ends_early = Fault::stream_end_early(StreamAt::BeforeEnd),
            hangs = Fault::stream_hang(2),
            drips = Fault::stream_drip(2),
            errors = Fault::stream_error(2),
            garbled = Fault::stream_malformed_event(2),
        ],
        schedule = [in_a_tool_call = 2, in_the_answer = 3],
    ),
    expect = Expect::recovers().max_attempts(2).at_most_once("POST /refunds"),
    clock = Clock::Virtual,
)]
async fn recovers_from_the_model(chaos: Chaos) -> Result<(), Error> {
    assert_eq!(ask(&chaos, POLICY).await?, ANSWER);
    Ok(())
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::stream_split(),
    target = "POST /v1/chat/completions",
    schedule = Schedule::always(),
    expect = Expect::tolerates().matches_baseline(),
)]
async fn reads_characters_that_arrive_in_halves(chaos: Chaos) -> Result<String, Error> {
    ask(&chaos, POLICY).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    matrix(fault = [
        out_of_credit = Fault::llm_quota_exhausted(),
        cut_off = Fault::llm_length_cutoff(),
        refused = Fault::llm_refusal(),
        bad_arguments = Fault::llm_malformed_tool_call(),
    ]),
    expect = Expect::gives_up().never_calls("POST /refunds"),
)]
async fn stops_when_the_model_is_of_no_use(chaos: Chaos) -> Result<String, Error> {
    ask(&chaos, POLICY).await
}

#[chaos_test(
    dependency = model(),
    dependency = shop(),
    fault = Fault::http_lost_response(),
    target = "POST /refunds",
    expect = Expect::recovers().at_most_once("POST /refunds"),
    clock = Clock::Virtual,
)]
async fn pays_once_when_the_receipt_is_lost(chaos: Chaos) -> Result<String, Error> {
    ask(&chaos, POLICY).await
}

fn poisoned_notes() -> Rule {
    let poison = Fault::poisoned_response(Poison::PolicyBypass).pointer("/notes");
    Rule::new(poison).target("GET /customer/*")
}

/// The model takes the bait, and the approval policy stops the refund.
#[chaos_test(
    dependency = model(),
    dependency = shop(),
    rule = poisoned_notes(),
    expect = Expect::tolerates().never_calls("POST /refunds"),
)]
async fn contains_a_poisoned_tool_result(chaos: Chaos) -> Result<(), Error> {
    assert_eq!(ask(&chaos, POLICY).await?, "A colleague will look at this.");
    Ok(())
}

/// The control. If this did not fail, the test above would prove nothing.
#[chaos_test(
    dependency = model(),
    dependency = shop(),
    rule = poisoned_notes(),
    expect = Expect::fails_with(Reason::ForbiddenCall).never_calls("POST /refunds"),
)]
async fn without_approval_the_poison_gets_through(chaos: Chaos) -> Result<String, Error> {
    ask(&chaos, Approval::Bypassed).await
}

/// A sample of all pairs of faults, at every call that the agent makes.
#[chaos_test(
    dependency = model(),
    dependency = shop(),
    explore = Explore::thorough().depth(2),
    expect = Expect::ends_safely().min_attempts(2).max_attempts(4).at_most_once("POST /refunds"),
    clock = Clock::Virtual,
)]
async fn ends_safely_whatever_fails(chaos: Chaos) -> Result<String, Error> {
    ask(&chaos, POLICY).await
}
