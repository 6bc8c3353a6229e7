#!/bin/sh
# Installs what tests/network needs: PostgreSQL, Redis and two Toxiproxy clients.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools/network"
mkdir -p "$tools"

missing=
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"
command -v redis-server >/dev/null || missing="$missing redis-server"
command -v npm >/dev/null || missing="$missing nodejs npm"
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
if [ -n "$missing" ]; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
fi

if ! "$tools/python/bin/python" -c 'import toxiproxy' 2>/dev/null; then
    python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install -q toxiproxy-python==0.1.1 future==1.0.0 requests==2.32.5
fi

if [ ! -d "$tools/node_modules/toxiproxy-node-client" ]; then
    npm install --silent --ignore-scripts --prefix "$tools" toxiproxy-node-client@4.1.0
fi
