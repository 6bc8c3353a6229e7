name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # The interop tests install Debian's PostgreSQL, Redis and Chromium, as root.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: apt-get update && apt-get install -y nodejs npm python3-pip python3-venv python-is-python3
      - run: bash .ci/run
