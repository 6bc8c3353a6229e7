#!/bin/sh
# Installs the SDKs that tests/cloud runs.
set -eu
venv="$(cd "$(dirname "$0")/.." && pwd)/.tools/cloud"
packages="botocore==1.45.8 grpcio==1.86.1 google-cloud-storage==3.18.2"

[ "$(cat "$venv/installed" 2>/dev/null)" = "$packages" ] && exit 0
if ! python3 -c 'import ensurepip' 2>/dev/null; then
    apt-get update -q
    apt-get install -qy python3-venv
fi
python3 -m venv --clear "$venv"
# shellcheck disable=SC2086
"$venv/bin/pip" install --quiet --disable-pip-version-check $packages
echo "$packages" >"$venv/installed"
