//! Every stream fault, for every provider, on both clocks.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::wiremock::matchers::any;
use chaos_test::wiremock::{Mock, ResponseTemplate};

use crate::client::{ANSWER, Bug, Client, PROVIDERS, experiment};
use crate::{CLOCKS, assert_finds};

#[test]
fn a_careful_client_recovers_from_every_broken_stream() -> Result<()> {
    for (provider, clock) in PROVIDERS.into_iter().flat_map(|p| CLOCKS.map(|clock| (p, clock))) {
        for fault in [
            Fault::stream_cut(0),
            Fault::stream_cut(3),
            Fault::stream_end_early(StreamAt::BeforeEnd),
            Fault::stream_end_early(2).mid_event(true),
            Fault::stream_error(2),
            Fault::stream_malformed_event(2),
        ] {
            let run = experiment(provider).clock(clock).fault(fault).expect(Expect::recovers());
            let report = run.run(async move |chaos: Chaos| {
                assert_eq!(Client::streaming(provider).greet()(chaos).await?.text, ANSWER);
                anyhow::Ok(())
            });
            report?.assert();
        }
    }
    Ok(())
}

#[test]
fn a_timeout_ends_a_stream_that_hangs_or_drips() -> Result<()> {
    for (clock, timeout) in [(Clock::Real, millis(400)), (Clock::Virtual, secs(30))] {
        for fault in [Fault::stream_hang(2), Fault::stream_drip(2).interval(timeout / 10)] {
            let client = Client { timeout, ..Client::streaming(Provider::Anthropic) };
            let run = experiment(Provider::Anthropic).clock(clock).fault(fault);
            run.expect(Expect::recovers()).run(client.greet())?.assert();
        }
    }
    Ok(())
}

#[test]
fn a_drip_defeats_a_timeout_that_only_watches_for_silence() -> Result<()> {
    let client = Client::streaming(Provider::OpenAi).with(Bug::IdleTimeoutOnly);
    let run =
        |fault| experiment(Provider::OpenAi).clock(Clock::Virtual).fault(fault).run(client.greet());
    run(Fault::stream_hang(2))?.assert();
    assert_eq!(run(Fault::stream_drip(2))?.reason(), Reason::NoTimeout);
    Ok(())
}

#[test]
fn skipping_a_broken_event_is_accepting_a_broken_stream() -> Result<()> {
    let client = Client::streaming(Provider::OpenAi).with(Bug::SkipsBrokenEvents);
    let report =
        experiment(Provider::OpenAi).fault(Fault::stream_malformed_event(2)).run(client.greet())?;
    assert_eq!(report.reason(), Reason::TruncatedStreamAccepted);
    Ok(())
}

fn two_events() -> Mock {
    let events =
        ResponseTemplate::new(200).set_body_raw("data: {}\n\ndata: {}\n\n", "text/event-stream");
    Mock::given(any()).respond_with(events)
}

#[chaos_test(
    mock = two_events(),
    fault = Fault::stream_slow(secs(20), secs(3)),
    expect = Expect::tolerates(),
    clock = Clock::Virtual,
)]
async fn a_slow_stream_keeps_exact_time(chaos: Chaos) -> Result<()> {
    let started = tokio::time::Instant::now();
    let mut response = reqwest::get(chaos.url()).await?;
    let mut arrivals = vec![started.elapsed()];
    while response.chunk().await?.is_some() {
        arrivals.push(started.elapsed());
    }
    assert_eq!(arrivals, [secs(0), secs(20), secs(23)]);
    Ok(())
}

#[test]
fn a_client_that_leaves_a_slow_stream_has_a_failure_to_recover_from() -> Result<()> {
    let client = Client { timeout: secs(10), ..Client::streaming(Provider::Gemini) };
    let run = experiment(Provider::Gemini).clock(Clock::Virtual).expect(Expect::recovers());
    run.fault(Fault::stream_slow(secs(1), secs(20))).run(client.greet())?.assert();
    Ok(())
}

#[test]
fn a_fault_fires_by_content_even_if_the_client_stops_reading() -> Result<()> {
    for fault in
        [Fault::stream_cut(5), Fault::stream_end_early(5), Fault::stream_malformed_event(5)]
    {
        let report = experiment(Provider::OpenAi).fault(fault).run(async |chaos: Chaos| {
            let request = Client::streaming(Provider::OpenAi).request(&chaos.url(), "hello");
            request.send().await.map(drop)
        })?;
        assert_eq!(report.reason(), Reason::TruncatedStreamAccepted, "{report}");
    }
    Ok(())
}

#[test]
fn a_fault_that_cannot_apply_says_why_and_harms_nothing() -> Result<()> {
    let (plain, streaming) = (Client::plain(Provider::OpenAi), Client::streaming(Provider::OpenAi));
    for (client, fault, cause) in [
        (plain, Fault::stream_cut(1), "not a text/event-stream"),
        (plain, Fault::stream_split(), "not a text/event-stream"),
        (streaming, Fault::stream_cut(9), "already complete"),
        (streaming, Fault::stream_hang(99), "no more events"),
        (streaming, Fault::stream_end_early(StreamAt::ToolArguments), "no tool arguments"),
        (streaming, Fault::llm_malformed_tool_call(), "no tool call"),
    ] {
        let report = experiment(Provider::OpenAi).fault(fault).run(async move |chaos: Chaos| {
            assert_eq!(client.greet()(chaos).await?.text, ANSWER);
            anyhow::Ok(())
        })?;
        assert_finds(report, Reason::FaultNotApplicable, cause);
    }
    Ok(())
}

#[test]
fn every_provider_reports_a_cut_off_refused_or_malformed_reply_its_own_way() -> Result<()> {
    let stops = [
        ["length", "stop", "tool_calls"],
        ["incomplete", "completed", "completed"],
        ["max_tokens", "refusal", "tool_use"],
        ["MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL"],
    ];
    for (provider, stops) in PROVIDERS.into_iter().zip(stops) {
        for client in [Client::plain(provider), Client::streaming(provider)] {
            let faults = [
                Fault::llm_length_cutoff(),
                Fault::llm_refusal(),
                Fault::llm_malformed_tool_call(),
            ];
            let run =
                experiment(provider).fault(Fault::cascade(faults)).expect(Expect::tolerates());
            let report = run.run(async move |chaos: Chaos| {
                let url = chaos.url();
                let (cut, refused) = (client.ask(&url, "a").await?, client.ask(&url, "b").await?);
                let malformed = client.ask(&url, "pay").await?;
                assert_eq!([&cut.stop, &refused.stop, &malformed.stop], stops);
                assert_eq!([cut.text, refused.text], ["Café au lait c", ""]);
                assert!(!malformed.arguments.contains("order"), "{malformed:?}");
                anyhow::Ok(())
            });
            report?.assert();
        }
    }
    Ok(())
}
