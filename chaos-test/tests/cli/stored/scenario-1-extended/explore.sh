# It retries a 500, asks for a file that was never recorded after a 502, and ignores all else.
. ./get.sh
case $(get "$CHAOS_TEST_ADDR_FILES" /logo) in
500) get "$CHAOS_TEST_ADDR_FILES" /logo >/dev/null ;;
502) get "$CHAOS_TEST_ADDR_FILES" /spare >/dev/null; exit 1 ;;
esac
