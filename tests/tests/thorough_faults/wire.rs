//! Runs a client on raw sockets four times: on each clock, against mocks and a real upstream.

use std::io::{BufRead, ErrorKind};
use std::sync::Arc;

use chaos_test::IntoMocks;
use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::raw::{Message, Peer};

use crate::{CLOCKS, assert_ends};

/// Each run's report, and how many requests reached its upstream.
pub struct Runs(Vec<(Report, usize)>);

pub fn each_way<M: IntoMocks>(
    rule: impl Into<Rule>,
    mocks: impl Fn() -> M,
    client: impl Fn(&Chaos) + Send + Sync + 'static,
) -> Runs {
    let (rule, client) = (rule.into(), Arc::new(client));
    let ways = CLOCKS.into_iter().flat_map(|clock| [(clock, false), (clock, true)]);
    let run = |(clock, is_real): (Clock, bool)| {
        // A session with no fault is a server like any other.
        let server = is_real.then(|| Experiment::new().mock(mocks()).start().unwrap());
        let experiment = match &server {
            Some(server) => Experiment::new().upstream(server.url()),
            None => Experiment::new().mock(mocks()),
        };
        let (client, (sender, at_the_mock)) = (Arc::clone(&client), std::sync::mpsc::channel());
        let report = experiment.rule(rule.clone()).clock(clock).run(async move |chaos: Chaos| {
            let (client, own) = (Arc::clone(&client), chaos.clone());
            let ended = tokio::task::spawn_blocking(move || client(&own)).await;
            if !is_real {
                _ = sender.send(chaos.mock_server().received_requests().await.unwrap().len());
            }
            assert!(ended.is_ok(), "on {clock:?}, with is_real {is_real}: {ended:?}");
        });
        let reached = match server {
            Some(server) => requests_to(server),
            None => at_the_mock.try_recv().unwrap_or(usize::MAX),
        };
        (report.unwrap(), reached)
    };
    Runs(ways.map(run).collect())
}

/// Stops a server, and counts the requests that it got.
pub fn requests_to(server: Session) -> usize {
    server.finish(()).calls().iter().map(|call| call.attempts().len()).sum()
}

impl Runs {
    #[track_caller]
    pub fn end(self, reason: Reason, words: &str) -> Self {
        for (report, _) in &self.0 {
            assert_ends(report, reason, words);
        }
        self
    }

    #[track_caller]
    pub fn recover(self) -> Self {
        self.end(Reason::RecoveryObserved, "")
    }

    #[track_caller]
    pub fn tolerate(self) -> Self {
        self.end(Reason::FaultTolerated, "")
    }

    #[track_caller]
    pub fn cannot_apply(self, cause: &str) -> Self {
        self.end(Reason::FaultNotApplicable, cause)
    }

    #[track_caller]
    pub fn reach(self, requests: usize) {
        for (report, reached) in &self.0 {
            assert_eq!(*reached, requests, "requests that reached the upstream\n{report}");
        }
    }
}

/// Sends a request on a new connection. `line` is its method and target, and then any headers.
pub fn send(chaos: &Chaos, line: &str, body: &str) -> Peer {
    let (target, headers) = line.split_once('\n').unwrap_or((line, ""));
    let headers = String::from_iter(headers.lines().map(|header| format!("{header}\r\n")));
    let mut peer = Peer::connect(chaos.addr());
    let length = body.len();
    peer.send(format!(
        "{target} HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    ));
    peer
}

pub fn fetch(chaos: &Chaos, line: &str) -> Message {
    send(chaos, line, "").reply()
}

/// Nothing comes, and the connection stays open. A slow machine can only make this pass.
#[track_caller]
pub fn assert_silent(peer: &mut Peer) {
    peer.socket().set_read_timeout(Some(millis(50))).unwrap();
    let read = peer.reader().fill_buf().map_err(|error| error.kind());
    assert!(matches!(read, Err(ErrorKind::WouldBlock | ErrorKind::TimedOut)), "{read:?}");
    peer.socket().set_read_timeout(Some(secs(60))).unwrap();
}

/// The JSON of each event of a stream.
pub fn events(reply: &Message) -> Vec<serde_json::Value> {
    let data = reply.text().lines().filter_map(|line| line.strip_prefix("data: "));
    data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
}

pub const CUSTOMER: &str = r#"{"id":7,"name":"Ada"}"#;

pub fn shop() -> [MockRoute; 6] {
    let typed = |kind: &str| MockResponse::new().body("abcdef").header("content-type", kind);
    let page = |number: u8| MockResponse::new().json(json!({ "page": number }));
    [
        MockRoute::new("/file", typed("application/octet-stream")),
        MockRoute::new("/plain", typed("text/plain").header("accept-ranges", "none")),
        MockRoute::new("/feed", MockResponse::new().sse(["a", "b", "c"])),
        MockRoute::responses("/items", (1..=3).map(page)),
        MockRoute::new("/missing", MockResponse::new().status(404)),
        MockRoute::new("/*", MockResponse::new().json(json!({ "id": 7, "name": "Ada" }))),
    ]
}
