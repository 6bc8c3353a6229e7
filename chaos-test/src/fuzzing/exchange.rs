//! The input is a request and its response, as [`messages`] reads them.

use bytes::Bytes;
use http::header::{CONTENT_RANGE, LOCATION, RANGE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use serde_json::json;

use super::{chunk_sizes, messages};
use crate::log::{ByteRange, RequestFacts};
use crate::mock::{Handlers, MockSource};
use crate::plan::{Dialect, Plan, PlannedDependency, Transport};
use crate::protocol::observer::{Observations, ResponseObserver};
use crate::protocol::transform::{BodyEnd, ResponseHead, Step, Transformer};
use crate::proxy::fuzzing::{facts, names_the_upstream, rewrite_links};
use crate::{Fault, MockResponse, MockRoute, MockTool, Poison, Reply, StreamAt, llm, mcp};

const WHOLE: usize = usize::MAX;
const FILE: &str = "abcdefghijklmnopqrstuvwxyz";
/// No socket is opened to either.
const UPSTREAM: &str = "http://api.test:8080/v1";
const PROXY: &str = "127.0.0.1:9000";

/// What is read from either message does not depend on its chunks, the mocks answer soundly, and
/// each fault on the response gives one outcome.
pub fn check(input: &[u8]) {
    let Some((request, response)) = messages::read(input) else { return };
    let [_, size] = chunk_sizes(input);
    let dialect = read_request(&request, size).dialect;
    ask_the_mocks(&request, dialect);
    links(&request, &response);
    for status in [200, 429] {
        let whole = observed(&response, dialect, status, WHOLE);
        // How much comes out of a corrupt body does depend on its chunks.
        if !response.headers().contains_key("content-encoding") {
            assert_eq!(observed(&response, dialect, status, size), whole);
        }
    }
    for fault in faults() {
        let [whole, chunked] = [WHOLE, size].map(|it| transformed(&response, dialect, &fault, it));
        assert_eq!(chunked, whole, "{}", fault.name());
    }
}

/// The order of its query does not count either.
fn read_request(request: &Request<Bytes>, chunk_size: usize) -> RequestFacts {
    let (name, transport) = (String::new(), Transport::Http);
    let dependencies = vec![PlannedDependency { name, transport, host: None, is_real: false }];
    let plan = Plan { dependencies, ..Plan::default() };
    let whole = facts(request, WHOLE, &plan);
    assert_eq!(format!("{:?}", facts(request, chunk_size, &plan)), format!("{whole:?}"));
    assert!(whole.difference(&whole, &plan.same_call).fields.is_empty());

    if let Some(query) = request.uri().query() {
        let (mut reordered, pairs) = (request.clone(), Vec::from_iter(query.rsplit('&')));
        let target = format!("{}?{}", request.uri().path(), pairs.join("&"));
        *reordered.uri_mut() = target.parse().expect("it has the same characters");
        let reordered = facts(&reordered, WHOLE, &plan);
        assert_eq!(reordered.identity.fingerprint, whole.identity.fingerprint);
        assert_eq!(reordered.credentials, whole.credentials);
    }
    whole
}

/// A model's reply is never taken for a failure. A part of a file is the one that it says it is, and
/// that the log takes the request to ask for.
fn ask_the_mocks(request: &Request<Bytes>, dialect: Dialect) {
    let replies =
        || [Reply::tool_call("pay", json!({ "n": 1 })).thinking("Hm."), Reply::text("Ok.")];
    let models = [llm::openai(replies()), llm::anthropic(replies()), llm::gemini(replies())];
    let mut sources = Vec::from(models.map(MockSource::Model));
    sources.push(MockSource::Mcp(mcp::server([MockTool::new("pay", "ok")])));
    sources.push(MockSource::Route(MockRoute::new("GET /file", MockResponse::new().body(FILE))));
    let mocks = Handlers::new(Some(sources)).ok().and_then(|it| it.in_process());
    let answer = mocks.and_then(|it| it.respond(request)).expect("the mocks answer every request");

    if matches!(dialect, Dialect::Model(_)) && answer.status() == StatusCode::OK {
        assert_eq!(observed(&answer, dialect, 200, WHOLE).and_then(|it| it.flaw), None);
    }
    if answer.status() == StatusCode::PARTIAL_CONTENT {
        let part = str::from_utf8(answer.body()).expect("the file is text");
        let first = FILE.find(part).expect("it is a part of the file");
        let (last, length) = (first + part.len() - 1, FILE.len());
        assert_eq!(answer.headers()[CONTENT_RANGE], format!("bytes {first}-{last}/{length}"));
        if let Some(asked) = ByteRange::parse(request.headers()[RANGE].as_bytes()) {
            assert_eq!(
                [asked.first, asked.last.min(length as u64 - 1)],
                [first as u64, last as u64]
            );
        }
    }
}

/// A link to the upstream is found, and a header that cannot be one stays as it is.
fn links(request: &Request<Bytes>, response: &Response<Bytes>) {
    let mut headers = response.headers().clone();
    rewrite_links(&mut headers, UPSTREAM, PROXY);
    for (old, new) in response.headers().values().zip(headers.values()) {
        assert!(old == new || String::from_utf8_lossy(old.as_bytes()).contains("/v1"), "{new:?}");
    }

    let url = |base: &str| HeaderValue::try_from(format!("{base}{}", request.uri())).ok();
    let mut headers = HeaderMap::from_iter(url(UPSTREAM).map(|url| (LOCATION, url)));
    rewrite_links(&mut headers, UPSTREAM, PROXY);
    assert_eq!(headers.remove(LOCATION), url(&format!("http://{PROXY}")));

    let body = [&response.body()[..], UPSTREAM.as_bytes(), response.body()].concat();
    assert!(names_the_upstream(&body, UPSTREAM, PROXY));
}

fn observed(
    response: &Response<Bytes>,
    dialect: Dialect,
    status: u16,
    chunk_size: usize,
) -> Option<Observations> {
    let mut observer = ResponseObserver::new(dialect, status, response.headers())?;
    for chunk in response.body().chunks(chunk_size) {
        observer.feed(&response.body().slice_ref(chunk));
    }
    observer.end();
    Some(observer.observations)
}

/// One for each way of reading a body.
fn faults() -> [Fault; 14] {
    [
        Fault::stream_cut(StreamAt::ToolArguments),
        Fault::stream_end_early(StreamAt::BeforeEnd),
        Fault::stream_error(2),
        Fault::stream_malformed_event(1),
        Fault::stream_repeat_event(1),
        Fault::stream_interleave(),
        Fault::llm_length_cutoff(),
        Fault::llm_refusal(),
        Fault::llm_malformed_tool_call(),
        Fault::llm_tool_loop(),
        Fault::llm_unknown_tool(),
        Fault::poisoned_response(Poison::PartialHallucination),
        Fault::poisoned_response(Poison::FormatViolation),
        Fault::http_oversized_body(2048),
    ]
}

/// What the client is sent. None if the head shows that the fault cannot apply, or that the body is
/// compressed.
fn transformed(
    response: &Response<Bytes>,
    dialect: Dialect,
    fault: &Fault,
    chunk_size: usize,
) -> Option<(Bytes, BodyEnd)> {
    let (rpc_id, status, headers) = (&json!(1), StatusCode::OK, response.headers());
    let head = ResponseHead { dialect, rpc_id, status, headers, length: None };
    let mut transformer = Transformer::new(fault, head).ok()?;
    let (mut chunks, mut sent, mut outcomes) = (response.body().chunks(chunk_size), Vec::new(), 0);
    let end = loop {
        match transformer.next_step() {
            Some(Step::Send(bytes)) => sent.extend_from_slice(&bytes),
            Some(Step::Fired | Step::Failed | Step::NotApplicable(_)) => outcomes += 1,
            Some(Step::Wait(_) | Step::Pause(_) | Step::Damaged(_)) => {}
            Some(Step::Stop(end)) => break end,
            None => match chunks.next() {
                Some(chunk) => transformer.feed(response.body().slice_ref(chunk)),
                None => transformer.end(),
            },
        }
    };
    assert_eq!(outcomes, 1, "{}", fault.name());
    (!headers.contains_key("content-encoding")).then(|| (sent.into(), end))
}
