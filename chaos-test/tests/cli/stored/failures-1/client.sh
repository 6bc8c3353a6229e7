# client.sh PATH KIND [HEADER]: posts each of bodies/KIND-* and retries it once, but ignores what
# the last is answered. That is the bug which each saved failure shows.
path=$1 kind=$2 header=${3:-x-nothing: 0}
post() {
    exec 3<>"/dev/tcp/${CHAOS_TEST_ADDR/://}"
    printf 'POST %s HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-type: application/json\r\n' "$path" >&3
    printf 'accept: application/json, text/event-stream\r\n%s\r\ncontent-length: %d\r\n\r\n' "$header" "$(wc -c <"$1")" >&3
    cat "$1" >&3
    reply=$(cat <&3)
    [ "${reply:9:3}" = 200 ]
}
bodies=("bodies/$kind"-*)
last=${bodies[${#bodies[@]}-1]}
for body in "${bodies[@]}"; do
    post "$body" || [ "$body" = "$last" ] || post "$body" || exit 1
done
