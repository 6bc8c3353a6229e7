description: A lookup outlasts a few server errors.
dependency:
  type: mock
  routes:
    - request: GET /customer/*
      json: { id: 7, name: Zoë }
workload: lookup
clock: virtual
fault: { type: http_error, status_code: 503, schedule: 1 }
expect: { outcome: recovers, max_attempts: 4 }
matrix:
  fault.status_code: [500, 503]
  fault.schedule: { once: 1, thrice: [1, 2, 3] }
