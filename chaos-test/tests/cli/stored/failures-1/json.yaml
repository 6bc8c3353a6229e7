dependency: { type: mock }
workload: { command: [bash, client.sh, "/orders?b=2&a=%C3%A9", json] }
explore:
  faults: [{ type: cascade, stages: [{ type: http_error, status_code: 503 }] }]
