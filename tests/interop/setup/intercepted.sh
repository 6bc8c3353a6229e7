#!/bin/sh
# Installs the clients that tests/intercepted runs beside the model SDKs, and mitmproxy.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
sh "$here/venv" mitmproxy mitmproxy==11.0.2

if ! command -v javac >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends default-jdk-headless
fi

# Older releases of Node take no proxy, and older ones of Python are lax about certificates.
tools="$here/../.tools/intercepted"
packages="nodejs=24 python=3.13 requests"
[ "$(cat "$tools/installed" 2>/dev/null)" = "$packages" ] && exit 0
command -v micromamba >/dev/null || { echo "install micromamba, which fetches $packages" >&2; exit 1; }
rm -rf "$tools"
# shellcheck disable=SC2086
micromamba create --quiet --yes --prefix "$tools" --channel conda-forge $packages
echo "$packages" >"$tools/installed"
