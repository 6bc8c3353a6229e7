# Scenarios that together use every key and type. The tests split this file at each `---`.
workload: lookup
faults:
  - { type: http_latency, latency: 1.5s, jitter: 20ms, schedule: 2 }
  - { type: http_latency, latency_ms: 5, schedule: [1, 2] }
  - { type: http_error, status_code: 503, body: { a: 1 }, headers: { a: b }, retry_after: 1m 30s }
  - { type: http_rate_limit, retry_after_seconds: 2, hint: date, schedule: always }
  - { type: http_malformed_json, trigger: { occurrence: 1 } }
  - { type: http_disconnect, trigger: { occurrences: [1, 3] } }
  - { type: http_reset, retryable: false, schedule: { from: 1, to: 3 } }
  - { type: http_hang, target: { call: search }, schedule: { every: 3 } }
  - { type: http_lost_response, target: POST /charge, schedule: { first_attempts: 2 } }
  - { type: http_truncated_body, bytes: 9, schedule: { during: { start: 1s, end: 2s } } }
  - { type: http_error_page, status_code: 502, size: 1000 }
  - type: http_stale_connection
    schedule: { probability: 0.5, seed: 1, window: { start_occurrence: 1, end_occurrence: 5 } }
  - type: http_auth_expired
    target: { method: GET, path: /a, headers: { a: b }, json: { /a: 1 }, tool: a, fingerprint: abcd }
  - { type: rate_limit_storm, burst_count: 3 }
  - { type: token_timeout, hang: 30s }
  - { type: cascade, delay_between: 1s, stages: [{ type: http_error, status_code: 500 }] }
  - { type: stream_cut, after_events: 2 }
  - { type: stream_end_early, at: before_end, mid_event: true }
  - { type: stream_hang, at: 1 }
  - { type: stream_drip, at: tool_arguments, interval: 2s }
  - { type: stream_error, at: before_end, provider: openai_responses }
  - { type: stream_malformed_event, after_events: 0 }
  - { type: stream_slow, first: 1s, between: 5ms }
  - { type: stream_split }
  - { type: llm_overloaded }
  - { type: llm_quota_exhausted }
  - { type: llm_auth_error, invalid_key: true }
  - { type: llm_context_overflow }
  - { type: llm_length_cutoff }
  - { type: llm_refusal }
  - { type: llm_malformed_tool_call }
  - { type: mcp_tool_error }
  - { type: mcp_rpc_error, code: -32603 }
  - { type: mcp_session_expired }
  - { type: poisoned_response, strategy: policy_bypass, payload: a, pointer: /a }
  - { type: tcp_latency, latency: 1s, stream: upstream }
  - { type: tcp_bandwidth, rate: 10 }
  - { type: tcp_slicer, average_size: 8, size_variation: 2, delay: 1ms }
  - { type: tcp_slow_close, delay: 1s }
  - { type: tcp_timeout, timeout: 0s }
  - { type: tcp_reset }
  - { type: tcp_limit_data, bytes: 1 }
  - { type: tcp_down }
  - { type: grpc_status, code: UNAVAILABLE }
  - { type: grpc_status, code: 14 }
  - { type: http2_refused_stream }
  - { type: http2_goaway }
  - { type: http_held_response, delay: 1s }
  - { type: http_stalled_body, bytes: 1 }
  - { type: http_empty_body }
  - { type: http_error_as_200 }
  - { type: http_oversized_body, size: 1000 }
  - { type: http_stale_response }
  - { type: http_wrong_range, overlap: 1 }
  - { type: http_error, status_code: 413, after_upload: 10 }
  - { type: stream_repeat_event, at: before_end }
  - { type: stream_interleave }
  - { type: llm_no_choices }
  - { type: llm_empty_reply }
  - { type: llm_unknown_tool }
  - { type: llm_tool_loop }
  - { type: tcp_connect_hang }
  - { type: websocket_close, code: 1011, after_messages: 1 }
  - { type: workload_killed }
  - { type: workload_cancelled }
---
schema_version: 1
name: settings
description: Every setting
ignore: a sample
workload: lookup
clock: virtual
seed: 1
timeout: 5s
max_requests: 10
dry_run: true
redact: [/inbox/*]
params: { a: [1] }
same_call: { ignore: [/nonce], ignore_query: [ts], headers: [x-job], paths: [/orders/*], idempotency_key: /reference, credentials: [x-ticket] }
---
workload: { command: [run, 1], cwd: .., env: { A: 1 }, name: agent, proxy_url_env: API_URL }
success: { exit_code: 1 }
timeout_seconds: 0.5
expect: { fails_with: NO_BACKOFF }
---
workload: lookup
expect:
  outcome: recovers
  allow: [NO_TIMEOUT]
  pair_each_failure: true
  max_attempts: 3
  min_attempts: 2
  error_contains: busy
  falls_back_to: GET /cache
  backoff: true
  jitter: true
  max_retry_rate: { count: 5, per: 1s }
  max_in_flight: 4
  max_open_connections: 4
  max_turns: 20
  max_wait: 1m
  whole_replies: true
  handles_tool_errors: true
  fresh_sessions: true
  circuit_breaker: { failures: 3, cooldown: 30s }
  hangs_up_within: 10s
  finishes_within: 1m
  at_most_once: POST /charge
  never_calls: [/a, { tool: refund }]
  max_tokens: 1000
  max_cost_usd: { limit: 1, per_call: 0.04 }
  matches_baseline: true
  output_contains: Paid
  same_writes: true
  harmless: POST /search
  may_fail: [/metrics, { tool: title }]
  polls: GET /jobs/*
  no_crash: true
  gives_up_with: [1, 2]
  failure_words: [kaputt]
---
workload: lookup
explore: { depth: 2, max_runs: 9, jobs: 2, shards: 2, target: /a, faults: [{ type: http_reset }] }
---
workload: lookup
explore:
  set: thorough
  budget: 90s
  skip: [/a]
  without: [http_hang, { type: http_reset }]
  with: [{ type: http_disconnect }]
  must_survive: [{ target: /b, faults: [http_disconnect] }]
  known: [{ finding: NO_TIMEOUT, target: /c, why: old, faults: [{ type: http_hang }] }]
---
workload: lookup
dependency:
  type: mock
  routes:
    - { request: /a, status: 201, headers: { a: b }, json: { id: 7 } }
    - { request: { method: GET }, body: text }
    - { request: /b, file: body.json }
    - { request: /c, sse: [one, { two: 2 }] }
---
workload: lookup
dependency:
  type: http
  base_url: https://localhost:8443
  ca_file: body.json
  keep_host: true
  start: { command: [serve], readiness: { path: /health, timeout_seconds: 1 } }
---
workload: lookup
dependency: { type: tcp, address: "localhost:5432", start: { command: [db], readiness: { timeout: 1s } } }
---
workload: lookup
dependencies:
  a: { type: openai, replies: [{ text: hi, when: hello }, { text: bye }] }
  b: { type: anthropic, replies: [{ tool_call: { name: a, arguments: { b: 1 } } }] }
  c: { type: gemini, replies: [{ tool_calls: [{ name: a }] }] }
  d: { type: mcp, tools: { charge: { result: ok } }, routes: [{ request: /health }] }
  f:
    type: openai
    models: [m]
    context_window: 9
    count_own_turns: true
    replies: [{ thinking: a, text: b, tool_call: { name: c }, when_model: m, when_system: d }]
  g:
    type: mcp
    strict: true
    tools:
      a:
        result: ok
        description: b
        input_schema: { required: [id] }
        annotations: { title: c, readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false }
  e:
    type: mock
    routes:
      - request: { path: /a, query: { page: 2 } }
        responses: [{ status: 202 }, { sse: { events: [{ data: a, id: 1, event: b, retry: 1s }] } }]
---
x-error: &error { type: http_error }
fault: { <<: *error, target: { dependency: api } }
dependencies: { api: { type: mock } }
matrix: { workload: [a, b], fault.status_code: { low: 500, high: 503 } }
---
workload: { command: [a] }
service: { command: [a], cwd: ., env: { A: b }, readiness: { path: /health, timeout: 1s } }
---
workload: lookup
service: { command: [a], readiness: { timeout_seconds: 1 } }
---
workload: lookup
dependencies:
  tools: { type: mcp, transport: stdio, tools: { refund: { result: paid } } }
  files: { type: stdio, command: [a], cwd: ., env: { A: b } }
---
workload: lookup
dependency: { type: stdio, command: [a] }
faults:
  - { type: stdio_exit, after_call: true }
  - { type: stdio_hang }
  - { type: stdio_late_reply, delay: 1s }
  - { type: stdio_split }
  - { type: stdio_noise }
  - { type: stdio_stderr_flood, bytes: 100 }
---
workload: lookup
allow_network: true
dependencies:
  a: { type: mock, host: a.example.com }
  b: { type: http, base_url: "http://127.0.0.1:1", host: "b.example.com:8443" }
  c: { type: openai, replies: [{ text: a }], host: c.example.com }
  d: { type: mcp, tools: { a: { result: b } }, host: d.example.com }
---
workload: lookup
recording: recording.jsonl
