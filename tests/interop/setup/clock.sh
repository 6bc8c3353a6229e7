#!/bin/sh
# Installs Go, for tests/clock. The other scripts install the rest of its languages.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools/clock"
packages="go-nocgo"
[ "$(cat "$tools/installed" 2>/dev/null)" = "$packages" ] && exit 0
command -v micromamba >/dev/null || { echo "install micromamba, which fetches Go" >&2; exit 1; }
rm -rf "$tools"
micromamba create --quiet --yes --prefix "$tools" --channel conda-forge "$packages"
echo "$packages" >"$tools/installed"
