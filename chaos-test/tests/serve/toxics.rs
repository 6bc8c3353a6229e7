//! Each attribute reaches its fault. Times are lower bounds, which a slow machine cannot break.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn lossless_toxics_take_their_time_in_their_direction() {
    let rig = Rig::new();
    for (kind, attributes) in [
        ("latency", json!({ "latency": 70, "jitter": 20 })),
        ("bandwidth", json!({ "rate": 20 })),
        ("slicer", json!({ "average_size": 99, "delay": 6000 })),
        ("slow_close", json!({ "delay": 50 })),
    ] {
        for stream in ["downstream", "upstream"] {
            rig.must("POST /reset", Value::Null);
            rig.add(json!({ "type": kind, "stream": stream, "attributes": attributes }));
            let (client, server) = rig.connect();
            let (mut from, to) =
                if stream == "upstream" { (client, server) } else { (server, client) };
            let started = Instant::now();
            from.write_all(&pattern(1000)).unwrap();
            drop(from);
            assert_eq!(rest(&to), Ok(pattern(1000)));
            assert!(started.elapsed().as_millis() >= 50, "{kind} {stream}");
        }
    }
}

#[test]
fn a_changed_or_removed_toxic_lets_go_of_what_it_held() {
    let rig = Rig::new();
    rig.add(json!({ "name": "lag", "type": "latency", "attributes": { "latency": 3_600_000 } }));
    rig.add(json!({ "name": "stall", "type": "bandwidth" }));
    let (client, mut server) = rig.connect();
    passes(&client, &server);
    thread::spawn(move || server.write_all(&pattern(8 << 20)).unwrap());
    rig.must("PATCH /proxies/p/toxics/lag", json!({ "attributes": { "latency": 1 } }));
    rig.must("DELETE /proxies/p/toxics/stall", Value::Null);
    assert!(rest(&client) == Ok(pattern(8 << 20)));
}

#[test]
fn limit_data_delivers_exactly_that_much_to_a_client_that_is_still_sending() {
    let rig = Rig::new();
    rig.add(json!({ "type": "limit_data", "attributes": { "bytes": 100_000 } }));
    let (mut client, mut server) = rig.connect();
    client.write_all(&pattern(50_000)).unwrap();
    thread::spawn(move || (server.write_all(&pattern(200_000)), rest(&server)));
    assert!(rest(&client) == Ok(pattern(100_000)));
}

#[test]
fn the_server_sees_the_request_only_if_the_reset_is_downstream() {
    let rig = Rig::new();
    rig.add(json!({ "type": "reset_peer", "attributes": { "timeout": 50 } }));
    let (client, mut server) = rig.connect();
    passes(&client, &server);
    let started = Instant::now();
    server.write_all(b"reply").unwrap();
    assert_eq!(rest(&client), RESET);
    assert!(started.elapsed().as_millis() >= 50);

    rig.add(json!({ "type": "reset_peer", "stream": "upstream" }));
    let (mut client, mut server) = rig.connect();
    client.write_all(b"request").unwrap();
    assert_eq!(rest(&client), RESET);
    assert!(server.read(&mut [0]).is_err());
}

#[test]
fn a_timeout_of_zero_closes_when_it_is_removed() {
    let rig = Rig::new();
    rig.add(json!({ "name": "hole", "type": "timeout" }));
    let (client, mut server) = rig.connect();
    server.write_all(b"lost").unwrap();
    passes(&client, &server);
    rig.must("DELETE /proxies/p/toxics/hole", Value::Null);
    assert_eq!(rest(&client), CLOSED);
}

#[test]
fn disabling_moving_or_deleting_a_proxy_drops_its_connections() {
    let other = Rig::new();
    for (request, body, still_listens) in [
        ("POST /proxies/p", json!({ "enabled": false }), false),
        ("POST /proxies/p", json!({ "listen": "127.0.0.1:0" }), false),
        ("POST /proxies/p", json!({ "upstream": other.upstream.local_addr().unwrap() }), true),
        ("DELETE /proxies/p", Value::Null, false),
    ] {
        let rig = Rig::new();
        let (client, server) = rig.connect();
        passes(&client, &server);
        rig.must(request, body);
        assert_eq!((rest(&client), rest(&server)), (CLOSED, CLOSED));
        if still_listens {
            passes(&connect(rig.listen), &other.upstream.accept().unwrap().0);
        } else {
            assert!(TcpStream::connect(rig.listen).is_err());
        }
    }
}
