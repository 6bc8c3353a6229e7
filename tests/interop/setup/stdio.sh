#!/bin/sh
# Installs the MCP SDKs whose clients and servers tests/stdio runs.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
sh "$here/venv" stdio mcp==2.4.1

tools="$here/../.tools/stdio"
node="@modelcontextprotocol/sdk@1.32.3 zod@4.6.7"
[ "$(cat "$tools/installed-node" 2>/dev/null)" = "$node" ] && exit 0
if ! command -v npm >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends nodejs npm
fi
# shellcheck disable=SC2086
npm install --silent --ignore-scripts --prefix "$tools" $node
echo "$node" >"$tools/installed-node"
