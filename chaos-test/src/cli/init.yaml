# yaml-language-server: $schema=scenario.schema.json

# What your program calls. Other types are openai, anthropic, gemini, mcp, http and tcp.
dependency:
  type: mock
  routes:
    - request: GET /customer/*
      json: { id: 7, name: Ada }

# Your program. It finds the dependency at $CHAOS_TEST_URL, or in a variable that `env` sets.
workload:
  command: [curl, --silent, --fail, --retry, 2, "${CHAOS_TEST_URL}/customer/7"]
  # env: { API_URL: "${CHAOS_TEST_URL}" }

# What goes wrong, on the first request. `chaos-test faults` lists the faults.
# To try all of them at every call, put `explore: { set: thorough }` in place of `fault` and `expect`.
fault: { type: http_error, status_code: 503 }

# What must happen.
expect: { outcome: recovers, max_attempts: 3 }
