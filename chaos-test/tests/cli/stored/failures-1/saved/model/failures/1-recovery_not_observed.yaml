dependencies:
  llm:
    type: openai
    replies:
      - { text: Hello }
workload:
  command: [bash, client.sh, /v1/chat/completions, model]
  cwd: ../../..
fault:
  type: cascade
  stages:
    - { type: http_error, status_code: 503 }
  target:
    method: POST
    path: /v1/chat/completions
    fingerprint: d225c47c96bf
  schedule: 1
expect: { outcome: ends_safely }
