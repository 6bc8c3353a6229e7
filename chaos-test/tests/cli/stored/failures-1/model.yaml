dependencies: { llm: { type: openai, replies: [{ text: Hello }] } }
workload: { command: [bash, client.sh, /v1/chat/completions, model] }
explore:
  faults: [{ type: cascade, stages: [{ type: http_error, status_code: 503 }] }]
