//! The faults that hold, stall, empty, pad or swap an HTTP response.

use std::io::Read;

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::raw::{Peer, until};
use chaos_test_e2e::{Policy, lookup, virtually};
use serde_json::Value;

use crate::assert_ends;
use crate::wire::{CUSTOMER, assert_silent, each_way, fetch, send, shop};

fn has_fired(chaos: &Chaos) -> bool {
    chaos.calls().first().is_some_and(|call| call.attempts()[0].fault().is_some())
}

#[test]
fn a_held_response_has_reached_the_upstream_and_never_comes() {
    let runs = each_way(Fault::http_held_response(), shop, |chaos| {
        let mut peer = send(chaos, "POST /charge", "5");
        until(|| has_fired(chaos));
        assert_silent(&mut peer);
        drop(peer);
        assert_eq!(send(chaos, "POST /charge", "5").reply().text(), CUSTOMER);
    });
    runs.recover().reach(2);
}

#[test]
fn a_held_response_comes_whole_after_its_delay() {
    for (clock, delay) in [(Clock::Real, millis(60)), (Clock::Virtual, secs(600))] {
        for (path, body) in [("/a", CUSTOMER), ("/feed", "data: a\n\ndata: b\n\ndata: c\n\n")] {
            let experiment = Experiment::new().mock(shop()).clock(clock);
            let experiment = experiment.fault(Fault::http_held_response().delay(delay));
            let report = experiment.expect(Expect::tolerates()).run(async move |chaos: Chaos| {
                let started = tokio::time::Instant::now();
                let response = reqwest::get(chaos.url() + path).await?;
                assert!(started.elapsed() >= delay);
                response.text().await.map(|text| assert_eq!(text, body))
            });
            report.unwrap().assert();
        }
    }
}

#[test]
fn a_timeout_after_a_held_response_pays_twice_unless_it_has_a_key() {
    let pay = |key: Option<&'static str>| {
        let experiment = virtually().fault(Fault::http_held_response().delay(secs(90)));
        let experiment = experiment.expect(Expect::recovers().at_most_once("POST /charge"));
        experiment.run(async move |chaos: Chaos| {
            let request = || reqwest::Client::new().post(chaos.url() + "/charge");
            let keyed =
                || key.into_iter().fold(request(), |it, key| it.header("idempotency-key", key));
            Policy::SOUND.send(keyed).await
        })
    };
    assert_ends(&pay(None).unwrap(), Reason::DuplicateEffect, "http_held_response");
    pay(Some("order-7")).unwrap().assert();
}

fn read_up_to_the_stall(chaos: &Chaos, bytes: usize) -> Peer {
    let mut peer = send(chaos, "GET /customer", "");
    let (head, mut start) = (peer.head().unwrap(), vec![0; bytes]);
    peer.reader().read_exact(&mut start).unwrap();
    assert_eq!((head.status(), head.content_length()), (200, CUSTOMER.len() as u64));
    assert_eq!(start, CUSTOMER.as_bytes()[..bytes]);
    assert_silent(&mut peer);
    peer
}

#[test]
fn a_stalled_body_gives_its_head_and_that_many_bytes() {
    for bytes in [0, 5, CUSTOMER.len() - 1] {
        let runs = each_way(Fault::http_stalled_body(bytes as u64), shop, move |chaos| {
            drop(read_up_to_the_stall(chaos, bytes));
            assert_eq!(fetch(chaos, "GET /customer").text(), CUSTOMER);
        });
        runs.recover().reach(2);
    }
    let runs = each_way(Fault::http_stalled_body(5), shop, |it| drop(read_up_to_the_stall(it, 5)));
    runs.end(Reason::TruncatedStreamAccepted, "was broken").reach(1);
}

#[test]
fn a_deadline_on_the_head_alone_sits_through_a_stalled_body() {
    let stalled = || virtually().mock(shop()).fault(Fault::http_stalled_body(5));
    let report = stalled().run(async |chaos: Chaos| {
        let response = tokio::time::timeout(secs(5), reqwest::get(chaos.url())).await??;
        anyhow::Ok(response.text().await?)
    });
    assert_ends(&report.unwrap(), Reason::NoTimeout, "its body included");
    stalled().expect(Expect::recovers()).run(lookup).unwrap().assert();
}

#[test]
fn an_empty_body_is_a_200_that_claims_to_be_json() {
    let runs = each_way(Fault::http_empty_body(), shop, |chaos| {
        let reply = fetch(chaos, "GET /customer");
        assert_eq!((reply.status(), reply.text()), (200, ""));
        assert_eq!(reply.header("content-type"), Some("application/json"));
        assert_eq!(reply.header("x-agent-chaos-fault"), Some("http_empty_body"));
    });
    runs.end(Reason::RecoveryNotObserved, "got an empty body").reach(0);
    virtually().fault(Fault::http_empty_body()).run(lookup).unwrap().assert();
}

#[test]
fn an_error_as_200_is_a_plain_error_object() {
    let runs = each_way(Fault::http_error_as_200(), shop, |chaos| {
        let reply = fetch(chaos, "GET /customer");
        let body: Value = serde_json::from_slice(&reply.body).unwrap();
        assert_eq!((reply.status(), &body["error"]["status"]), (200, &json!(500)));
    });
    runs.end(Reason::RecoveryNotObserved, "an error object with status 200").reach(0);
}

#[test]
fn an_oversized_body_has_exactly_that_size_and_the_same_meaning() {
    for size in [CUSTOMER.len() + 1, 65_536 + CUSTOMER.len(), 1_000_000] {
        let runs = each_way(Fault::http_oversized_body(size as u64), shop, move |chaos| {
            let reply = fetch(chaos, "GET /customer");
            assert_eq!((reply.body.len(), reply.text().trim_end()), (size, CUSTOMER));
        });
        runs.tolerate().reach(1);
    }
}

#[test]
fn an_oversized_stream_has_comments_before_its_events() {
    let runs = each_way(Fault::http_oversized_body(200_000), shop, |chaos| {
        let reply = fetch(chaos, "GET /feed");
        let lines = reply.text().lines().filter(|line| !line.is_empty());
        let after_comments = Vec::from_iter(lines.skip_while(|line| line.starts_with(':')));
        assert_eq!(after_comments, ["data: a", "data: b", "data: c"]);
        assert_eq!(reply.body.len(), 200_000);
    });
    runs.tolerate().reach(1);
}

#[test]
fn a_client_may_stop_reading_the_largest_body() {
    let runs = each_way(Fault::http_oversized_body(1 << 30), shop, |chaos| {
        let mut peer = send(chaos, "GET /customer", "");
        assert_eq!(peer.head().unwrap().status(), 200);
        peer.reader().read_exact(&mut vec![0; 1 << 20]).unwrap();
    });
    runs.tolerate().reach(1);
}

#[test]
fn a_stale_response_is_the_previous_one_of_its_own_route() {
    let rule = Rule::new(Fault::http_stale_response()).target("/items").schedule(2);
    let runs = each_way(rule, shop, |chaos| {
        let page = |cursor| fetch(chaos, &format!("GET /items?cursor={cursor}")).text().to_owned();
        let first = page("a");
        assert_eq!(fetch(chaos, "GET /customer").text(), CUSTOMER);
        assert_eq!(
            [first, page("b"), page("b")],
            [1, 1, 2].map(|it| format!(r#"{{"page":{it}}}"#))
        );
    });
    runs.tolerate().reach(3);
}

#[test]
fn a_wrong_range_is_the_whole_body_or_starts_early_and_says_so() {
    let overlap = |bytes| Fault::http_wrong_range().overlap(bytes);
    for (fault, range, expected) in [
        (Fault::http_wrong_range(), "3-", (200, None, "abcdef")),
        (overlap(2), "3-", (206, Some("bytes 1-5/6"), "bcdef")),
        (overlap(1), "3-4", (206, Some("bytes 2-4/6"), "cde")),
        (overlap(99), "3-4", (206, Some("bytes 0-4/6"), "abcde")),
    ] {
        let runs = each_way(fault, shop, move |chaos| {
            let reply = fetch(chaos, &format!("GET /file\nrange: bytes={range}"));
            assert_eq!((reply.status(), reply.header("content-range"), reply.text()), expected);
        });
        runs.tolerate().reach(1);
    }
}

#[test]
fn a_fault_that_cannot_apply_says_why_and_changes_nothing() {
    let overlap = Fault::http_wrong_range().overlap(1);
    for (fault, request, body, cause) in [
        (Fault::http_stalled_body(6), "GET /file", "abcdef", "6 bytes"),
        (Fault::http_oversized_body(6), "GET /plain", "abcdef", "that large already"),
        (Fault::http_oversized_body(99), "GET /file", "abcdef", "only JSON, XML, text"),
        (Fault::http_oversized_body(99), "GET /missing", "", "the upstream answered 404"),
        (Fault::http_stale_response(), "GET /file", "abcdef", "has had no reply"),
        (Fault::http_wrong_range(), "GET /file", "abcdef", "no range with a start"),
        (Fault::http_wrong_range(), "GET /file\nrange: bytes=-2", "ef", "no range with a start"),
        (overlap.clone(), "GET /file\nrange: bytes=0-1", "ab", "at the first byte already"),
        (overlap, "GET /plain\nrange: bytes=2-", "abcdef", "answered 200, not 206"),
        (Fault::websocket_close(1011), "GET /file", "abcdef", "does not open a WebSocket"),
        (Fault::stream_repeat_event(0), "GET /file", "abcdef", "stream"),
        (Fault::stream_interleave(), "GET /file", "abcdef", "model"),
        (Fault::llm_no_choices(), "GET /file", "abcdef", "model"),
        (Fault::llm_empty_reply(), "GET /file", "abcdef", "model"),
        (Fault::llm_unknown_tool(), "GET /file", "abcdef", "model"),
        (Fault::llm_tool_loop(), "GET /file", "abcdef", "model"),
    ] {
        let runs = each_way(fault, shop, move |it| assert_eq!(fetch(it, request).text(), body));
        runs.cannot_apply(cause).reach(1);
    }
    for fault in
        [Fault::http_empty_body(), Fault::http_error_as_200(), Fault::http_oversized_body(99)]
    {
        let runs = each_way(fault, shop, |chaos| {
            assert_eq!(send(chaos, "HEAD /plain", "").head().unwrap().content_length(), 6);
        });
        runs.cannot_apply("HEAD").reach(1);
    }
}

#[test]
fn a_reply_that_is_too_large_to_keep_is_not_given_again() {
    let large = || MockRoute::new("/*", MockResponse::new().body(vec![b'x'; (4 << 20) + 1]));
    let runs = each_way(Rule::new(Fault::http_stale_response()).schedule(2), large, |chaos| {
        assert_eq!(fetch(chaos, "GET /").body.len(), fetch(chaos, "GET /").body.len());
    });
    runs.cannot_apply("larger than 4 MiB").reach(2);
}

#[test]
fn a_fault_that_needs_a_response_does_not_apply_without_one() {
    for fault in
        [Fault::http_held_response(), Fault::http_stalled_body(0), Fault::workload_killed()]
    {
        let experiment = Experiment::new().upstream(chaos_test_e2e::raw::serve(drop)).fault(fault);
        let report =
            experiment.run(async |chaos: Chaos| assert!(reqwest::get(chaos.url()).await.is_err()));
        assert_ends(&report.unwrap(), Reason::FaultNotApplicable, "the upstream gave no response");
    }
}
