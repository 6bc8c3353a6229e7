#!/bin/sh
# Installs the official Python SDKs that tests/agents runs as command workloads.
set -eu
venv="$(cd "$(dirname "$0")/.." && pwd)/.tools/agents"
packages="openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0"

[ "$(cat "$venv/installed" 2>/dev/null)" = "$packages" ] && exit 0
if ! python3 -c 'import ensurepip' 2>/dev/null; then
    apt-get update -q
    apt-get install -qy python3-venv
fi
python3 -m venv --clear "$venv"
# shellcheck disable=SC2086
"$venv/bin/pip" install --quiet --disable-pip-version-check $packages
echo "$packages" >"$venv/installed"
