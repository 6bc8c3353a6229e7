#!/bin/sh
# Fetches Agent Chaos's source distribution, and a Python for the two programs its scenarios start.
set -eu

version=0.5.0
sha256=73b24eb23ff8967293ebcac66cdb9e88c67b3e0b70637409330c2a9c1b724ea3
packages="httpx==0.29.0 starlette==0.52.1 uvicorn==0.58.0"

home="$(cd "$(dirname "$0")/.." && pwd)/.tools/agent-chaos"
wanted="$home $version $packages"
if [ "$(cat "$home/installed" 2>/dev/null)" = "$wanted" ] && "$home/venv/bin/python" -c ''; then
    exit 0
fi

if ! python3 -c 'import ensurepip, venv' 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq python3 python3-venv
fi

rm -rf "$home"
mkdir -p "$home/source"
python3 -m venv "$home/venv"
pip() { "$home/venv/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }
# shellcheck disable=SC2086
pip install $packages
pip download --no-deps --no-binary agent-chaos-runner --ignore-requires-python \
    --dest "$home" "agent-chaos-runner==$version"

archive="$home/agent_chaos_runner-$version.tar.gz"
echo "$sha256  $archive" | sha256sum --check --quiet
tar -xzf "$archive" -C "$home/source" --strip-components 1
echo "$wanted" > "$home/installed"
