//! What servers take is carried, and what the proxy refuses is logged.

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, answering, ok};
use chaos_test_e2e::{assert_findings, statuses};

fn forbidding_deletes() -> Experiment {
    Experiment::new().expect(Expect::survives().never_calls("DELETE /users"))
}

#[test]
fn a_raw_target_reaches_the_upstream_as_it_was_sent() {
    let mirror = answering(|request| ok([request.head.into_bytes(), request.body].concat()));
    let session = Experiment::new().upstream(format!("{mirror}/v1")).start().unwrap();
    let mut peer = Peer::connect(session.addr());
    for target in [r#"/a?q={"id":1}&r=%22"#, "/plain", "/<a>/`b`?c=<d>"] {
        let body = "GET /?<> HTTP/1.1\r\n\r\n";
        let request =
            format!("POST {target} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let seen = peer.send(request).reply();
        assert!(seen.text().starts_with(&format!("POST /v1{target} HTTP/1.1\r\n")), "{seen:?}");
        assert!(seen.text().ends_with(body));
    }
    assert_eq!(session.finish(()).calls()[2].path(), "/<a>/`b`");
}

#[test]
fn a_raw_target_is_judged_like_any_other() {
    for query in [&br#"{"id":1}"#[..], b"a<b", b"caf\xe9"] {
        let session = forbidding_deletes().start().unwrap();
        let request = [b"DELETE /users?q=", query, b" HTTP/1.1\r\n\r\n"].concat();
        assert_eq!(Peer::connect(session.addr()).send(request).reply().status(), 200);
        assert_findings(&session.finish(()), &[Reason::ForbiddenCall]);
    }
}

#[test]
fn a_refused_request_is_logged_and_leaves_never_calls_open() {
    let crowded = format!("DELETE /users HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(300));
    for (request, status, path) in [
        ("DELETE /users?name=a hunter2 HTTP/1.1\r\n\r\n", 400, "/users"),
        ("DELETE /users HTTP/1.1\r\nbad header\r\n\r\n", 400, "/users"),
        (&crowded, 431, "/users"),
        ("{\"hunter2\": 1}", 400, "(unreadable)"),
    ] {
        let session = forbidding_deletes().start().unwrap();
        assert_eq!(Peer::connect(session.addr()).send(request).reply().status(), status);
        let report = session.finish(());
        assert_findings(&report, &[Reason::CheckInconclusive]);
        assert_eq!((statuses(&report), report.calls()[0].path()), (vec![status], path));
        assert!(!report.to_string().contains("hunter2"));
    }
}

#[test]
fn a_refused_http2_stream_is_logged_too() {
    let session = forbidding_deletes().start().unwrap();
    let path = br#"/users?q=""#;
    // A literal method and path, and the scheme from the static table.
    let head = [b"\x02\x06DELETE\x86\x04", &[path.len() as u8][..], path].concat();
    let mut peer = Peer::connect(session.addr());
    peer.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0");
    peer.send([0, 0, head.len() as u8, 1, 5, 0, 0, 0, 1]).send(head);
    let mut frame = [0; 9];
    while frame[8] != 1 {
        std::io::Read::read_exact(peer.reader(), &mut frame).unwrap();
        std::io::Read::read_exact(peer.reader(), &mut vec![0; frame[2].into()]).unwrap();
    }
    assert_findings(&session.finish(()), &[Reason::CheckInconclusive]);
}

#[test]
fn an_empty_chunked_body_keeps_its_framing() {
    let session = Experiment::new().upstream(answering(|it| ok(it.head))).start().unwrap();
    let mut peer = Peer::connect(session.addr());
    for method in ["POST", "PUT", "DELETE"] {
        let request = format!("{method} / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n");
        assert!(peer.send(request).reply().text().contains("transfer-encoding: chunked"));
    }
    assert!(!peer.get("/").reply().text().contains("transfer-encoding"));
    session.finish(()).assert();
}

#[test]
fn a_trailer_is_carried_on_http1_if_it_is_declared_and_asked_for() {
    for (declared, asked, is_carried) in [
        ("trailer: x-sum\r\n", "te: trailers\r\n", true),
        ("", "te: trailers\r\n", false),
        ("trailer: x-sum\r\n", "", false),
    ] {
        let head = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n{declared}\r\n");
        let upstream = answering(move |_| format!("{head}1\r\na\r\n0\r\nx-sum: 97\r\n\r\n").into());
        let session = Experiment::new().upstream(upstream).start().unwrap();
        let request = format!("GET / HTTP/1.1\r\nconnection: close\r\n{asked}\r\n");
        let reply = Peer::connect(session.addr()).send(request).rest().unwrap();
        let reply = String::from_utf8(reply).unwrap();
        assert_eq!(reply.contains("x-sum: 97"), is_carried, "{reply}");
        session.finish(()).assert();
    }
}

#[test]
fn a_responses_header_in_an_obsolete_form_is_carried() {
    for header in ["x-note: one\r\n two", "x-note : one two"] {
        let reply = format!("HTTP/1.1 200 OK\r\n{header}\r\ncontent-length: 0\r\n\r\n");
        let upstream = answering(move |_| reply.clone().into());
        let session = Experiment::new().upstream(upstream).start().unwrap();
        assert_eq!(
            Peer::connect(session.addr()).get("/").reply().header("x-note"),
            Some("one two")
        );
        session.finish(()).assert();
    }
}
