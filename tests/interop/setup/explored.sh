#!/bin/sh
# Installs the agents that tests/explored runs, and the tools that cut them off from the network.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools/explored"
python="openai-agents==0.28.0 openai==3.76.1 mcp==1.30.0 anyio==4.16.0 httpx==0.29.0 httpx2==2.18.2 pydantic==2.14.4"
node="ai@6.0.347 @ai-sdk/mcp@1.0.102 @ai-sdk/openai@3.0.141 zod@4.6.7 @openai/codex@0.177.3"

missing=
command -v curl >/dev/null || missing="$missing curl"
command -v ip >/dev/null || missing="$missing iproute2"
command -v npm >/dev/null || missing="$missing nodejs npm"
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
if [ -n "$missing" ]; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
fi

[ "$(cat "$tools/installed" 2>/dev/null)" = "$python $node" ] && exit 0
rm -rf "$tools"
python3 -m venv "$tools/python"
# shellcheck disable=SC2086
"$tools/python/bin/pip" install --quiet --disable-pip-version-check $python
# shellcheck disable=SC2086
npm install --silent --ignore-scripts --prefix "$tools" $node
echo "$python $node" >"$tools/installed"
