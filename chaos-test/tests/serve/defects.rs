//! One test for each way in which Toxiproxy misbehaves and this server must not.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::process::Serve;
use crate::support::*;

#[test]
fn a_half_close_loses_nothing_in_either_direction() {
    let rig = Rig::new();
    for toxic in ["noop", "latency"] {
        rig.add(json!({ "type": toxic }));
        let ((a, b), (c, d)) = (rig.connect(), rig.connect());
        for (mut first, mut second) in [(a, b), (d, c)] {
            first.write_all(b"question").unwrap();
            first.shutdown(Shutdown::Write).unwrap();
            assert_eq!(rest(&second), Ok(b"question".to_vec()));
            thread::spawn(move || second.write_all(&pattern(1 << 20)).unwrap());
            assert!(rest(&first) == Ok(pattern(1 << 20)));
        }
    }
}

#[test]
fn a_reset_arrives_as_a_reset() {
    let rig = Rig::new();
    let ((a, b), (c, d)) = (rig.connect(), rig.connect());
    for (resets, other) in [(a, b), (d, c)] {
        passes(&resets, &other);
        reset(resets);
        assert_eq!(rest(&other), RESET);
    }
}

#[test]
fn reset_peer_resets_an_open_connection() {
    let rig = Rig::new();
    let (client, mut server) = rig.connect();
    passes(&server, &client);
    rig.add(json!({ "type": "reset_peer" }));
    server.write_all(b"reply").unwrap();
    assert_eq!(rest(&client), RESET);
}

#[test]
fn reset_peer_at_toxicity_zero_does_nothing() {
    let rig = Rig::new();
    rig.add(json!({ "type": "reset_peer", "toxicity": 0 }));
    let (client, server) = rig.connect();
    passes(&server, &client);
    drop(server);
    assert_eq!(rest(&client), CLOSED);
}

#[test]
fn data_does_not_restart_a_timeout() {
    let rig = Rig::new();
    rig.add(json!({ "type": "timeout", "attributes": { "timeout": 200 } }));
    let (client, mut server) = rig.connect();
    thread::spawn(move || {
        while server.write_all(b"more").is_ok() {
            thread::sleep(Duration::from_millis(5));
        }
    });
    assert_eq!(rest(&client), CLOSED);
}

#[test]
fn the_same_seed_repeats_a_run() {
    let survivors = |seed| {
        let rig = Rig::of(Serve::start(program(), &["--seed", seed]));
        rig.add(json!({ "type": "limit_data", "toxicity": 0.5 }));
        let survives = |_| {
            let (mut client, mut server) = rig.connect();
            server.write_all(b"x").unwrap();
            client.read(&mut [0]).unwrap() == 1
        };
        (0..64).map(survives).collect::<Vec<_>>()
    };
    let run = survivors("1");
    assert!((20..=44).contains(&run.iter().filter(|survived| **survived).count()), "{run:?}");
    assert_eq!(run, survivors("1"));
    assert_ne!(run, survivors("2"));
}

#[test]
fn an_invalid_toxic_is_refused_by_field_and_changes_nothing() {
    let rig = Rig::new();
    rig.add(json!({ "name": "lag", "type": "latency", "attributes": { "latency": 1 } }));
    let before = rig.must("GET /proxies", Value::Null);
    let refused = |request, field: &str, toxic: Value| {
        let (status, reply) = rig.call(request, toxic.clone());
        let named =
            reply["error"].as_str().is_some_and(|text| text.contains(&format!("`{field}`")));
        assert!(status == 400 && named, "{toxic}: {status} {reply}");
    };
    for (field, kind, attributes) in [
        ("average_size", "slicer", json!({})),
        ("size_variation", "slicer", json!({ "average_size": 4, "size_variation": 4 })),
        ("rate", "bandwidth", json!({ "rate": -1 })),
        ("timeout", "timeout", json!({ "timeout": u64::MAX })),
        ("bytes", "noop", json!({ "bytes": 1 })),
    ] {
        refused("POST /proxies/p/toxics", field, json!({ "type": kind, "attributes": attributes }));
    }
    for (field, mut toxic) in [
        ("latncy", json!({ "attributes": { "latncy": 100 } })),
        ("latency", json!({ "attributes": { "jitter": 9, "latency": -5 } })),
        ("latency", json!({ "attributes": { "latency": 1.5 } })),
        ("latency", json!({ "attributes": { "latency": "1" } })),
        ("latency", json!({ "latency": 100 })),
        ("attributes", json!({ "attributes": [] })),
        ("toxicity", json!({ "toxicity": 7 })),
    ] {
        toxic["type"] = json!("latency");
        refused("POST /proxies/p/toxics", field, toxic.clone());
        refused("PATCH /proxies/p/toxics/lag", field, toxic);
    }
    assert_eq!(rig.must("GET /proxies", Value::Null), before);
}

#[test]
fn a_listen_without_a_host_binds_loopback() {
    let rig = Rig::new();
    assert!(rig.serve.url.starts_with("http://127.0.0.1:"));
    for (name, listen) in [("empty", ""), ("port", ":0")] {
        let bound = rig.create(json!({ "name": name, "listen": listen, "upstream": rig.listen }));
        assert_eq!(bound.ip(), Ipv4Addr::LOCALHOST);
    }
}

#[test]
fn populating_nothing_answers_an_empty_list() {
    assert_eq!(Rig::new().call("POST /populate", json!([])), (201, json!({ "proxies": [] })));
}

#[test]
fn a_toxic_that_no_release_of_toxiproxy_has_is_refused() {
    let rig = Rig::new();
    for kind in ["packet_loss", "reorder"] {
        let toxic = json!({ "type": kind, "attributes": { "loss_rate": 0.5 } });
        let (status, reply) = rig.call("POST /proxies/p/toxics", toxic);
        assert_eq!((status, &reply["error"]), (400, &json!("invalid toxic type")));
    }
}
