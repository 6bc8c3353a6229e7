workload: answer
clock: virtual
dependencies:
  llm:
    type: openai
    replies:
      - tool_call: { name: find_customer, arguments: { id: 7 } }
      - tool_call: { name: refund, arguments: { customer: 7, cents: 500 } }
      - text: Refunded 5 €, Zoë.
  shop:
    type: mock
    routes:
      - { request: GET /customer/7, json: { id: 7 } }
      - { request: POST /refunds, json: { status: paid } }
expect:
  outcome: ends_safely
  min_attempts: 2
  max_attempts: 4
  at_most_once: POST /refunds
