description: A service, hosts, stdio, and the keys of scripted models, tools, routes and checks.
allow_network: true
service:
  command: [chaos-test, serve, --port, "${CHAOS_TEST_PORT}"]
  cwd: .
  env: { SHOP: "${CHAOS_TEST_URL_SHOP}" }
  readiness: { path: /version, timeout: 60s }
dependencies:
  shop:
    type: mock
    host: shop.example.com
    routes:
      - request: { method: GET, path: /orders/*, query: { page: 1 } }
        headers: { x-shop: open }
        responses:
          - { status: 200, json: { id: 7 } }
          - { headers: { x-again: 1 }, body: again }
          - { file: get.sh }
          - { sse: [one, two] }
      - request: GET /feed
        sse: { events: [{ data: { cents: 500 }, id: 1, event: paid, retry: 2s }] }
      - { request: GET /inbox/*, body: empty }
  real:
    type: http
    base_url: http://127.0.0.1:${CHAOS_TEST_PORT}
    host: real.example.com
    keep_host: true
    start:
      command: [chaos-test, serve, --port, "${CHAOS_TEST_PORT}"]
      readiness: { timeout_seconds: 60 }
  openai: &model
    type: openai
    host: openai.example.com
    models: [small, large]
    context_window: 8000
    count_own_turns: true
    routes: [{ request: GET /health, body: fine }]
    replies:
      - { text: Hello, thinking: A greeting., when_model: small, when_system: be brief }
      - { text: Hello again }
  anthropic: { <<: *model, type: anthropic, host: anthropic.example.com }
  gemini: { <<: *model, type: gemini, host: gemini.example.com }
  tools:
    type: mcp
    transport: http
    host: tools.example.com
    strict: true
    routes: [{ request: GET /health, body: fine }]
    tools:
      lookup:
        result: Ada
        description: Finds a customer.
        input_schema: { type: object }
        annotations:
          title: Look up
          readOnlyHint: true
          destructiveHint: false
          idempotentHint: true
          openWorldHint: false
  scripted: { type: mcp, transport: stdio, tools: { read: { result: text } } }
  program: { type: stdio, command: [cat], cwd: ., env: { MODE: quiet } }
workload: { command: [bash, keys.sh] }
fault:
  type: http_error
  status_code: 503
  target: { dependency: shop, path: /orders/*, query: { page: 1 } }
redact: [/inbox/*]
same_call: { paths: [/carts/*], idempotency_key: x-request-key, credentials: [x-shop-key] }
expect:
  output_contains: "200"
  no_crash: true
  gives_up_with: [3]
  failure_words: [unlucky]
  may_fail: GET /feed
  max_open_connections: 8
  max_wait: 1h
