//! What each type of dependency answers, as a real client sees it.

use chaos_test::wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::project::{Project, Run};

#[track_caller]
fn exchange(keys: &str, files: &[(&str, &str)]) -> Run {
    let scenario = format!("workload: exchange\n{keys}");
    Project::with(&[files, &[("case.yaml", &scenario)]].concat()).test("--show-output").counts(1, 0)
}

#[test]
fn the_first_route_that_matches_answers() {
    let scenario = r#"
dependency:
  type: mock
  routes:
    - { request: { path: /*, headers: { X-Tier: gold } }, body: gold }
    - { request: { json: { /n: 1 } }, status: 201, headers: { x-note: 010 } }
    - { request: { tool: refund }, json: ~ }
    - { request: GET /customer/*, json: { name: é, id: 7 } }
    - { request: /a b, file: data/page.html }
    - { request: /typed, body: "<a/>", headers: { Content-Type: image/svg+xml } }
    - { request: /events, sse: ["one\ntwo", { n: 2 }, "[DONE]"] }
params:
  - { path: /customer/7, headers: { x-tier: gold } }
  - { path: /any, post: { n: 1.0 } }
  - { path: /mcp, post: { method: tools/call, params: { name: refund } } }
  - { path: "/customer/7/orders?page=2" }
  - { path: /a%20b }
  - { path: /typed }
  - { path: /events }
  - { path: /customer/7, post: {} }
"#;
    let answers = r#"
200 [text/plain; charset=utf-8] [] "gold"
201 [] [010] ""
200 [application/json] [] "null"
200 [application/json] [] "{\"name\":\"é\",\"id\":7}"
200 [text/html] [] "<p>hi</p>"
200 [image/svg+xml] [] "<a/>"
200 [text/event-stream] [] "data: one\ndata: two\n\ndata: {\"n\":2}\n\ndata: [DONE]\n\n"
404 "#;
    exchange(scenario, &[("data/page.html", "<p>hi</p>")]).shows(answers);
}

#[test]
fn a_route_gives_responses_in_turn_and_resumes_and_comes_before_a_script() {
    let scenario = r#"
dependency:
  type: openai
  replies: [{ text: scripted }]
  routes:
    - { request: { path: /v1/responses, query: { v: 2 } }, body: routed }
    - request: /job
      status: 202
      headers: { x-note: shared }
      responses: [{}, { status: 200, headers: { X-Note: own }, file: done.txt }]
    - { request: /feed, sse: { events: [{ id: 1, data: a }, { id: 2, event: end, data: { n: 2 } }] } }
    - { request: /data, sse: [{ id: 1, data: a }] }
params:
  - { path: "/v1/responses?v=2", post: { model: m, input: hi } }
  - { path: /job }
  - { path: /job }
  - { path: /job, headers: { range: bytes=-2 } }
  - { path: /feed, headers: { last-event-id: "1" } }
  - { path: /data, headers: { last-event-id: "1" } }
  - { path: /v1/responses, post: { model: m, input: hi } }
"#;
    let answers = r#"
200 [text/plain; charset=utf-8] [] "routed"
202 [] [shared] ""
200 [text/plain; charset=utf-8] [own] "done"
206 [text/plain; charset=utf-8] [own] "ne"
200 [text/event-stream] [] "event: end\nid: 2\ndata: {\"n\":2}\n\n"
200 [text/event-stream] [] "data: {\"id\":1,\"data\":\"a\"}\n\n"
"#;
    exchange(scenario, &[("done.txt", "done")]).shows(answers).shows("scripted");
}

#[test]
fn with_no_routes_everything_is_answered() {
    for dependency in ["", "dependency: { type: mock }"] {
        exchange(&format!("params: [{{ path: /a }}]\n{dependency}"), &[])
            .shows(r#"200 [application/json] [] "{}""#);
    }
}

#[test]
fn models_and_tools_follow_their_scripts() {
    let scenario = "
dependencies:
  o: { type: openai, replies: [{ tool_calls: [{ name: first }, { name: second, arguments: { n: 1 } }] }] }
  a: { type: anthropic, replies: [{ text: usual }, { when: refund, text: special }] }
  g: { type: gemini, replies: [{ tool_call: { name: charge, arguments: { cents: 5 } } }] }
  t: { type: mcp, tools: { charge: { result: { receipt: 17 } } } }
params:
  - { to: o, path: /v1/chat/completions, post: { model: m, messages: [{ role: user, content: hi }] } }
  - { to: a, path: /v1/messages, post: { model: m, max_tokens: 9, messages: [{ role: user, content: a refund }] } }
  - { to: g, path: '/v1beta/models/m:generateContent', post: { contents: [{ role: user, parts: [{ text: hi }] }] } }
  - to: t
    path: /mcp
    headers:
      accept: application/json, text/event-stream
      mcp-protocol-version: 2026-07-28
      mcp-method: tools/call
      mcp-name: charge
    post:
      jsonrpc: '2.0'
      id: 1
      method: tools/call
      params:
        name: charge
        _meta: { io.modelcontextprotocol/protocolVersion: 2026-07-28, io.modelcontextprotocol/clientCapabilities: {} }
";
    let run = exchange(scenario, &[]).hides("usual");
    let wanted =
        [r#"\"first\""#, r#"\"second\""#, "special", r#"{\"cents\":5}"#, r#"{\"receipt\":17}"#];
    wanted.into_iter().fold(run, Run::shows);
}

#[test]
fn a_models_settings_and_a_tools_listing_are_read() {
    let scenario = "
dependencies:
  o:
    type: openai
    models: [m, mini]
    context_window: 30
    count_own_turns: true
    replies:
      - { thinking: pondered, text: spoken, tool_calls: [{ name: called }] }
      - { text: skipped }
      - { text: titled, when_model: mini, when_system: title }
  t:
    type: mcp
    tools:
      find: { result: ok, description: Finds., input_schema: { required: [id] }, annotations: { readOnlyHint: yes } }
params:
  - { to: o, path: /responses, post: { model: m, input: [{ role: assistant, content: Hi }] } }
  - { to: o, path: /responses, post: { model: mini, instructions: a title, input: hi } }
  - { to: o, path: /responses, post: { model: other, input: hi } }
  - { to: o, path: /responses, post: { model: m, input: LONG } }
  - to: t
    path: /mcp
    headers: { mcp-protocol-version: 2026-07-28, mcp-method: tools/list }
    post:
      jsonrpc: '2.0'
      id: 1
      method: tools/list
      params:
        _meta: { io.modelcontextprotocol/protocolVersion: 2026-07-28, io.modelcontextprotocol/clientCapabilities: {} }
";
    let run = exchange(&scenario.replace("LONG", &"a".repeat(200)), &[]).hides("skipped");
    let of_the_model =
        ["pondered", "spoken", "called", "titled", "model_not_found", "context_length_exceeded"];
    let of_the_tool = ["Finds.", r#"\"required\":[\"id\"]"#, r#"{\"readOnlyHint\":true}"#];
    of_the_model.into_iter().chain(of_the_tool).fold(run, Run::shows);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_real_service_is_reached_over_http_or_tcp() {
    let server = MockServer::builder().start().await;
    let answer = ResponseTemplate::new(200).set_body_string("real");
    Mock::given(matchers::path("/base/a")).respond_with(answer).expect(2).mount(&server).await;
    let http = format!(
        "dependency: {{ type: http, base_url: '{}/base' }}\nparams: [{{ path: /a }}]",
        server.uri()
    );
    exchange(&http, &[]).shows("\"real\"");
    let tcp = format!(
        "dependency: {{ type: tcp, address: '{}' }}\nparams: [{{ path: /base/a }}]",
        server.address()
    );
    exchange(&tcp, &[]).shows("\"real\"");
}

#[test]
fn a_baseline_gets_fresh_mocks() {
    let scenario = "
dependency: { type: mock, routes: [{ request: /a, body: same }] }
fault: { type: http_latency, latency: 1ms }
expect: { outcome: tolerates, matches_baseline: true }
params: [{ path: /a }]
";
    assert!(exchange(scenario, &[]).text.matches("\"same\"").count() >= 2);
}
