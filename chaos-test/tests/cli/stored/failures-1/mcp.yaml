dependencies: { tools: { type: mcp, tools: { charge: { result: paid } } } }
workload: { command: [bash, client.sh, /mcp, mcp, "mcp-session-id: session-1"] }
explore:
  faults: [{ type: cascade, stages: [{ type: http_error, status_code: 503 }] }]
