# `get ADDRESS PATH` prints the status of a GET, or nothing if no reply came.
get() {
    exec 3<>"/dev/tcp/${1/://}"
    printf 'GET %s HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n' "$2" >&3
    head -c 12 <&3 2>/dev/null | cut -c 10-
    cat <&3 >/dev/null 2>&1
}
