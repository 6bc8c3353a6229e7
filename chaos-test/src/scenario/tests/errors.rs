use super::{assert_refused, error, with};

#[test]
fn an_error_shows_the_place_the_line_and_the_nearest_name() {
    let text = "workload: lookup\nfault:\n  type: http_eror\n";
    let message = "\
error: invalid `type`: unknown name `http_eror`
 --> case.yaml:3:9
  |
3 |   type: http_eror
  |         ^^^^^^^^^
  |
  = help: did you mean `http_error`?";
    assert_eq!(error(text), message);
}

/// Each case follows a first line that names the workload.
#[track_caller]
fn assert_all_refused(cases: &[(&str, &str, &str)]) {
    for (keys, place, words) in cases {
        assert_refused(format!("workload: lookup\n{keys}\n"), place, words);
    }
}

#[test]
#[rustfmt::skip]
fn a_wrong_name_gets_the_nearest_valid_one() {
    assert_all_refused(&[
        ("falut: { type: http_reset }", "2:1", "did you mean `fault`?"),
        ("fault: { typ: http_reset }", "2:10", "did you mean `type`?"),
        ("fault: { type: reset }", "2:16", "did you mean `tcp_reset`?"),
        ("fault: { type: http_error, status: 503 }", "2:28", "did you mean `status_code`?"),
        ("fault: { type: http_error, statusCode: 503 }", "2:28", "did you mean `status_code`?"),
        ("fault: { type: http_reset, jitter: 1s }", "2:28", "expected one of: type, target, schedule, trigger, retryable"),
        ("fault: { type: http_reset, schedule: alwys }", "2:38", "did you mean `always`?"),
        ("fault: { type: grpc_status, code: unavailable }", "2:35", "did you mean `UNAVAILABLE`?"),
        ("fault: { type:http_reset }", "2:10", "put a space after `type:`"),
        ("fault:\n  type: http_reset\n  expect: {}", "4:3", "is not indented"),
        ("expect: { outcome: recover }", "2:20", "did you mean `recovers`?"),
        ("expect: { fails_with: RetryAfterIgnored }", "2:23", "did you mean `RETRY_AFTER_IGNORED`?"),
        ("expect: { allow: [NO_JITTER] }", "2:19", "RETRY_AFTER_IGNORED, RETRIED_PERMANENT_ERROR"),
        ("dependency: { type: open_ai }", "2:21", "did you mean `openai`?"),
        ("dependencies: { tools: { type: mock } }\nexpect: { never_calls: { dependency: tool } }", "3:38", "did you mean `tools`?"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_wrong_value_names_its_key_and_what_is_valid() {
    assert_all_refused(&[
        ("schema_version: 2", "2:17", "invalid `schema_version`: must be 1, got 2"),
        ("fault: http_reset", "2:8", "such as `{ type: http_reset }`"),
        ("fault: { type: http_error }", "2:16", "this `http_error` needs `status_code`"),
        ("fault: { type: http_latency }", "2:16", "needs one of `latency`, `latency_ms`"),
        ("fault: { type: http_error, status_code: 200 }", "2:41", "must be 400 to 599, got 200"),
        ("fault: { type: http_error, status_code: 70000 }", "2:41", "must be 400 to 599, got 70000"),
        ("fault: { type: http_latency, latency: 250 }", "2:39", "the duration has no unit"),
        ("fault: { type: http_latency, latency: 5M }", "2:39", "must be a duration"),
        ("fault: { type: http_latency, latency: 1s, latency_ms: 1 }", "2:43", "exclude each other"),
        ("fault: { type: http_reset, schedule: 0 }", "2:38", "must be 1 or more, got 0"),
        ("fault: { type: http_reset, schedule: 1..3 }", "2:38", "{ from: 1, to: 3 }"),
        ("fault: { type: http_reset, schedule: { every: 2, seed: 1 } }", "2:50", "`seed` needs `probability`"),
        ("fault: { type: http_reset, schedule: { every: 2, from: 1 } }", "2:50", "exclude each other"),
        ("fault: { type: http_reset, schedule: }", "2:28", "invalid `schedule`"),
        ("expect:\n  max_attempts:", "3:3", "invalid `max_attempts`: must be a whole number"),
        ("expect: { outcome: recovers, fails_with: TOO_SLOW }", "2:30", "exclude each other"),
        ("expect:\n  never_calls: POST /a, POST /b", "3:16", "several targets in one"),
        ("seed: 010", "2:7", "a leading zero"),
        ("seed: -1", "2:7", "must be 0 or more, got -1"),
        ("ignore: false", "2:9", "must be the reason"),
        ("timeout_seconds: 1e300", "2:18", "invalid `timeout_seconds`"),
        ("dependency: { type: mock, routes: [{ request: /a, sse: [[DONE]] }] }", "2:57", "quote text such as"),
    ]);
    assert_refused("name: a\n", "1:1", "needs `workload`");
    assert_refused("workload: { command: python a.py }", "1:22", "must be a list");
    assert_refused("workload: { command: [a], env: { A: } }", "1:34", "has no value");
    assert_refused("workload: { command: [a], proxy_url_env: 1A }", "1:42", "a variable's name");
}

#[test]
#[rustfmt::skip]
fn an_error_of_the_plan_points_at_its_key() {
    assert_all_refused(&[
        ("timeout_seconds: 0", "2:18", "invalid `timeout`: must be above 0s"),
        ("faults:\n  - type: http_reset\n  - type: http_error_page\n    status_code: 502\n    size: 3", "6:11", "invalid `size`"),
        ("fault:\n  type: cascade\n  stages:\n    - { type: stream_drip, at: 1, interval: 0s }", "5:45", "invalid `interval`"),
        ("fault:\n  type: cascade\n  stages: [{ type: tcp_down }]", "4:3", "cannot be a stage"),
        ("fault:\n  type: http_reset\n  trigger: [2, 1]", "4:12", "strictly increasing"),
        ("fault:\n  type: http_reset\n  trigger:\n    probability: 0.1234567", "5:18", "six decimals"),
        ("fault:\n  type: http_reset\n  target: customer", "4:11", "starts with `/`"),
        ("fault:\n  type: http_reset\n  target:\n    method: GET\n    path: a", "6:5", "starts with `/`"),
        ("fault:\n  type: tcp_down\n  target: /a", "4:11", "acts on connections"),
        ("dependency: { type: tcp, address: 'a:1' }\nfault:\n  type: http_reset", "4:9", "needs an HTTP dependency"),
        ("expect:\n  backoff: true\n  finishes_within: 0s", "4:20", "invalid `finishes_within`"),
        ("fault: { type: http_reset }\nexplore: {}", "3:1", "it picks the faults itself"),
        ("same_call:\n  ignore: [nonce]", "3:3", "must be a JSON pointer"),
        ("dependency: { type: http, base_url: localhost }", "2:37", "invalid `base_url`: must be a URL"),
        ("dependency: { type: http, base_url: 'tcp://a:1' }", "2:37", "http:// or https://"),
        ("dependency: { type: tcp, address: db }", "2:35", "invalid `address`: the URL needs a port"),
        ("dependency: { type: tcp, address: 'a:${CHAOS_TEST_PORT}' }", "2:35", "needs a `start`"),
        ("dependency: { type: http, base_url: 'http://a', ca_file: a }", "2:58", "needs an https://"),
        ("dependency: { type: mock, routes: [{ request: /a, file: gone }] }", "2:57", "cannot read the file"),
    ]);
}

#[test]
fn a_workload_that_is_not_registered_gets_the_nearest_that_is() {
    let message = with("").unknown_workload(&["pay", "look_ups"]).to_string();
    assert!(
        message.contains("case.yaml:1:11") && message.contains("did you mean `look_ups`?"),
        "{message}"
    );
}

#[test]
fn a_line_as_long_as_a_file_may_be_is_refused_without_a_hang() {
    let text = format!("workload: a\nname: {}\"", " ".repeat(1_000_000));
    assert_refused(text, "2:1000007", "invalid YAML");
}
