dependency: { type: mock }
workload: { command: [bash, client.sh, /orders, gzip, "content-encoding: gzip"] }
explore:
  faults: [{ type: cascade, stages: [{ type: http_error, status_code: 503 }] }]
