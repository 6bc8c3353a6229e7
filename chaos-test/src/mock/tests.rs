//! The in-process responder, held to what a real wiremock server sends.

use bytes::Bytes;
use http::header::DATE;
use http::{Request, Response, Version};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use wiremock::{Mock, ResponseTemplate, matchers};

use super::presets::{MockTool, Reply, llm, mcp};
use super::{Handlers, IntoMocks, MockHost, MockResponse, MockRoute, MockSource};
use crate::protocol::http::MOCK_MARK_HEADER;

const OWN_DATE: &str = "Sun, 06 Nov 1994 08:49:37 GMT";

fn fixed(path: &str, response: MockResponse) -> MockSource {
    MockSource::Route(MockRoute::new(path, response))
}

fn one_of_each() -> Option<Vec<MockSource>> {
    let replies = || [Reply::text("one two")];
    let status = |status| MockResponse::new().status(status);
    let cookies = status(201).header("set-cookie", "a=1").header("set-cookie", "b=2");
    Some(vec![
        fixed("/text", cookies.header("date", OWN_DATE).body("first")),
        fixed("/text", status(500).body("second")),
        fixed("/empty", status(200)),
        fixed("/204", status(204)),
        fixed("/304", status(304)),
        MockSource::Model(llm::openai(replies())),
        MockSource::from_fn(move || [llm::anthropic(replies()), llm::gemini(replies())]),
        MockSource::Mcp(mcp::server([MockTool::new("charge", "ok")])),
    ])
}

fn request(line: &str, body: &Value) -> Request<Bytes> {
    let (method, target) = line.split_once(' ').unwrap();
    let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
    let head = Request::builder().method(method).uri(format!("http://localhost{target}"));
    let head = head.header("accept", "text/event-stream").header("mcp-session-id", "session-1");
    head.body(body).unwrap()
}

async fn send(host: &MockHost, request: Request<Bytes>) -> Response<Bytes> {
    let socket = TokioIo::new(TcpStream::connect(host.address()).await.unwrap());
    let request = request.map(Full::new);
    let response = if request.version() == Version::HTTP_2 {
        let (mut sender, driver) = http2::handshake(TokioExecutor::new(), socket).await.unwrap();
        tokio::spawn(driver);
        sender.send_request(request).await
    } else {
        let (mut sender, driver) = http1::handshake(socket).await.unwrap();
        tokio::spawn(driver);
        sender.send_request(request).await
    };
    let (head, body) = response.unwrap().into_parts();
    Response::from_parts(head, body.collect().await.unwrap().to_bytes())
}

/// All that a client sees. A server's own date differs by the second.
fn comparable(response: &Response<Bytes>) -> (u16, Vec<String>, &Bytes) {
    let headers = response.headers().iter().map(|(name, value)| match value.to_str().unwrap() {
        date if name == DATE && date != OWN_DATE => {
            httpdate::parse_http_date(date).map(|_| "date: now".to_owned()).unwrap()
        }
        value => format!("{name}: {value}"),
    });
    let mut headers = Vec::from_iter(headers);
    // Only the order among headers of one name has a meaning.
    headers.sort_by_key(|header| header.split(':').next().map(str::to_owned));
    (response.status().as_u16(), headers, response.body())
}

/// Sends the requests in order, over each version of HTTP, to a server and to its twin in process.
async fn assert_alike(sources: fn() -> Option<Vec<MockSource>>, cases: &[(&str, &Value, u16)]) {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        let host = MockHost::start(Handlers::new(sources()).unwrap()).unwrap();
        let responder = Handlers::new(sources()).unwrap().in_process().unwrap();
        for (line, body, status) in cases {
            let mut request = request(line, body);
            *request.version_mut() = version;
            let ours = responder.respond(&request).unwrap();
            assert_eq!(ours.status(), *status, "{line} in {version:?}");
            if version == Version::HTTP_2 && request.method() == "HEAD" {
                // wiremock sends the body here, which breaks the protocol.
                assert_eq!(ours.body(), "");
                continue;
            }
            let theirs = send(&host, request).await;
            assert_eq!(comparable(&ours), comparable(&theirs), "{line} in {version:?}");
        }
    }
}

#[tokio::test]
async fn the_default_answer_is_wiremocks() {
    let cases = ["GET /", "POST /a?b", "HEAD /"].map(|line| (line, &Value::Null, 200));
    assert_alike(|| None, &cases).await;
}

#[tokio::test]
async fn routes_and_the_404_are_wiremocks() {
    let cases = [
        ("GET /text", 201),
        ("HEAD /text", 201),
        ("GET /a/%2e%2E/./text?q", 201),
        ("GET //text", 404),
        ("GET /empty", 200),
        ("HEAD /empty", 200),
        ("DELETE /204", 204),
        ("GET /304", 304),
        ("HEAD /nothing", 404),
    ];
    assert_alike(one_of_each, &cases.map(|(line, status)| (line, &Value::Null, status))).await;
}

#[tokio::test]
async fn a_models_answers_are_wiremocks() {
    let turns = json!([{ "role": "user", "content": "hi", "parts": [{ "text": "hi" }] }]);
    let whole = json!({ "model": "m", "messages": turns, "input": turns, "contents": turns });
    let mut streamed = whole.clone();
    (streamed["stream"], streamed["max_tokens"]) = (true.into(), 9.into());
    let cases = [
        ("POST /v1/chat/completions", &whole, 200),
        ("POST /chat/completions", &streamed, 200),
        ("POST /v1/responses", &streamed, 200),
        ("POST /messages", &streamed, 200),
        ("POST /v1/messages", &whole, 400),
        ("POST /v1/responses", &Value::Null, 400),
        ("POST /models/g:generateContent", &whole, 200),
        ("POST /v1alpha/models/a:b:streamGenerateContent", &whole, 200),
        ("POST /v1beta/models/g:streamGenerateContent?key=k&alt=sse", &whole, 200),
        ("GET /v1/chat/completions", &whole, 404),
        ("POST /v1/chat/completions/", &whole, 200),
        ("POST /gateway/v1/messages", &streamed, 200),
        ("POST /v2/models/g:generateContent", &whole, 200),
        ("POST /v1/models/:generateContent", &whole, 400),
        ("POST /v1/models/g:predictLongRunning", &whole, 404),
        ("POST /v1/models/g:countTokens", &whole, 200),
        ("POST /v1/embeddings", &whole, 400),
        ("GET /v1/models", &Value::Null, 200),
    ];
    assert_alike(one_of_each, &cases).await;
}

/// A request that reached the responder twice would open two sessions, or close one that is closed.
#[tokio::test]
async fn an_mcp_session_is_wiremocks() {
    let rpc = |method| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": "charge" } });
    let cases = [
        ("POST /mcp", &rpc("tools/call"), 404),
        ("POST /mcp", &rpc("initialize"), 200),
        ("POST /mcp/", &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }), 202),
        ("POST /mcp", &rpc("tools/call"), 200),
        ("GET /mcp", &Value::Null, 405),
        ("DELETE /mcp", &Value::Null, 200),
        ("POST /mcp", &rpc("ping"), 404),
    ];
    assert_alike(one_of_each, &cases).await;
}

#[test]
fn only_the_catch_all_is_marked() {
    let mark = |sources, line| {
        let responder = Handlers::new(sources).unwrap().in_process().unwrap();
        let response = responder.respond(&request(line, &Value::Null)).unwrap();
        response.headers().get(MOCK_MARK_HEADER).cloned()
    };
    assert_eq!(mark(None, "GET /text").unwrap(), "default");
    assert_eq!(mark(Some(Vec::new()), "GET /text").unwrap(), "unmatched");
    assert_eq!(mark(one_of_each(), "GET /text"), None);
}

#[tokio::test]
async fn wiremocks_own_mocks_need_its_server_and_keep_their_priority_and_number() {
    let mock = |path| Mock::given(matchers::path(path)).respond_with(ResponseTemplate::new(418));
    let mut sources = one_of_each().unwrap();
    sources.extend([mock("/text").expect(1), mock("/empty").with_priority(1)].into_sources().0);
    let handlers = Handlers::new(Some(sources)).unwrap();
    assert!(handlers.in_process().is_none());
    let host = MockHost::start(handlers).unwrap();
    assert_eq!(send(&host, request("GET /text", &Value::Null)).await.status(), 201);
    assert_eq!(send(&host, request("GET /empty", &Value::Null)).await.status(), 418);
    assert!(host.unmet_expectations()[0].starts_with("Mock #9;"));
}
