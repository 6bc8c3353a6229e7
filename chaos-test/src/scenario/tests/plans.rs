//! Each key reads as the Rust of the same name, and is written back as it was read.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::{cell, with};
use crate::plan::*;
use crate::scenario::keys::{FAULT_KINDS, SCENARIO};

#[rustfmt::skip]
fn faults() -> Vec<(&'static str, Fault)> {
    use StreamAt::{BeforeEnd, ToolArguments};
    vec![
        ("http_latency, latency: 1.5s, jitter: 20ms", Fault::http_latency(millis(1500)).jitter(millis(20))),
        ("http_latency, latency_ms: 800", Fault::http_latency(millis(800))),
        ("http_latency, latency: 1m 250us", Fault::http_latency(secs(60) + Duration::from_micros(250))),
        ("http_error, status_code: 503, retry_after: 2m", Fault::http_error(503).retry_after(secs(120))),
        ("http_error, status_code: 400, body: no, retryable: true", Fault::http_error(400).body("no").retryable(true)),
        ("http_error, status_code: 500, body: { z: 1, a: [no] }", Fault::http_error(500).body(r#"{"z":1,"a":["no"]}"#)),
        ("http_error, status_code: 429, headers: { x-left: 0 }", Fault::http_error(429).headers([("x-left", "0")])),
        ("http_rate_limit, retry_after: 250ms, hint: millis", Fault::http_rate_limit(millis(250)).hint(RetryHint::Millis)),
        ("http_rate_limit, retry_after_seconds: 0, hint: date", Fault::http_rate_limit(secs(0)).hint(RetryHint::Date)),
        ("http_rate_limit, retry_after_seconds: 3", Fault::http_rate_limit(secs(3))),
        ("http_malformed_json", Fault::http_malformed_json()),
        ("http_disconnect", Fault::http_disconnect()),
        ("http_reset, retryable: false", Fault::http_reset().retryable(false)),
        ("http_hang", Fault::http_hang()),
        ("http_lost_response", Fault::http_lost_response()),
        ("http_truncated_body, bytes: 10", Fault::http_truncated_body(10)),
        ("http_held_response", Fault::http_held_response()),
        ("http_held_response, delay: 9s", Fault::http_held_response().delay(secs(9))),
        ("http_stalled_body, bytes: 3", Fault::http_stalled_body(3)),
        ("http_empty_body", Fault::http_empty_body()),
        ("http_error_as_200, provider: gemini", Fault::http_error_as_200().provider(Provider::Gemini)),
        ("http_oversized_body, size: 5000", Fault::http_oversized_body(5000)),
        ("http_stale_response", Fault::http_stale_response()),
        ("http_wrong_range, overlap: 2", Fault::http_wrong_range().overlap(2)),
        ("http_error, status_code: 413, after_upload: 0", Fault::http_error(413).after_upload(0)),
        ("http_rate_limit, retry_after: 1s, hint: past_date", Fault::http_rate_limit(secs(1)).hint(RetryHint::PastDate)),
        ("http_error_page, status_code: 502, size: 1_000", Fault::http_error_page(502).size(1000)),
        ("http_stale_connection", Fault::http_stale_connection()),
        ("http_auth_expired", Fault::http_auth_expired()),
        ("rate_limit_storm, burst_count: 4, retry_after_seconds: 2", Fault::rate_limit_storm(4).retry_after(secs(2))),
        ("token_timeout, hang: 30s", Fault::token_timeout(secs(30))),
        (
            "cascade, delay_between: 1s, stages: [{ type: http_reset }, { type: rate_limit_storm, burst_count: 2 }]",
            Fault::cascade([Fault::http_reset(), Fault::rate_limit_storm(2)]).delay_between(secs(1)),
        ),
        ("stream_cut, after_events: 3", Fault::stream_cut(3)),
        ("stream_end_early, at: before_end, mid_event: true", Fault::stream_end_early(BeforeEnd).mid_event(true)),
        ("stream_hang, at: tool_arguments", Fault::stream_hang(ToolArguments)),
        ("stream_drip, at: 0, interval: 5s", Fault::stream_drip(0).interval(secs(5))),
        ("stream_error, at: 1, provider: anthropic", Fault::stream_error(1).provider(Provider::Anthropic)),
        ("stream_malformed_event, after_events: 2", Fault::stream_malformed_event(2)),
        ("stream_slow, first: 2s, between: 10ms", Fault::stream_slow(secs(2), millis(10))),
        ("stream_split", Fault::stream_split()),
        ("stream_repeat_event, at: before_end", Fault::stream_repeat_event(BeforeEnd)),
        ("stream_interleave", Fault::stream_interleave()),
        ("llm_no_choices", Fault::llm_no_choices()),
        ("llm_empty_reply", Fault::llm_empty_reply()),
        ("llm_unknown_tool", Fault::llm_unknown_tool()),
        ("llm_tool_loop", Fault::llm_tool_loop()),
        ("llm_overloaded, provider: gemini", Fault::llm_overloaded().provider(Provider::Gemini)),
        ("llm_quota_exhausted", Fault::llm_quota_exhausted()),
        ("llm_auth_error", Fault::llm_auth_error()),
        ("llm_auth_error, invalid_key: true", Fault::llm_auth_error().invalid_key()),
        ("llm_auth_error, invalid_key: false", Fault::llm_auth_error()),
        ("llm_context_overflow", Fault::llm_context_overflow()),
        ("llm_length_cutoff", Fault::llm_length_cutoff()),
        ("llm_refusal", Fault::llm_refusal()),
        ("llm_malformed_tool_call", Fault::llm_malformed_tool_call()),
        ("mcp_tool_error", Fault::mcp_tool_error()),
        ("mcp_rpc_error, code: -32603", Fault::mcp_rpc_error(-32603)),
        ("mcp_session_expired", Fault::mcp_session_expired()),
        (
            "poisoned_response, strategy: policy_bypass, payload: \"a: \\\"b\\\"\\n\", pointer: /a",
            Fault::poisoned_response(Poison::PolicyBypass).payload("a: \"b\"\n").pointer("/a"),
        ),
        ("tcp_latency, latency: 1s, jitter: 5ms", Fault::tcp_latency(secs(1)).jitter(millis(5))),
        ("tcp_bandwidth, rate: 64, stream: upstream", Fault::tcp_bandwidth(64).stream(Direction::Upstream)),
        ("tcp_slicer, average_size: 8, size_variation: 2, delay: 1ms", Fault::tcp_slicer(8).size_variation(2).delay(millis(1))),
        ("tcp_slow_close, delay: 2s", Fault::tcp_slow_close(secs(2))),
        ("tcp_timeout, timeout: 0s", Fault::tcp_timeout(secs(0))),
        ("tcp_reset, timeout: 1s", Fault::tcp_reset().timeout(secs(1))),
        ("tcp_limit_data, bytes: 100", Fault::tcp_limit_data(100)),
        ("tcp_down", Fault::tcp_down()),
        ("tcp_connect_hang", Fault::tcp_connect_hang()),
        ("websocket_close, code: 1006, after_messages: 2", Fault::websocket_close(1006).after_messages(2)),
        ("workload_killed", Fault::workload_killed()),
        ("workload_cancelled", Fault::workload_cancelled()),
        ("stdio_exit", Fault::stdio_exit()),
        ("stdio_exit, after_call: true", Fault::stdio_exit().after_call(true)),
        ("stdio_hang", Fault::stdio_hang()),
        ("stdio_late_reply, delay: 2s", Fault::stdio_late_reply(secs(2))),
        ("stdio_split", Fault::stdio_split()),
        ("stdio_noise", Fault::stdio_noise()),
        ("stdio_stderr_flood, bytes: 9", Fault::stdio_stderr_flood(9)),
        ("grpc_status, code: UNAVAILABLE", Fault::grpc_status(14)),
        ("grpc_status, code: DEADLINE_EXCEEDED", Fault::grpc_status(4)),
        ("grpc_status, code: 16", Fault::grpc_status(16)),
        ("http2_refused_stream", Fault::http2_refused_stream()),
        ("http2_goaway", Fault::http2_goaway()),
    ]
}

/// Also writes the rule back, and reads it again.
#[track_caller]
fn assert_reads_as(keys: &str, rule: Rule) {
    let dependencies = "{ api: { type: mock }, tools: { type: stdio, command: [a] } }";
    let read = with(&format!("dependencies: {dependencies}\nfault: {{ {keys} }}"));
    assert_eq!(read.rules(), std::slice::from_ref(&rule), "{keys}");
    let written = read.standalone(read.rules(), &Expect::survives(), "/project".as_ref());
    assert_eq!(cell(&written).rules(), [rule], "{written}");
}

#[test]
fn every_fault_and_option_reads_as_its_constructor() {
    for (keys, fault) in faults() {
        assert_reads_as(&format!("type: {keys}"), Rule::new(fault));
    }
    let tried: BTreeSet<_> = faults().iter().map(|(_, fault)| fault.name()).collect();
    assert_eq!(tried, FAULT_KINDS.iter().map(|kind| kind.name).collect());
}

#[test]
fn the_table_offers_each_fault_the_options_that_it_takes() {
    type Setter = fn(Fault) -> Fault;
    let options: [(&str, Setter); 18] = [
        ("jitter", |fault| fault.jitter(secs(1))),
        ("body", |fault| fault.body("a")),
        ("headers", |fault| fault.headers([("a", "b")])),
        ("retry_after", |fault| fault.retry_after(secs(1))),
        ("hint", |fault| fault.hint(RetryHint::Date)),
        ("size", |fault| fault.size(999)),
        ("delay_between", |fault| fault.delay_between(secs(1))),
        ("mid_event", |fault| fault.mid_event(true)),
        ("interval", |fault| fault.interval(secs(1))),
        ("invalid_key", Fault::invalid_key),
        ("payload", |fault| fault.payload("a")),
        ("pointer", |fault| fault.pointer("/a")),
        ("size_variation", |fault| fault.size_variation(1)),
        ("delay", |fault| fault.delay(secs(1))),
        ("timeout", |fault| fault.timeout(secs(1))),
        ("stream", |fault| fault.stream(Direction::Upstream)),
        ("provider", |fault| fault.provider(Provider::Gemini)),
        ("retryable", |fault| fault.retryable(true)),
    ];
    for (_, fault) in faults() {
        let kind = FAULT_KINDS.iter().find(|kind| kind.name == fault.name()).unwrap();
        for (option, set) in options {
            let offered = kind.keys.iter().find(|key| key.name == option);
            if !offered.is_some_and(|key| key.required) {
                let taken = set(fault.clone()).validate().is_ok();
                assert_eq!(offered.is_some(), taken, "{option} of {}", kind.name);
            }
        }
    }
}

#[test]
fn a_fault_is_retryable_exactly_if_it_fails_the_call_itself() {
    for (_, fault) in faults() {
        let is_of_another_kind = fault.name() == "cascade" || fault.name().starts_with("workload_");
        let fails = fault.class() != Class::Degrading && !is_of_another_kind;
        assert_eq!(fault.clone().retryable(true).validate().is_ok(), fails, "{}", fault.name());
    }
}

#[test]
fn cascades_nested_deeply_are_refused_at_once() {
    let nested = (0..100).fold(Fault::http_reset(), |inner, _| Fault::cascade([inner]));
    assert!(nested.validate().unwrap_err().to_string().contains("cannot hold another"));
}

#[test]
fn every_target_reads_as_its_builder() {
    let all = Target::new("POST /a").dependency("api").header("X-Try", "1").tool("refund");
    for (text, target) in [
        ("GET /customer/*", Target::new("GET /customer/*")),
        ("/é #1", Target::new("/é")),
        ("{ method: get, path: /a }", Target::new("GET /a")),
        ("{ method: null, path: /a }", Target::new("/a")),
        ("{ method: put }", Target { method: Some("PUT".into()), ..Target::any() }),
        ("{ path: /a, query: { page: 02 } }", Target::new("/a").query("page", "02")),
        ("{ call: search }", Target::call("search")),
        ("{ fingerprint: 0012e4 }", Target::any().fingerprint("0012e4")),
        ("{ json: { /a: '1', /b: [1.5, null, { c: true }] } }", {
            Target::any().json("/a", "1").json("/b", json!([1.5, null, { "c": true }]))
        }),
        ("{ method: POST, path: /a, dependency: api, headers: { X-Try: 1 }, tool: refund }", all),
    ] {
        let rule = Rule::new(Fault::http_hang()).target(target);
        assert_reads_as(&format!("type: http_hang, target: {text}\n "), rule);
    }
}

#[test]
fn every_schedule_reads_as_its_builder() {
    for (text, schedule) in [
        ("2", Schedule::nth(2)),
        ("{ occurrence: 2 }", Schedule::nth(2)),
        ("[2, 4]", Schedule::from([2, 4])),
        ("{ occurrence: null, occurrences: [2, 4] }", Schedule::from([2, 4])),
        ("{ from: 1, to: 3 }", Schedule::first(3)),
        ("{ from: 2 }", Schedule::from(2..)),
        ("always", Schedule::always()),
        ("{ every: 3 }", Schedule::every(3)),
        ("{ first_attempts: 2 }", Schedule::first_attempts(2)),
        ("{ during: { start: 1s, end: 30s } }", Schedule::during(secs(1)..secs(30))),
        ("{ during: { end: 2m } }", Schedule::during(secs(0)..secs(120))),
        ("{ probability: 0.000001 }", Schedule::probability(0.000001)),
        (
            "{ probability: .5, seed: 18446744073709551615, window: { start_occurrence: 1, end_occurrence: 5 } }",
            Schedule::probability(0.5).seed(u64::MAX).window(1..=5),
        ),
    ] {
        for key in ["schedule", "trigger"] {
            let rule = Rule::new(Fault::http_reset()).schedule(schedule.clone());
            assert_reads_as(&format!("type: http_reset, {key}: {text}"), rule);
        }
    }
}

#[test]
fn every_outcome_and_check_reads_as_its_method() {
    let any = Expect::survives;
    let cases = [
        ("outcome: survives", any()),
        ("outcome: recovers", Expect::recovers()),
        ("outcome: tolerates", Expect::tolerates()),
        ("outcome: gives_up", Expect::gives_up()),
        ("outcome: carries_on", Expect::carries_on()),
        ("outcome: ends_safely", Expect::ends_safely()),
        ("fails_with: NO_JITTER", Expect::fails_with(Reason::NoJitter)),
        ("allow: [NO_TIMEOUT]", any().allow(Reason::NoTimeout)),
        ("pair_each_failure: true", any().pair_each_failure()),
        ("max_attempts: 3", any().max_attempts(3)),
        ("min_attempts: 2", any().min_attempts(2)),
        ("error_contains: 503", any().error_contains("503")),
        ("falls_back_to: GET /cache", any().falls_back_to("GET /cache")),
        ("backoff: true", any().backoff()),
        ("jitter: true", any().jitter()),
        ("backoff: false, jitter: no, matches_baseline: false, pair_each_failure: false", any()),
        ("max_retry_rate: { count: 5, per: 1s }", any().max_retry_rate(5, secs(1))),
        ("max_in_flight: 4", any().max_in_flight(4)),
        ("max_open_connections: 4", any().max_open_connections(4)),
        ("max_turns: 9", any().max_turns(9)),
        ("max_wait: 1m", any().max_wait(secs(60))),
        ("whole_replies: true", any().whole_replies()),
        ("handles_tool_errors: true", any().handles_tool_errors()),
        ("fresh_sessions: true", any().fresh_sessions()),
        ("circuit_breaker: { failures: 3, cooldown: 30s }", any().circuit_breaker(3, secs(30))),
        ("hangs_up_within: 10s", any().hangs_up_within(secs(10))),
        ("finishes_within: 1h", any().finishes_within(secs(3600))),
        ("at_most_once: POST /charge", any().at_most_once("POST /charge")),
        ("never_calls: [/a, { tool: b }, /c]", {
            any().never_calls("/a").never_calls(Target::any().tool("b")).never_calls("/c")
        }),
        ("max_tokens: 1000", any().max_tokens(1000)),
        ("max_cost_usd: { limit: 1, per_call: 0.04 }", any().max_cost_usd(1.0, 0.04)),
        ("matches_baseline: true", any().matches_baseline()),
        ("output_contains: Paid", any().output_contains("Paid")),
        ("same_writes: true", any().same_writes()),
        ("harmless: POST /search", any().harmless("POST /search")),
        ("may_fail: [/a, /b]", any().may_fail("/a").may_fail("/b")),
        ("polls: /jobs/*", any().polls("/jobs/*")),
        ("no_crash: true", any().no_crash()),
        ("gives_up_with: [1, 2]", any().gives_up_with([1, 2])),
        ("failure_words: [kaputt, '503']", any().failure_words(["kaputt", "503"])),
    ];
    for (keys, expect) in &cases {
        let read = with(&format!("expect: {{ {keys} }}"));
        let written = read.standalone(&[], expect, "/project".as_ref());
        for cell in [read, cell(written)] {
            assert_eq!(format!("{:?}", cell.expect().unwrap()), format!("{expect:?}"), "{keys}");
        }
    }
    for key in SCENARIO.at("expect").unwrap().keys() {
        assert!(
            cases.iter().any(|(keys, _)| keys.starts_with(key.name)),
            "{} is untried",
            key.name
        );
    }
}

#[test]
fn only_the_workload_is_required() {
    let cell = with("");
    assert_eq!((cell.name(), cell.ignore(), cell.timeout()), ("case", None, secs(60)));
    assert!(cell.rules().is_empty() && cell.expect().is_none() && cell.exploration().is_none());
}

#[test]
fn the_top_level_keys_reach_the_plan() {
    let cell = with(
        "schema_version: 1\nname: größe\ndescription: For readers\nignore: slow\nclock: virtual\n\
         seed: 7\ntimeout_seconds: 0.5\nmax_requests: 9\ndry_run: true\nsuccess: { exit_code: 3 }\n\
         params: { retries: 2, country: no, zip: 010, on: true }\n\
         same_call: { ignore: [/nonce], ignore_query: [ts], headers: [X-Job] }",
    );
    let plan = &cell.settings.plan;
    assert_eq!((cell.name(), cell.ignore(), plan.clock), ("größe", Some("slow"), Clock::Virtual));
    assert_eq!((plan.seed, plan.timeout, plan.max_requests), (7, millis(500), 9));
    assert_eq!((plan.dry_run, plan.success_exit_code), (true, 3));
    let params = json!({ "retries": 2, "country": "no", "zip": "010", "on": true });
    assert_eq!(cell.settings.params, Some(params));
    let same_call = SameCall::new().ignore("/nonce").ignore_query("ts").header("x-job");
    assert_eq!(format!("{:?}", plan.same_call), format!("{same_call:?}"));
}

#[test]
fn explore_reads_as_its_builder() {
    let cell = with(
        "explore: { depth: 2, max_runs: 9, jobs: 3, shards: 4, target: /a, faults: [{ type: http_reset }] }",
    );
    let exploration = cell.exploration().unwrap();
    let explore = Explore::standard().depth(2).max_runs(9).jobs(3).faults([Fault::http_reset()]);
    assert_eq!((&exploration.explore, exploration.shards), (&explore, 4));
    assert_eq!(exploration.target, Some(Target::new("/a")));
    assert_eq!(with("explore: {}").exploration().unwrap().explore, Explore::standard());
}

#[test]
fn the_lists_under_explore_read_as_their_methods() {
    let cell = with(
        "explore:
  budget: 90s
  skip: [/a, { tool: b }]
  without: [{ type: http_error, status_code: 400 }]
  with: [{ type: http_disconnect }]
  must_survive: [{ target: /c }, { target: /d, faults: [{ type: http_reset }] }]
  known:
    - { finding: NO_TIMEOUT, target: /e, why: old }
    - { finding: TOO_SLOW, target: /f, why: new, faults: [{ type: http_hang }] }",
    );
    let explore = Explore::standard()
        .budget(secs(90))
        .skip("/a")
        .skip(Target::any().tool("b"))
        .without(Fault::http_error(400))
        .with(Fault::http_disconnect())
        .must_survive("/c", [])
        .must_survive("/d", [Fault::http_reset()])
        .known(Reason::NoTimeout, "/e", "old")
        .known_under(Reason::TooSlow, "/f", [Fault::http_hang()], "new");
    assert_eq!(cell.exploration().unwrap().explore, explore);
}

#[test]
fn what_agent_chaos_lets_pass_is_valid() {
    let cell = cell(
        "schema_version: 1\nname: lax\n\
         dependency: { type: http, base_url: 'http://localhost:1/', start: null }\n\
         workload: { command: [a], cwd: null, env: {}, name: ~, proxy_url_env: }\n\
         fault: { type: http_error, status_code: '503', target: { path: /a }, trigger: { occurrence: 0x10 } }\n\
         success: { exit_code: 2.0 }\ntimeout_seconds: '1e1'",
    );
    assert_eq!(cell.rules(), [Rule::new(Fault::http_error(503)).target("/a").schedule(16)]);
    assert_eq!((cell.settings.plan.success_exit_code, cell.timeout()), (2, secs(10)));
    assert!(with("fault:\ntimeout_seconds: .inf").rules().is_empty());
}
