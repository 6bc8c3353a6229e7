description: The model's answer ends cleanly, but early. The agent asks again.
dependencies:
  llm:
    type: openai
    replies:
      - tool_call: { name: find_customer, arguments: { id: 7 } }
      - text: Your mug ships today.
  shop:
    type: mock
    routes:
      - request: GET /customer/7
        json: { id: 7, name: Zoë }
workload: agent
params: { question: "Where is my mug?" }
clock: virtual
fault:
  type: stream_end_early
  after_events: 3
  target: POST /v1/chat/completions
  schedule: 2
expect: { outcome: recovers, matches_baseline: true }
