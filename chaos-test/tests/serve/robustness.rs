use std::io::Write;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use crate::support::*;

/// The reset may be so quick that it fails the connect.
fn is_reset(address: SocketAddr) -> bool {
    let outcome = TcpStream::connect(address).map_err(|error| error.kind());
    outcome.and_then(|client| rest(&client)) == RESET
}

#[test]
fn no_request_stops_the_server_or_disturbs_a_proxy() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    let api = rig.serve.url.trim_start_matches("http://").parse().unwrap();
    let post = |length: usize, body: &str| {
        format!("POST /proxies HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}").into_bytes()
    };
    let mut stalled = connect(api);
    stalled.write_all(&post(100, "{")).unwrap();
    for (request, status) in [
        (pattern(5000), "400"),
        (post(100, "{}"), "400"),
        (post(100_000, &"[".repeat(100_000)), "400"),
        (post((1 << 20) + 1, &" ".repeat((1 << 20) + 1)), "413"),
        (b"GET /proxies/%ff%00 HTTP/1.1\r\n\r\n".to_vec(), "404"),
        (b"OPTIONS * HTTP/1.1\r\n\r\n".to_vec(), "404"),
    ] {
        let mut socket = connect(api);
        socket.write_all(&request).unwrap();
        _ = socket.shutdown(Shutdown::Write);
        let reply = String::from_utf8(rest(&socket).unwrap()).unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply}");
    }
    rig.must("GET /proxies/p", Value::Null);
    passes(&client, &server);
}

#[test]
fn an_upstream_that_refuses_resets_the_client() {
    let rig = Rig::new();
    let not_listening = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    not_listening.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let upstream = not_listening.local_addr().unwrap().as_socket();
    assert!(is_reset(rig.create(json!({ "name": "gone", "upstream": upstream }))));
}

#[test]
fn a_proxy_does_not_connect_to_itself() {
    let rig = Rig::new();
    rig.must("POST /proxies/p", json!({ "upstream": rig.listen }));
    assert!(is_reset(rig.listen));
}

#[test]
fn a_client_that_does_not_read_holds_the_server_back() {
    let rig = Rig::new();
    rig.add(json!({ "type": "latency", "attributes": { "latency": 1 } }));
    let (_client, mut server) = rig.connect();
    server.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    let megabyte = pattern(1 << 20);
    assert!((0..256).any(|_| server.write_all(&megabyte).is_err()));
}

#[cfg(unix)]
#[test]
fn running_out_of_file_descriptors_does_not_end_the_accept_loop() {
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -n 48 && exec "$0" "$@""#]).arg(program().get_program());
    let rig = Rig::of(crate::process::Serve::start(limited, &[]));
    let upstream = rig.upstream.try_clone().unwrap();
    std::thread::spawn(move || {
        for server in upstream.incoming().flatten() {
            std::thread::spawn(move || std::io::copy(&mut &server, &mut &server));
        }
    });
    let echoes = |mut client: &TcpStream, wait| {
        _ = client.set_read_timeout(Some(Duration::from_millis(wait)));
        client.write_all(b"x").is_ok() && client.peek(&mut [0]).is_ok_and(|count| count == 1)
    };
    let crowd: Vec<_> = (0..64).flat_map(|_| TcpStream::connect(rig.listen)).collect();
    assert!(!crowd.iter().all(|client| echoes(client, 100)));
    drop(crowd);
    let served = |_| TcpStream::connect(rig.listen).is_ok_and(|client| echoes(&client, 10_000));
    assert!((0..10_000).any(served));
}
