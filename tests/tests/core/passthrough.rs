//! With no fault, the proxy changes nothing that matters.

use std::io::Write;
use std::sync::{Mutex, mpsc};

use chaos_test::prelude::*;
use chaos_test_e2e::raw::{Peer, answering, ok, serve};
use chaos_test_e2e::{Policy, customer_url, virtually};
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

fn through(upstream: impl Into<String>, talk: impl FnOnce(&mut Peer)) {
    let session = Experiment::new().upstream(upstream).start().unwrap();
    talk(&mut Peer::connect(session.addr()));
    session.finish(()).assert();
}

/// Answers with the request's head and body.
fn mirror() -> String {
    answering(|request| ok([request.head.into_bytes(), request.body].concat()))
}

#[test]
fn a_request_arrives_as_it_was_sent_but_for_its_host() {
    let upstream = mirror();
    let head = |host: &str| {
        format!(
            "POST /a%2Fb%3Fc/../d//e?z=%20+&a&z=1 HTTP/1.1\r\nHost: {host}\r\nX-MiXed-Case: é\r\n\
             Cookie: a=1\r\nCookie: b=2\r\nAccept-Encoding: gzip\r\nContent-Length: 4\r\n"
        )
    };
    let expected = [head(&upstream["http://".len()..]).as_bytes(), b"\x00\xff\r\n"].concat();
    through(upstream, |peer| {
        assert_eq!(peer.send(head("proxy")).send(b"\r\n\x00\xff\r\n").reply().body, expected);
    });
}

#[test]
fn a_response_arrives_byte_for_byte() {
    let mut zipper = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipper.write_all(b"squeezed").unwrap();
    let body = zipper.finish().unwrap();
    let head = format!(
        "HTTP/1.1 299 Quite Fine\r\nSet-Cookie: a=1; Path=/\r\nSet-Cookie: b=2\r\nContent-Encoding: gzip\r\n\
         X-Odd-CASE: v\r\nContent-Length: {}\r\n",
        body.len()
    );
    let response = [head.as_bytes(), b"\r\n", &body].concat();
    through(answering(move |_| response.clone()), |peer| {
        let reply = peer.get("/").reply();
        assert_eq!((reply.head, reply.body), (head, body));
    });
}

#[test]
fn any_method_passes() {
    through(mirror(), |peer| {
        for line in [
            "GET /",
            "PUT /",
            "DELETE /",
            "PATCH /",
            "TRACE /",
            "PROPFIND /",
            "purge /",
            "OPTIONS *",
        ] {
            let reply =
                peer.send(format!("{line} HTTP/1.1\r\ncontent-length: 2\r\n\r\nhi")).reply();
            assert!(
                reply.text().starts_with(line) && reply.text().ends_with("hi"),
                "{}",
                reply.text()
            );
        }
    });
}

#[test]
fn replies_without_a_body_keep_their_heads() {
    let upstream = answering(|request| match &request.head[..5] {
        "HEAD " => "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n".into(),
        _ => "HTTP/1.1 304 Not Modified\r\netag: \"1\"\r\n\r\n".into(),
    });
    through(upstream, |peer| {
        assert_eq!(peer.send("HEAD / HTTP/1.1\r\n\r\n").head().unwrap().content_length(), 99);
        assert_eq!(
            peer.get("/").head().unwrap().head,
            "HTTP/1.1 304 Not Modified\r\netag: \"1\"\r\n"
        );
    });
}

#[test]
fn a_stream_is_not_held_back() {
    let upstream = serve(|mut peer| {
        peer.head().unwrap();
        peer.send("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n");
        // Each chunk is sent only once the client has answered the last, half an event included.
        while let Some(chunk) = peer.chunk() {
            peer.send(format!("{:x}\r\n", chunk.len())).send(chunk).send("\r\n");
        }
        peer.send("0\r\n\r\n");
    });
    through(upstream, |peer| {
        peer.send("POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n3\r\ndat\r\n")
            .head()
            .unwrap();
        assert_eq!(peer.chunk().unwrap(), b"dat");
        assert_eq!(peer.send("6\r\na: 1\n\n\r\n").chunk().unwrap(), b"a: 1\n\n");
        assert_eq!(peer.send("0\r\n\r\n").chunk(), None);
    });
}

#[test]
fn a_body_over_ten_mebibytes_passes_both_ways() {
    let body: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(45_000);
    through(answering(|request| ok(request.body)), |peer| {
        peer.send(format!("PUT / HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len())).send(&body);
        assert!(peer.reply().body == body);
    });
}

#[test]
fn a_slow_upstream_is_waited_for() {
    // Longer than the five seconds after which HTTP libraries tend to give up.
    let slow = Mock::given(any()).respond_with(ResponseTemplate::new(200).set_delay(secs(6)));
    let session = Experiment::new().mock(slow).start().unwrap();
    assert_eq!(Peer::connect(session.addr()).get("/").reply().status(), 200);
    session.finish(()).assert();
}

/// The virtual clock would jump to the client's timeout if a small write were ever held back.
#[test]
fn kept_alive_requests_do_not_stall() {
    let report = virtually().run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        for _ in 0..20 {
            Policy::attempts(1)
                .send(|| client.post(customer_url(&chaos, 7)).body("x".repeat(3000)))
                .await?;
        }
        anyhow::Ok(())
    });
    let report = report.unwrap();
    report.assert();
    assert_eq!(report.calls()[0].attempts()[19].ended(), Some(secs(0)));
}

#[test]
fn a_base_path_goes_in_front_and_url_credentials_become_a_header() {
    let upstream = mirror().replace("://", "://ann:p%40ss@");
    through(format!("{upstream}/api/v2/"), |peer| {
        let seen = peer.get("/customer/7?full").reply();
        assert!(
            seen.text().starts_with("GET /api/v2/customer/7?full HTTP/1.1\r\n"),
            "{}",
            seen.text()
        );
        assert!(seen.text().contains("authorization: Basic YW5uOnBAc3M=\r\n"));
    });
}

#[test]
fn an_absolute_url_still_goes_to_the_upstream() {
    let elsewhere = answering(|_| ok("elsewhere"));
    through(mirror(), |peer| {
        assert!(peer.get(&format!("{elsewhere}/x?y")).reply().text().starts_with("GET /x?y HTTP"))
    });
}

#[test]
fn an_upstream_that_closes_idle_connections_causes_no_failure() {
    let (closed, was_closed) = mpsc::channel();
    let (close, may_close) = mpsc::channel();
    let may_close = Mutex::new(may_close);
    let upstream = serve(move |mut peer| {
        peer.message().unwrap();
        peer.send(ok("once"));
        may_close.lock().unwrap().recv().unwrap();
        peer.socket().shutdown(std::net::Shutdown::Write).unwrap();
        // The proxy closing its end shows that it has noticed.
        closed.send(peer.rest().unwrap()).unwrap();
    });
    through(upstream, |peer| {
        for _ in 0..3 {
            assert_eq!(peer.get("/").reply().text(), "once");
            close.send(()).unwrap();
            assert_eq!(was_closed.recv().unwrap(), b"");
        }
    });
}

#[test]
fn the_proxy_never_retries_by_itself() {
    let (seen, requests) = mpsc::channel();
    let upstream = serve(move |mut peer| {
        peer.message().unwrap();
        peer.send(ok(""));
        seen.send(peer.message().is_some()).unwrap();
    });
    through(upstream, |peer| {
        assert_eq!(peer.get("/").reply().status(), 200);
        assert_eq!(peer.get("/").rest().unwrap(), b"");
    });
    assert_eq!(requests.try_iter().collect::<Vec<_>>(), [true]);
}

#[test]
fn the_proxy_answers_an_expectation_itself_and_drops_other_interim_responses() {
    for interim in ["103 Early Hints\r\nlink: </a.css>", "102 Processing"] {
        let upstream = answering(move |request| {
            [format!("HTTP/1.1 {interim}\r\n\r\n").into_bytes(), ok(request.body)].concat()
        });
        through(upstream, |peer| {
            peer.send("POST / HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 3\r\n\r\n");
            assert_eq!(peer.head().unwrap().status(), 100);
            let reply = peer.send("tea").reply();
            assert_eq!((reply.status(), reply.text()), (200, "tea"));
        });
    }
}

#[test]
fn a_fault_on_the_body_does_not_apply_to_a_head_request() {
    for fault in [Fault::http_malformed_json(), Fault::http_truncated_body(1)] {
        let report = virtually().fault(fault).run(async |chaos: Chaos| {
            reqwest::Client::new().head(chaos.url()).send().await.map(drop)
        });
        assert_eq!(report.unwrap().reason(), Reason::FaultNotApplicable);
    }
}
