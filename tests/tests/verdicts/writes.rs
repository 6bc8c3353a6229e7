//! `same_writes`.

use anyhow::Result;
use chaos_test::Reason::{DuplicateEffect, WriteChanged, WriteMissing};
use chaos_test::prelude::*;
use chaos_test::wiremock::{Mock, ResponseTemplate, matchers};
use chaos_test_e2e::{assert_findings, virtually};
use reqwest::RequestBuilder;

use crate::agent::{ask, model, tool, user};
use crate::{assert_says, get, post, send};

fn same_writes() -> Expect {
    Expect::ends_safely().same_writes()
}

/// Fails the first `GET /check`. The workload sends what `writes` gives for whether that happened.
fn run(
    experiment: Experiment,
    writes: impl Fn(String, bool) -> Vec<RequestBuilder> + Send + Sync + 'static,
) -> Report {
    let experiment = experiment.fault(Fault::http_reset()).target("GET /check");
    let report = experiment.run(async move |chaos: Chaos| {
        let failed = send(get(chaos.url() + "/check")).await.is_err();
        send(get(chaos.url() + "/check")).await?;
        if failed {
            send(get(chaos.url() + "/check")).await?;
        }
        for write in writes(chaos.url(), failed) {
            send(write).await?;
        }
        anyhow::Ok(())
    });
    report.unwrap()
}

fn repeated(experiment: Experiment, write: fn(String) -> RequestBuilder) -> Report {
    run(experiment, move |url, failed| (0..=u8::from(failed)).map(|_| write(url.clone())).collect())
}

fn pay(url: String) -> RequestBuilder {
    post(url + "/pay", json!({ "to": "Zoë", "cents": 500 }))
}

#[test]
fn a_write_may_be_repeated_only_if_that_is_safe() {
    let checked = || virtually().expect(same_writes());
    let unsafe_writes: [fn(String) -> RequestBuilder; 3] = [
        pay,
        |url| reqwest::Client::new().patch(url).body("+1"),
        |url| post(url, json!({ "query": "mutation { pay }" })),
    ];
    for write in unsafe_writes {
        let report = repeated(checked(), write);
        assert_findings(&report, &[DuplicateEffect]);
        assert_says(report, "name it in harmless");
    }
    let safe: [fn(String) -> RequestBuilder; 6] = [
        get,
        |url| pay(url).header("idempotency-key", "order-1"),
        |url| reqwest::Client::new().put(url).body("1"),
        |url| reqwest::Client::new().delete(url),
        |url| post(url, json!({ "query": "query { balance }" })),
        |url| post(url + "/v1/chat/completions", json!({ "messages": [] })),
    ];
    for write in safe {
        repeated(checked(), write).assert();
    }
    repeated(virtually().expect(same_writes().harmless("/pay")), pay).assert();
}

#[test]
fn a_tool_may_be_repeated_if_its_server_says_so() {
    for (hint, is_safe) in
        [("readOnlyHint", true), ("idempotentHint", true), ("openWorldHint", false)]
    {
        let server = move || {
            let result = json!({ "tools": [{ "name": "a", "annotations": { hint: true } }] });
            let reply = json!({ "jsonrpc": "2.0", "id": 1, "result": result });
            Mock::given(matchers::any())
                .respond_with(ResponseTemplate::new(200).set_body_json(reply))
        };
        let report = run(virtually().mock_with(server).expect(same_writes()), |url, failed| {
            let rpc = |method| {
                let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": "a" } });
                post(url.clone(), call)
            };
            let once = || [rpc("tools/list"), rpc("tools/call")];
            (0..=u8::from(failed)).flat_map(|_| once()).collect()
        });
        assert_findings(&report, if is_safe { &[] } else { &[DuplicateEffect] });
    }
}

#[test]
fn a_json_rpc_method_is_a_write_unless_it_is_mcps_own() {
    for (method, expected) in [
        ("message/send", &[DuplicateEffect][..]),
        ("eth_sendTransaction", &[DuplicateEffect]),
        ("resources/read", &[]),
        ("ping", &[]),
    ] {
        let report = run(virtually().expect(same_writes()), move |url, failed| {
            let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method });
            (0..=u8::from(failed)).map(|_| post(url.clone(), call.clone())).collect()
        });
        assert_findings(&report, expected);
    }
}

#[test]
fn a_changed_write_names_its_fields_and_shows_no_value() {
    let report = run(virtually().expect(same_writes()), |url, failed| {
        vec![post(
            url + "/pay",
            json!({ "to": if failed { "Mallory" } else { "Zoë" }, "cents": 5 }),
        )]
    });
    assert_findings(&report, &[WriteChanged]);
    assert_says(report.findings()[0].message(), "in /to");
    assert!(!report.to_string().contains("Mallory"));
    let report = run(virtually().expect(same_writes()), |url, failed| {
        vec![post(format!("{url}/orders/{}/cancel", 7 + u8::from(failed)), json!({}))]
    });
    assert_findings(&report, &[WriteChanged]);
}

#[test]
fn a_write_on_a_new_route_is_allowed() {
    let compensates = |url: String, failed: bool| {
        [pay(url.clone())]
            .into_iter()
            .chain(failed.then(|| post(url + "/alert", json!({}))))
            .collect()
    };
    run(virtually().expect(same_writes()), compensates).assert();
}

#[test]
fn a_success_without_a_write_fails_unless_the_write_is_optional() {
    let skips = |url, failed: bool| Vec::from_iter((!failed).then(|| pay(url)));
    assert_findings(&run(virtually().expect(same_writes()), skips), &[WriteMissing]);
    run(virtually().expect(same_writes().may_fail("/pay")), skips).assert();
}

#[test]
fn a_fresh_id_in_each_write_is_no_change_and_hides_none() {
    let with = |cents: fn(bool) -> Vec<u32>| {
        run(virtually().expect(same_writes()), move |url, failed| {
            let pay = |cents| {
                post(url.clone(), json!({ "id": crate::varying::fresh_id(), "cents": cents }))
            };
            cents(failed).into_iter().map(pay).collect()
        })
    };
    with(|_| vec![5, 5, 6]).assert();
    assert_findings(&with(|failed| vec![5 + u32::from(failed)]), &[WriteChanged]);
    assert_findings(&with(|failed| vec![5; 2 + usize::from(failed)]), &[DuplicateEffect]);
    assert_findings(&with(|failed| vec![5; 2 - usize::from(failed)]), &[WriteMissing]);
}

#[test]
fn a_fallback_may_not_pay_again_or_pay_another_amount() -> Result<()> {
    let run = |fault, cents: u32| {
        let experiment =
            virtually().dependency(Dependency::new("a")).dependency(Dependency::new("b"));
        let expect = same_writes().falls_back_to(Target::any().dependency("b"));
        experiment.fault(fault).expect(expect).run(async move |chaos: Chaos| {
            let pay = |name, cents| post(chaos.url_of(name) + "/pay", json!({ "cents": cents }));
            match send(pay("a", 500)).await {
                Err(_) => send(pay("b", cents)).await,
                paid => paid,
            }
        })
    };
    run(Fault::http_error(503), 500)?.assert();
    assert_findings(&run(Fault::http_lost_response(), 500)?, &[DuplicateEffect]);
    assert_findings(&run(Fault::http_error(503), 5)?, &[WriteChanged]);
    Ok(())
}

#[test]
fn a_reported_failure_excuses_its_own_write_and_what_the_model_then_decides() -> Result<()> {
    let provider = Provider::OpenAi;
    let run = |the_model_reacts: bool| {
        let mut replies = vec![Reply::tool_call("refund", json!({})), Reply::text("Paid.")];
        replies.extend(the_model_reacts.then(|| Reply::text("Not paid.").when("failed")));
        let experiment = virtually().dependency(model("llm", provider, replies));
        let experiment = experiment.dependency(Dependency::new("shop")).expect(same_writes());
        experiment.fault(Fault::http_error(503)).target("/pay").run(async move |chaos: Chaos| {
            let (llm, shop) = (chaos.url_of("llm"), chaos.url_of("shop"));
            ask(&llm, provider, "m", &[user("Go.")]).await?;
            let result = send(pay(shop.clone())).await.map_or("It failed.", |_| "Done.");
            ask(&llm, provider, "m", &[user("Go."), tool("refund", result)]).await?;
            send(post(shop + "/mail", json!({ "text": result }))).await
        })
    };
    run(true)?.assert();
    assert_findings(&run(false)?, &[WriteChanged]);
    Ok(())
}
