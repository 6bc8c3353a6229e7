description: An exploration of a recording, with a known finding and a new one.
recording: ../recording-1.jsonl
allow_network: true
workload: { command: [bash, explore.sh] }
explore:
  set: thorough
  budget: 1h
  faults:
    - { type: http_error, status_code: 500 }
    - { type: http_error, status_code: 502 }
    - { type: http_error, status_code: 503 }
    - { type: http_reset }
  with: [{ type: http_error, status_code: 400 }]
  without: [http_reset]
  skip: [GET /health]
  must_survive: [{ target: GET /logo, faults: [{ type: http_error, status_code: 500 }] }]
  known:
    - finding: RECOVERY_NOT_OBSERVED
      target: GET /logo
      faults: [{ type: http_error, status_code: 503 }]
      why: The logo is a nicety.
