schema_version: 1
name: stored
description: A rate limit, then a 503, against a client that never waits.
dependencies:
  shop:
    type: mock
    routes:
      - request: POST /customer/*
        json: { id: 7 }
  llm:
    type: openai
    replies: [{ text: Hello }]
workload:
  command: [bash, agent.sh, 3]
  env: { BODY: "{}" }
faults:
  - type: http_rate_limit
    retry_after: 600s
    target: { dependency: shop, path: /customer/* }
    schedule: 1
  - type: cascade
    stages: [{ type: http_error, status_code: 503 }]
    schedule: { from: 2, to: 2 }
same_call: { ignore_query: [ts] }
seed: 7
timeout: 60s
expect:
  fails_with: RETRY_AFTER_IGNORED
  max_attempts: 3
  never_calls: POST /refunds
