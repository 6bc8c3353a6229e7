#!/bin/sh
# Usage: client.sh URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes.
for factor in 1 2 4 8 16; do
    hint=$(curl --silent --fail --output /dev/null --max-time "$2" --write-out '%header{retry-after}' "$1") && exit 0
    [ "$4" = obey ] || hint=
    sleep "${hint:-$(awk "BEGIN { print $3 * $factor }")}"
done
exit 1
