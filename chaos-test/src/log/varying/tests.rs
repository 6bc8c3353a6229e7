use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::learn;
use crate::log::tests::{Request, Script, request};
use crate::log::{Digest, Log, WorkloadEnd};
use crate::plan::{Plan, SameCall};

const NOW: u64 = 1_898_596_800;
const IDS: [&str; 3] = [
    "0190a6e2-7c3b-7def-8123-456789abcdef",
    "0190a6e2-7c3b-7000-9fff-00aa11bb22cc",
    "0190a6f0-0001-7abc-a000-ffffffffffff",
];

fn post(body: Value) -> Request {
    request("/a").body(&body.to_string())
}

fn baseline(requests: &[Request], output: &str) -> Arc<Log> {
    let mut script = Script::new();
    requests.iter().for_each(|request| _ = script.send(request, 200));
    script.finish(WorkloadEnd::Returned { output: output.to_owned() });
    script.log.real_time = Duration::from_secs(NOW)..Duration::from_secs(NOW);
    Arc::new(script.log)
}

/// What two runs teach, each of which sends these requests with an id of its own.
fn learnt(requests: impl Fn(&str) -> Vec<Request>) -> SameCall {
    let runs = [IDS[0], IDS[1]].map(|id| baseline(&requests(id), "()"));
    learn(&Script::new().plan, &runs).map(|plan| plan.same_call).unwrap_or_default()
}

fn call(request: Request, rule: &SameCall) -> Digest {
    request.same_call(rule.clone()).facts().identity.fingerprint
}

#[test]
fn an_id_is_left_out_wherever_it_stands_and_nothing_beside_it_is() {
    type Shape = fn(&str, u32) -> Request;
    let shapes: [(Shape, &str); 7] = [
        (|id, n| post(json!({ "id": id, "n": n })), "/id"),
        (|id, n| post(json!({ "items": [{ "id": id, "n": n }] })), "/items/*/id"),
        (|id, n| post(json!({ "note": format!("Run {id} pays {n}.") })), "part of /note"),
        (|id, n| post(json!({ "key": format!("pay-{n}-{id}") })), "part of /key"),
        (|id, n| post(json!({ "text": json!({ "id": id, "n": n }).to_string() })), "part of /text"),
        (|id, n| request(&format!("/a?nonce={id}&n={n}")), "?nonce"),
        (|id, n| request(&format!("/jobs/{id}/steps/{n}")), "part of the path"),
    ];
    for (shape, name) in shapes {
        let rule = learnt(|id| vec![shape(id, 5), shape(id, 6)]);
        assert_eq!(rule.varying.names(), [name]);
        let of = |id, n| call(shape(id, n), &rule);
        assert_eq!(of(IDS[0], 5), of(IDS[2], 5), "{name}");
        assert_ne!(of(IDS[2], 5), of(IDS[2], 6), "{name}");
        assert_ne!(of(IDS[2], 5), of(IDS[2], 900), "{name}");
    }
}

#[test]
fn what_is_learnt_holds_for_list_items_that_no_baseline_had() {
    let history = |id: &str, more: Option<&str>| {
        let item = |kind| json!({ "id": format!("{kind}_{id}"), "kind": kind });
        post(json!({ "input": Value::from_iter(["msg"].into_iter().chain(more).map(item)) }))
    };
    let rule = learnt(|id| vec![history(id, None)]);
    for more in ["msg", "call"] {
        assert_eq!(
            call(history(IDS[0], Some(more)), &rule),
            call(history(IDS[2], Some(more)), &rule)
        );
    }
    assert_ne!(call(history(IDS[0], Some("msg")), &rule), call(history(IDS[0], None), &rule));
}

#[test]
fn a_fixed_value_keeps_its_call_apart_in_a_field_where_others_vary() {
    let rule = learnt(|id| [id, "7", "8"].map(|id| post(json!({ "id": id }))).into());
    let calls = [IDS[2], "7", "8"].map(|id| call(post(json!({ "id": id })), &rule));
    assert!(calls[0] != calls[1] && calls[1] != calls[2]);
    assert_eq!(calls[0], call(post(json!({ "id": IDS[0] })), &rule));
}

#[test]
fn a_time_is_left_out_even_if_both_runs_agree_and_an_amount_is_not() {
    let at = |now: u64, took: &str| {
        post(
            json!({ "ts": now, "cents": 1_700_000_000, "log": format!("Wall time: {took} seconds") }),
        )
    };
    let rule = learnt(|_| vec![at(NOW, "0.00")]);
    assert_eq!(rule.varying.names(), ["part of /log", "/ts"]);
    assert_eq!(call(at(NOW, "0.00"), &rule), call(at(NOW + 1, "0.31"), &rule));
}

#[test]
fn the_exact_fingerprint_is_the_one_with_nothing_left_out() {
    let send = |id: &str| {
        request(&format!("/orders/{id}")).body(&json!({ "all": [{ "id": id }] }).to_string())
    };
    for rule in [learnt(|id| vec![send(id)]), SameCall::new().ignore("/all/*/id").path("/orders/*")]
    {
        assert_eq!(call(send(IDS[0]), &rule), call(send(IDS[2]), &rule));
        let identity = send(IDS[0]).same_call(rule).facts().identity;
        assert_eq!(identity.exact_fingerprint(), call(send(IDS[0]), &SameCall::new()));
    }
}

#[test]
fn words_of_the_output_are_learnt_only_if_something_is_left_to_compare() {
    let compared = |outputs: [&str; 2], third: &str| {
        let runs = outputs.map(|output| baseline(&[], output));
        let plan: Plan = learn(&Script::new().plan, &runs)?;
        Some(baseline(&[], third).comparable_output(&plan) == runs[0].comparable_output(&plan))
    };
    let paid = ["Paid 500 in 12 ms", "Paid 500 in 9 ms"];
    assert_eq!(compared(paid, "Paid 500 in 700 ms"), Some(true));
    assert_eq!(compared(paid, "Paid 50 in 12 ms"), Some(false));
    assert_eq!(compared(paid, "Paid 500 in 12 ms, twice"), Some(false));
    assert_eq!(compared([IDS[0], IDS[1]], IDS[2]), Some(true));
    assert_eq!(compared(["1", "2"], "3"), None);
    assert_eq!(compared(["heads", "tails"], "heads"), None);
}

#[test]
fn a_clients_own_notes_are_left_out_whole() {
    let noting = |notes: &str| post(json!({ "client_metadata": { "turn": notes } }));
    let rule = learnt(|id| vec![noting(&format!("turn {id}"))]);
    assert_eq!(call(noting("turn 1"), &rule), call(noting("turn 2, has changes"), &rule));
}
