#!/bin/sh
# Installs Chromium, in which the HTML report is checked.
set -eu

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium fonts-dejavu-core
fi
