dependencies:
  tools:
    type: mcp
    tools:
      charge: { result: paid }
workload:
  command: [bash, client.sh, /mcp, mcp, "mcp-session-id: session-1"]
  cwd: ../../..
fault:
  type: cascade
  stages:
    - { type: http_error, status_code: 503 }
  target: { tool: charge, fingerprint: "654e641a8187" }
  schedule: 1
expect: { outcome: ends_safely }
