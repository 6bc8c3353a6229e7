dependency: { type: mock }
workload:
  command: [bash, client.sh, /orders, gzip, "content-encoding: gzip"]
  cwd: ../../..
fault:
  type: cascade
  stages:
    - { type: http_error, status_code: 503 }
  target: { method: POST, path: /orders, fingerprint: "344f0dc92ff9" }
  schedule: 1
expect: { outcome: ends_safely }
