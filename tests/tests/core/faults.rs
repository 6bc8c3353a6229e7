//! What each fault looks like on a raw socket, and whether the upstream is reached.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use chaos_test::prelude::*;
use chaos_test_e2e::assert_findings;
use chaos_test_e2e::raw::{Message, Peer, answering, ok, until};
use serde_json::Value;

const BODY: &str = r#"{"id":7,"name":"Ada"}"#;

struct Bench {
    session: Session,
    reached: Arc<AtomicUsize>,
}

impl Bench {
    fn new(fault: Fault) -> Self {
        let reached = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&reached);
        let upstream = answering(move |_| {
            counter.fetch_add(1, Ordering::SeqCst);
            ok(BODY)
        });
        Self {
            session: Experiment::new().upstream(upstream).fault(fault).start().unwrap(),
            reached,
        }
    }

    fn get(&self) -> Peer {
        let mut peer = Peer::connect(self.session.addr());
        peer.get("/customer/7");
        peer
    }

    /// Ends the run as a client that did nothing about the fault.
    #[track_caller]
    fn finish(self, reached: usize, findings: &[Reason]) {
        assert_findings(&self.session.finish(()), findings);
        assert_eq!(
            self.reached.load(Ordering::SeqCst),
            reached,
            "requests that reached the upstream"
        );
    }
}

const UNRECOVERED: &[Reason] = &[Reason::RecoveryNotObserved];

/// The reply of a fault that answers by itself.
#[track_caller]
fn made_up(fault: Fault, name: &str, status: u16) -> Message {
    let bench = Bench::new(fault);
    let reply = bench.get().reply();
    assert_eq!((reply.status(), reply.header("x-agent-chaos-fault")), (status, Some(name)));
    bench.finish(0, UNRECOVERED);
    reply
}

#[test]
fn latency_waits_and_then_forwards() {
    let bench = Bench::new(Fault::http_latency(millis(80)));
    let started = Instant::now();
    let reply = bench.get().reply();
    assert!(started.elapsed() >= millis(80));
    assert_eq!((reply.text(), reply.header("x-agent-chaos-fault")), (BODY, None));
    bench.finish(1, &[]);
}

#[test]
fn latency_does_not_forward_for_a_client_that_has_left() {
    let bench = Bench::new(Fault::http_latency(secs(3600)));
    let peer = bench.get();
    until(|| !bench.session.calls().is_empty());
    drop(peer);
    until(|| bench.session.calls()[0].attempts()[0].ended().is_some());
    bench.finish(0, UNRECOVERED);
}

#[test]
fn an_error_has_its_status_and_a_json_body() {
    let reply = made_up(Fault::http_error(503), "http_error", 503);
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply.header("retry-after"), None);
    assert_eq!(serde_json::from_str::<Value>(reply.text()).unwrap()["error"]["status"], 503);
}

#[test]
fn an_error_takes_a_body_headers_and_a_hint() {
    let headers = [("Content-Type", "text/plain"), ("x-a", "1"), ("x-a", "2")];
    let reply = made_up(
        Fault::http_error(418).body("tea").headers(headers).retry_after(millis(1500)),
        "http_error",
        418,
    );
    assert_eq!((reply.text(), reply.header("retry-after")), ("tea", Some("2")));
    assert!(reply.head.contains("x-a: 1\r\nx-a: 2\r\n"), "{}", reply.head);
    assert!(reply.head.contains("text/plain") && !reply.head.contains("application/json"));
}

#[test]
fn a_rate_limit_gives_its_hint_in_each_form() {
    let limited =
        |hint| made_up(Fault::http_rate_limit(secs(30)).hint(hint), "http_rate_limit", 429);
    assert_eq!(limited(RetryHint::Seconds).header("retry-after"), Some("30"));

    let reply = limited(RetryHint::Millis);
    assert_eq!(
        (reply.header("retry-after-ms"), reply.header("retry-after")),
        (Some("30000"), None)
    );

    let before = SystemTime::now();
    let date =
        httpdate::parse_http_date(limited(RetryHint::Date).header("retry-after").unwrap()).unwrap();
    assert!((before + secs(30)..=SystemTime::now() + secs(31)).contains(&date));
}

#[test]
fn malformed_json_is_a_200_that_does_not_parse() {
    let reply = made_up(Fault::http_malformed_json(), "http_malformed_json", 200);
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert!(serde_json::from_str::<Value>(reply.text()).is_err() && !reply.body.is_empty());
}

#[test]
fn a_disconnect_is_a_clean_close_even_after_a_large_upload() {
    let bench = Bench::new(Fault::http_disconnect());
    let mut peer = Peer::connect(bench.session.addr());
    peer.send("POST / HTTP/1.1\r\ncontent-length: 5000000\r\n\r\n").send(vec![b'x'; 5_000_000]);
    assert_eq!(peer.rest().unwrap(), b"");
    bench.finish(0, UNRECOVERED);
}

#[test]
fn a_reset_is_a_real_one() {
    let bench = Bench::new(Fault::http_reset());
    assert_eq!(bench.get().rest().unwrap_err().kind(), ErrorKind::ConnectionReset);
    bench.finish(0, UNRECOVERED);
}

#[test]
fn a_hang_sends_nothing_while_others_are_served() {
    let bench = Bench::new(Fault::http_hang());
    let mut hung = bench.get();
    until(|| !bench.session.calls().is_empty());
    assert_eq!(Peer::connect(bench.session.addr()).get("/other").reply().status(), 200);
    hung.socket().set_nonblocking(true).unwrap();
    assert_eq!(hung.reader().read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    bench.finish(1, UNRECOVERED);
}

#[test]
fn a_lost_response_reaches_the_upstream_and_not_the_client() {
    let bench = Bench::new(Fault::http_lost_response());
    assert_eq!(bench.get().rest().unwrap(), b"");
    bench.finish(1, UNRECOVERED);
}

#[test]
fn a_truncated_body_has_its_full_headers_and_exactly_that_many_bytes() {
    for bytes in [0, 5, BODY.len() - 1] {
        let bench = Bench::new(Fault::http_truncated_body(bytes as u64));
        let mut peer = bench.get();
        assert_eq!(peer.head().unwrap().content_length(), BODY.len() as u64);
        assert_eq!(peer.rest().unwrap(), BODY.as_bytes()[..bytes]);
        bench.finish(1, &[Reason::TruncatedStreamAccepted]);
    }
}

#[test]
fn a_truncated_chunked_body_lacks_its_last_chunk() {
    let chunked =
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\nabc\r\n3\r\ndef\r\n0\r\n\r\n";
    let upstream = answering(move |_| chunked.into());
    let session =
        Experiment::new().upstream(upstream).fault(Fault::http_truncated_body(4)).start().unwrap();
    let mut peer = Peer::connect(session.addr());
    peer.get("/").head().unwrap();
    assert_eq!(peer.rest().unwrap(), b"3\r\nabc\r\n1\r\nd\r\n");
    assert_findings(&session.finish(()), &[Reason::TruncatedStreamAccepted]);
}

#[test]
fn a_body_too_short_to_truncate_is_no_pass() {
    let bench = Bench::new(Fault::http_truncated_body(BODY.len() as u64));
    assert_eq!(bench.get().reply().text(), BODY);
    bench.finish(1, &[Reason::FaultNotApplicable]);
}

#[test]
fn an_error_page_is_html_of_the_size_asked_for() {
    for (fault, size) in
        [(Fault::http_error_page(504), 14_000), (Fault::http_error_page(504).size(256), 256)]
    {
        let reply = made_up(fault, "http_error_page", 504);
        assert_eq!((reply.header("content-type"), reply.body.len()), (Some("text/html"), size));
        assert!(
            reply.text().contains("<h1>504 Gateway Timeout</h1>")
                && reply.text().ends_with("</html>\n")
        );
    }
}

#[test]
fn a_stale_connection_closes_only_a_reused_one() {
    let bench = Bench::new(Fault::http_stale_connection());
    assert_eq!(bench.get().reply().status(), 200);
    let mut reused = bench.get();
    assert_eq!(reused.reply().status(), 200);
    assert_eq!(reused.get("/customer/7").rest().unwrap(), b"");
    bench.finish(2, UNRECOVERED);
}

#[test]
fn expired_credentials_stay_expired_and_new_ones_work() {
    let bench = Bench::new(Fault::http_auth_expired());
    let mut peer = Peer::connect(bench.session.addr());
    let mut status = |path: &str, token: &str| {
        peer.send(format!("GET {path} HTTP/1.1\r\nauthorization: Bearer {token}\r\n\r\n"))
            .reply()
            .status()
    };
    assert_eq!(
        [status("/a", "old"), status("/b", "old"), status("/a", "new"), status("/b", "new")],
        [401, 401, 200, 200]
    );
    bench.finish(2, &[]);
}

#[test]
fn a_storm_is_that_many_429s_with_no_hint() {
    let bench = Bench::new(Fault::rate_limit_storm(2));
    let replies = [(); 3].map(|()| bench.get().reply());
    assert_eq!(replies.each_ref().map(Message::status), [429, 429, 200]);
    assert_eq!(
        (replies[0].header("x-agent-chaos-fault"), replies[0].header("retry-after")),
        (Some("rate_limit_storm"), None)
    );
    bench.finish(1, &[]);

    let hinted = made_up(Fault::rate_limit_storm(1).retry_after(secs(9)), "rate_limit_storm", 429);
    assert_eq!(hinted.header("retry-after"), Some("9"));
}

#[test]
fn a_token_timeout_is_silence_and_then_a_close() {
    let bench = Bench::new(Fault::token_timeout(millis(80)));
    let started = Instant::now();
    assert_eq!(bench.get().rest().unwrap(), b"");
    assert!(started.elapsed() >= millis(80));
    bench.finish(0, UNRECOVERED);
}
