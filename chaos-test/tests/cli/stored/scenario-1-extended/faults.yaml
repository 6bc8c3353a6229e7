description: Faults with their parameters, in a dry run.
dry_run: true
dependencies:
  shop: { type: mock }
  llm: { type: openai, replies: [{ text: Hello }] }
  tools: { type: mcp, transport: stdio, tools: { read: { result: text } } }
workload: { command: ["true"] }
faults:
  - { type: grpc_status, code: UNAVAILABLE, retry_after: 2s }
  - { type: http_empty_body, retryable: true }
  - { type: http_error, status_code: 503, after_upload: 100 }
  - { type: http_error_as_200, provider: openai, retryable: false }
  - { type: http_held_response, delay: 2s, retryable: true }
  - { type: http_oversized_body, size: 4096 }
  - { type: http_rate_limit, retry_after: 1500ms, hint: fraction }
  - { type: http_rate_limit, retry_after: 1s, hint: negative }
  - { type: http_rate_limit, retry_after: 1s, hint: past_date }
  - { type: http_stale_response }
  - { type: http_stalled_body, bytes: 3, retryable: true }
  - { type: http_wrong_range, overlap: 1 }
  - { type: llm_auth_error, invalid_key: true }
  - { type: llm_empty_reply, provider: openai, retryable: true }
  - { type: llm_no_choices, provider: openai, retryable: true }
  - { type: llm_tool_loop, provider: openai }
  - { type: llm_unknown_tool, provider: openai }
  - { type: stdio_exit, after_call: true, retryable: true }
  - { type: stdio_hang, retryable: true }
  - { type: stdio_late_reply, delay: 1s }
  - { type: stdio_noise }
  - { type: stdio_split }
  - { type: stdio_stderr_flood, bytes: 4096 }
  - { type: stream_interleave, provider: openai }
  - { type: stream_repeat_event, at: before_end, provider: openai }
  - { type: stream_repeat_event, after_events: 2 }
  - { type: tcp_connect_hang, retryable: true, target: { dependency: shop } }
  - { type: websocket_close, code: 1011, after_messages: 2, retryable: true }
  - { type: workload_cancelled }
  - { type: workload_killed }
