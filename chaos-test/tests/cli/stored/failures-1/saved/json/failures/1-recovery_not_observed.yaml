dependency: { type: mock }
workload:
  command: [bash, client.sh, "/orders?b=2&a=%C3%A9", json]
  cwd: ../../..
fault:
  type: cascade
  stages:
    - { type: http_error, status_code: 503 }
  target: { method: POST, path: /orders, fingerprint: "929630ff4b8a" }
  schedule: 1
expect: { outcome: ends_safely }
