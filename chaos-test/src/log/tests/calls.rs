//! The calls as users see them.

use super::*;
use crate::log::Firing;
use crate::plan::{Call, Rule, Target};

fn seen(script: &Script) -> Vec<Call> {
    script.log.calls(&script.plan, &script.pairing())
}

/// The paths of the calls that match.
fn paths_to(script: &Script, target: Target) -> Option<Vec<String>> {
    let calls = script.log.calls_to(&script.plan, &script.pairing(), &target)?;
    Some(calls.into_iter().map(|call| call.path).collect())
}

#[test]
fn a_call_lists_every_attempt_and_the_waits_before_its_retries() {
    let chat = request("/chat?v=1").dependency(1);
    let mut script = Script::new();
    let first = script.begin(&chat);
    script.wait(secs(1)).end(first, unavailable()).wait(secs(2)).send(&chat, 200);
    script.wait(secs(4)).begin(&chat);

    let [call] = &seen(&script)[..] else { panic!("there is one call") };
    assert_eq!((call.dependency(), call.method(), call.path()), ("llm", "POST", "/chat"));
    assert_eq!(call.gaps(), [secs(2)]);
    let attempts =
        call.attempts().iter().map(|at| (at.started(), at.ended(), at.status(), at.fault()));
    assert_eq!(
        attempts.collect::<Vec<_>>(),
        [
            (secs(0), Some(secs(1)), Some(503), Some("http_error")),
            (secs(3), Some(secs(3)), Some(200), None),
            (secs(7), None, None, None),
        ]
    );
}

#[test]
fn an_attempt_is_named_for_the_fault_that_broke_it_or_else_the_last_that_fired() {
    let mut script = Script::new();
    let (broken, slow) = (script.begin("/a"), script.begin("/a"));
    script.end(broken, unavailable());
    for id in [broken, slow] {
        script.fire(id, Fault::http_latency(secs(1)));
        script.fire(id, Fault::stream_split());
    }
    let unfired = script.add_rule(Rule::new(Fault::http_reset()));
    script.select(unfired, 0, slow, Firing::Pending);
    let names: Vec<_> = seen(&script)[0].attempts.iter().map(|attempt| attempt.fault).collect();
    assert_eq!(names, [Some("http_error"), Some("stream_split")]);
    assert_eq!(script.log.faults_fired(), 5);
}

#[test]
fn a_target_is_matched_after_the_fact() {
    let mut script = Script::new();
    let pay = request("/pay").body(r#"{"cents":5}"#).header("x-tier", "gold");
    script
        .send("/plain", 200)
        .send(&pay, 200)
        .send(request("/mcp").tool("refund").dependency(1), 200);
    script.send(request("search").dialect(Dialect::Future), 200);
    let fingerprint = pay.facts().identity.fingerprint.to_string();
    for (target, paths) in [
        (Target::new("POST /p*"), &["/plain", "/pay"][..]),
        (Target::new("GET /p*"), &[]),
        (Target::any().dependency("llm"), &["/mcp"]),
        (Target::any().header("X-Tier", "gold"), &["/pay"]),
        (Target::any().header("x-tier", "silver"), &[]),
        (Target::any().json("/cents", 5), &["/pay"]),
        (Target::any().json("/cents", 6), &[]),
        (Target::any().tool("refund"), &["/mcp"]),
        (Target::any().tool("search"), &[]),
        (Target::any().fingerprint(&fingerprint[..8]), &["/pay"]),
        (Target::call("search"), &["search"]),
    ] {
        assert_eq!(paths_to(&script, target.clone()).unwrap(), paths, "{target}");
    }
}

#[test]
fn a_body_that_was_not_kept_leaves_only_questions_about_it_open() {
    let mut script = Script::new();
    script.send(request("/big").body("{").broke_off(), 200);
    assert_eq!(paths_to(&script, Target::any().json("/cents", 5)), None);
    assert_eq!(paths_to(&script, Target::any().tool("refund")), None);
    assert_eq!(paths_to(&script, Target::new("/big")).unwrap(), ["/big"]);

    let mut script = Script::new();
    script.send(request("/mcp").tool("refund").body("{").broke_off(), 200);
    assert_eq!(paths_to(&script, Target::any().tool("refund")).unwrap(), ["/mcp"]);
}
