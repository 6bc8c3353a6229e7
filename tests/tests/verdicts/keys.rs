//! What counts as an idempotency key, and as credentials.

use chaos_test::Reason::{DuplicateEffect, IdempotencyKeyChanged, RetriedPermanentError};
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, virtually};
use reqwest::RequestBuilder;

use crate::{get, post, send};

type Shape = fn(String, &str) -> RequestBuilder;

/// Sends the request with each of these values in turn, until one succeeds.
fn run(experiment: Experiment, shape: Shape, values: [&'static str; 2]) -> Report {
    let report =
        experiment.run(async move |chaos: Chaos| match send(shape(chaos.url(), values[0])).await {
            Err(_) => send(shape(chaos.url(), values[1])).await,
            answer => answer,
        });
    report.unwrap()
}

fn losing_a_payment() -> Experiment {
    virtually().fault(Fault::http_lost_response()).expect(Expect::recovers().at_most_once("/*"))
}

fn form(url: String, body: String) -> RequestBuilder {
    let request = reqwest::Client::new().post(url).body(body);
    request.header("content-type", "application/x-www-form-urlencoded")
}

#[test]
fn a_key_in_a_header_must_stay_the_same_whatever_its_name() {
    let shapes: [Shape; 6] = [
        |url, key| post(url, json!({})).header("opc-retry-token", key),
        |url, key| post(url, json!({})).header("Idempotence-Key", key),
        |url, key| post(url, json!({})).header("X-Idempotency-Key", key),
        |url, key| post(url, json!({})).header("PayPal-Request-Id", key),
        |url, key| post(url, json!({})).header("Repeatability-Request-ID", key),
        |url, key| {
            post(url, json!({})).header("Idempotency-Expiry", "9").header("Idempotency-Key", key)
        },
    ];
    for shape in shapes {
        run(losing_a_payment(), shape, ["a", "a"]).assert();
        let changed = run(losing_a_payment(), shape, ["a", "b"]);
        assert_findings(&changed, &[IdempotencyKeyChanged, DuplicateEffect]);
    }
}

#[test]
fn a_key_in_the_body_protects_a_write_unless_it_is_empty() {
    let shapes: [Shape; 8] = [
        |url, key| post(url, json!({ "idempotentId": key })).header("X-Idempotent", "True"),
        |url, key| post(format!("{url}/?ClientToken={key}"), json!({})),
        |url, key| post(url, json!({ "idempotency": key })).header("Idempotency-Enabled", "true"),
        |url, key| post(url, json!({ "idempotency_key": key })),
        |url, key| post(url, json!({ "IdempotencyToken": key })),
        |url, key| post(url, json!({ "clientToken": key })),
        |url, key| form(url, format!("Action=RunInstances&ClientToken={key}")),
        |url, key| {
            let params = json!({ "name": "pay", "arguments": { "idempotencyKey": key } });
            post(
                url,
                json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }),
            )
        },
    ];
    for shape in shapes {
        run(losing_a_payment(), shape, ["a", "a"]).assert();
        assert_findings(&run(losing_a_payment(), shape, ["", ""]), &[DuplicateEffect]);
    }
}

#[test]
fn any_other_place_holds_a_key_only_if_the_test_names_it() {
    let shapes: [(Shape, &str); 3] = [
        (|url, key| post(url, json!({})).header("X-Request-Id", key), "X-Request-Id"),
        (|url, key| post(url, json!({ "order": { "idempotency": key } })), "/order/idempotency"),
        (|url, key| form(url, format!("reference={key}")), "/reference"),
    ];
    for (shape, place) in shapes {
        assert_findings(&run(losing_a_payment(), shape, ["a", "a"]), &[DuplicateEffect]);
        let named = losing_a_payment().same_call(SameCall::new().idempotency_key(place));
        run(named, shape, ["a", "a"]).assert();
    }
}

fn expiring() -> Experiment {
    virtually().fault(Fault::http_auth_expired()).expect(Expect::ends_safely())
}

#[test]
fn renewed_credentials_escape_an_expiry_wherever_they_are_sent() {
    let shapes: [Shape; 7] = [
        |url, token| get(format!("{url}/a.json?auth={token}")),
        |url, token| get(url).header("X-Auth-Token", token),
        |url, token| get(url).header("X-Vault-Token", token),
        |url, token| get(url).header("PRIVATE-TOKEN", token),
        |url, token| get(format!("{url}/a?page=2&access_token={token}")),
        |url, token| get(format!("{url}/a?key=AIzaSyA-0123456789-abcdef-{token}")),
        |url, token| get(url).bearer_auth("fixed").header("x-amz-security-token", token),
    ];
    for shape in shapes {
        assert_eq!(run(expiring(), shape, ["old", "new"]).verdict(), Verdict::Recovered);
        assert_findings(&run(expiring(), shape, ["old", "old"]), &[RetriedPermanentError]);
    }
}

#[test]
fn a_page_token_or_a_header_of_ones_own_is_no_credential_until_it_is_named() {
    let shapes: [(Shape, &str); 3] = [
        (|url, value| get(format!("{url}/a?page_token={value}")), "page_token"),
        (|url, value| get(format!("{url}/a?key=reports/2030/summary-{value}.csv")), "key"),
        (|url, value| get(url).header("X-Ticket", value), "X-Ticket"),
    ];
    for (shape, name) in shapes {
        assert_ne!(run(expiring(), shape, ["a", "b"]).verdict(), Verdict::Recovered);
        let named = expiring().same_call(SameCall::new().credentials(name));
        assert_eq!(run(named, shape, ["a", "b"]).verdict(), Verdict::Recovered);
    }
}

#[test]
fn a_new_signature_by_the_same_key_is_no_new_credential() {
    let signed: Shape = |url, value| get(url).header("authorization", value);
    for [first, signed_again, by_another_key] in [
        [
            "AWS4-HMAC-SHA256 Credential=ONE/20300101/eu/s3/aws4_request, Signature=a",
            "AWS4-HMAC-SHA256 Credential=ONE/20300102/eu/s3/aws4_request, Signature=b",
            "AWS4-HMAC-SHA256 Credential=TWO/20300101/eu/s3/aws4_request, Signature=c",
        ],
        [
            "ACS3-HMAC-SHA256 Credential=one,SignedHeaders=host,Signature=a",
            "ACS3-HMAC-SHA256 Credential=one,SignedHeaders=host,Signature=b",
            "ACS3-HMAC-SHA256 Credential=two,SignedHeaders=host,Signature=c",
        ],
        [
            "HMAC-SHA256 Credential=one&Signature=a",
            "HMAC-SHA256 Credential=one&Signature=b",
            "HMAC-SHA256 Credential=two&Signature=c",
        ],
        ["OSS one:a", "OSS one:b", "OSS two:c"],
        ["SharedKey one:a", "SharedKey one:b", "SharedKey two:c"],
        [
            r#"OAuth oauth_nonce="1", oauth_token="one""#,
            r#"OAuth oauth_nonce="2", oauth_token="one""#,
            r#"OAuth oauth_nonce="3", oauth_token="two""#,
        ],
    ] {
        assert_findings(&run(expiring(), signed, [first, signed_again]), &[RetriedPermanentError]);
        assert_eq!(run(expiring(), signed, [first, by_another_key]).verdict(), Verdict::Recovered);
    }
}

#[test]
fn another_users_call_makes_up_for_no_outage() {
    let shape: Shape = |url, token| get(format!("{url}/a?access_token={token}"));
    let report = run(virtually().fault(Fault::http_error(503)), shape, ["ada", "bob"]);
    assert_findings(&report, &[Reason::RecoveryNotObserved]);
}

#[test]
fn a_url_that_is_signed_anew_is_a_retry_and_mends_only_an_expiry() {
    let shapes: [Shape; 5] = [
        |url, n| {
            get(format!("{url}/o?X-Amz-Credential=K%2F{n}%2Fs3&X-Amz-Date={n}&X-Amz-Signature={n}"))
        },
        |url, n| get(format!("{url}/o?X-Goog-Credential=K&X-Goog-Date={n}&x-goog-signature={n}")),
        |url, n| get(format!("{url}/o?sv=2024-11-04&se={n}&sr=b&sp=r&sig={n}")),
        |url, n| get(format!("{url}/o?AWSAccessKeyId=K&Expires={n}&Signature={n}")),
        |url, n| get(format!("{url}/o?Policy={n}&Signature={n}&Key-Pair-Id=K")),
    ];
    let failing = |status| virtually().fault(Fault::http_error(status));
    for shape in shapes {
        for experiment in [expiring(), failing(403), failing(503)] {
            assert_eq!(run(experiment, shape, ["1", "2"]).verdict(), Verdict::Recovered);
        }
        assert_findings(&run(expiring(), shape, ["1", "1"]), &[RetriedPermanentError]);
        assert_findings(&run(failing(404), shape, ["1", "2"]), &[RetriedPermanentError]);
        assert_findings(&run(losing_a_payment(), shape, ["1", "2"]), &[DuplicateEffect]);
    }
    let other_calls: [Shape; 2] = [
        |url, n| get(format!("{url}/o?partNumber={n}&X-Amz-Credential=K&X-Amz-Signature={n}")),
        |url, n| get(format!("{url}/o?signature={n}&expires={n}")),
    ];
    for shape in other_calls {
        assert_findings(&run(failing(503), shape, ["1", "2"]), &[Reason::RecoveryNotObserved]);
    }
}
