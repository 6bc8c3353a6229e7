//! `max_tokens` and `max_cost_usd`.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::any;
use chaos_test::wiremock::{Mock, ResponseTemplate};

use crate::assert_finds;
use crate::client::{Client, PROVIDERS, experiment};

/// A reply that reports 700 tokens in and 300 out.
fn reporting_usage(client: Client) -> Mock {
    let usage = json!({ "input_tokens": 700, "output_tokens": 300 });
    let events = match (client.provider, client.streams) {
        (Provider::OpenAi, _) => {
            vec![json!({ "usage": { "prompt_tokens": 700, "completion_tokens": 300 } })]
        }
        (Provider::Gemini, _) => {
            vec![
                json!({ "usageMetadata": { "promptTokenCount": 700, "candidatesTokenCount": 300 } }),
            ]
        }
        (_, false) => vec![json!({ "usage": usage })],
        (Provider::Anthropic, true) => vec![
            json!({ "message": { "usage": { "input_tokens": 700, "output_tokens": 1 } } }),
            json!({ "usage": { "output_tokens": 300 } }),
        ],
        (_, true) => vec![json!({ "response": { "usage": usage } })],
    };
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Mock::given(any()).respond_with(match client.streams {
        true => ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream"),
        false => ResponseTemplate::new(200).set_body_json(&events[0]),
    })
}

#[test]
fn reported_usage_is_counted_exactly() -> Result<()> {
    for client in PROVIDERS.into_iter().flat_map(|p| [Client::plain(p), Client::streaming(p)]) {
        let within = |limit| {
            let experiment = Experiment::new().mock(reporting_usage(client));
            experiment.expect(Expect::survives().max_tokens(limit)).run(
                async move |chaos: Chaos| {
                    client.request(&chaos.url(), "hello").send().await?.text().await
                },
            )
        };
        within(1000)?.assert();
        assert_finds(within(999)?, Reason::BudgetExceeded, "1000");
    }
    Ok(())
}

#[test]
fn retries_count_and_an_estimate_says_so() -> Result<()> {
    // About 1,000 tokens, and this stream reports no usage.
    let ask = async |chaos: Chaos| {
        Client::streaming(Provider::OpenAi).ask(&chaos.url(), &"word ".repeat(800)).await
    };
    let budget = || experiment(Provider::OpenAi).expect(Expect::survives().max_tokens(1500));
    budget().run(ask)?.assert();
    assert_finds(
        budget().fault(Fault::stream_cut(3)).run(ask)?,
        Reason::BudgetExceeded,
        "estimate",
    );
    Ok(())
}

#[test]
fn a_broken_stream_costs_what_it_had_reported_and_more() -> Result<()> {
    let ask = async |chaos: Chaos| {
        Client::streaming(Provider::Anthropic).ask(&chaos.url(), &"word ".repeat(800)).await
    };
    let budget = || experiment(Provider::Anthropic).expect(Expect::survives().max_tokens(1500));
    budget().run(ask)?.assert();
    assert_eq!(budget().fault(Fault::stream_cut(3)).run(ask)?.reason(), Reason::BudgetExceeded);
    Ok(())
}

#[test]
fn every_attempt_costs_money() -> Result<()> {
    let broken = |times: u64| {
        let experiment =
            experiment(Provider::Gemini).fault(Fault::stream_cut(1)).schedule(1..=times);
        let experiment = experiment.expect(Expect::recovers().max_cost_usd(0.12, 0.04));
        experiment.run(Client::streaming(Provider::Gemini).greet())
    };
    broken(2)?.assert();
    assert_finds(broken(3)?, Reason::BudgetExceeded, "0.16");
    Ok(())
}
