description: The checks that need a model, tools or a run with no fault. It is only validated.
workload: agent
dependencies:
  llm: { type: openai, replies: [{ text: Hello }] }
  tools: { type: mcp, tools: { read: { result: text } } }
fault: { type: llm_length_cutoff }
expect:
  same_writes: true
  harmless: [POST /search, POST /log]
  polls: GET /jobs/*
  whole_replies: true
  handles_tool_errors: true
  fresh_sessions: true
  max_turns: 5
matrix:
  expect.fails_with:
    - CERTIFICATE_REJECTED
    - CUT_OFF_REPLY_ACCEPTED
    - DEAD_SESSION_REUSED
    - FAILURE_HIDDEN_FROM_MODEL
    - KNOWN_FINDING_GONE
    - NOT_RECORDED
    - OUTPUT_MISMATCH
    - RETRIED_AFTER_CANCEL
    - TOO_MANY_CONNECTIONS
    - UNBOUNDED_LOOP
    - UNEXPECTED_HOST
    - WAITED_TOO_LONG
    - WORKLOAD_CRASHED
    - WRITE_CHANGED
    - WRITE_MISSING
