//! What a scripted model answers beside its replies, and at other hosts' paths.

use std::io::Write;

use anyhow::Result;
use chaos_test::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use wiremock::{Mock, ResponseTemplate, matchers};

fn all_three(with: impl Fn(llm::Model) -> llm::Model) -> [llm::Model; 3] {
    let hello = || [Reply::text("Hello.")];
    [llm::openai(hello()), llm::anthropic(hello()), llm::gemini(hello())].map(with)
}

fn request(chaos: &Chaos, line: &str) -> reqwest::RequestBuilder {
    let (method, path) = line.split_once(' ').unwrap();
    reqwest::Client::new().request(method.parse().unwrap(), chaos.url() + path)
}

#[track_caller]
fn assert_answer(request: reqwest::RequestBuilder, status: u16, words: &str) -> impl Future {
    let caller = std::panic::Location::caller();
    async move {
        let response = request.send().await.unwrap();
        let (url, got) = (response.url().to_string(), response.status());
        let body = response.text().await.unwrap();
        assert!(got == status && body.contains(words), "{caller}: {url}: {got} {body}");
    }
}

/// Every API can read it.
fn body(model: &str, text: &str) -> Value {
    let turns = json!([{ "role": "user", "content": text, "parts": [{ "text": text }] }]);
    json!({
        "model": model, "max_tokens": 9, "anthropic_version": "vertex-2023-10-16",
        "messages": turns, "input": turns, "contents": turns,
    })
}

const PATHS: [&str; 10] = [
    "POST /v1/chat/completions",
    "POST /openai/deployments/MODEL/chat/completions?api-version=2024-10-21",
    "POST /openai/v1/responses",
    "POST /api/v1/chat/completions",
    "POST /v1/messages",
    "POST /anthropic/v1/messages",
    "POST /v1/projects/p/locations/l/publishers/anthropic/models/MODEL:rawPredict",
    "POST /v1beta/models/MODEL:generateContent",
    "POST /v1/projects/p/locations/l/publishers/google/models/MODEL:generateContent",
    "POST /v1beta1/projects/p/locations/l/endpoints/MODEL:streamGenerateContent",
];

#[chaos_test(mock = all_three(|it| it.models(["m"]).context_window(200)))]
async fn every_path_knows_the_models_and_their_window(chaos: Chaos) {
    for path in PATHS {
        let ask =
            |model, text| request(&chaos, &path.replace("MODEL", model)).json(&body(model, text));
        assert_answer(ask("m", "hi"), 200, "Hello.").await;
        assert_answer(ask("other", "hi"), 404, "\"error\"").await;
        assert_answer(ask("m", &"long ".repeat(200)), 400, "\"error\"").await;
    }
}

#[chaos_test(mock = all_three(|it| it.context_window(100)))]
async fn a_request_that_counts_as_the_whole_window_still_fits(chaos: Chaos) -> Result<()> {
    let mut counts = Vec::new();
    for length in 380..400 {
        let messages = json!([{ "role": "user", "content": "a".repeat(length) }]);
        let body = json!({ "model": "m", "max_tokens": 9, "messages": messages });
        let count = request(&chaos, "POST /v1/messages/count_tokens").json(&body).send().await?;
        let count = count.json::<Value>().await?["input_tokens"].as_u64().unwrap();
        let overflow = format!("prompt is too long: {count} tokens > 100 maximum");
        let (status, words) = if count > 100 { (400, &*overflow) } else { (200, "Hello.") };
        assert_answer(request(&chaos, "POST /v1/messages").json(&body), status, words).await;
        counts.push(count);
    }
    assert!(counts.contains(&100) && counts.contains(&101), "{counts:?}");
    Ok(())
}

#[chaos_test(mock = all_three(|it| it.models(["a/b"])))]
async fn each_client_gets_its_own_providers_list(chaos: Chaos) {
    for (header, words) in [
        ("authorization", "\"owned_by\""),
        ("anthropic-version", "\"display_name\""),
        ("x-goog-api-key", "\"models/a/b\""),
    ] {
        let get = |line| request(&chaos, line).header(header, "x");
        assert_answer(get("GET /v1/models"), 200, words).await;
        assert_answer(get("GET /v1/models/a%2Fb"), 200, words).await;
        assert_answer(get("GET /v1/models/c"), 404, "\"error\"").await;
    }
}

#[chaos_test(mock = all_three(|it| it))]
async fn embeddings_are_near_for_shared_words_and_have_limits(chaos: Chaos) -> Result<()> {
    let embed = |mut body: Value| {
        body["model"] = "m".into();
        request(&chaos, "POST /v1/embeddings").json(&body)
    };
    let texts = json!({ "input": ["Refund my mug", "a mug refund", "Where is Paris?"] });
    let data = embed(texts).send().await?.json::<Value>().await?["data"].take();
    let vector =
        |at: usize| data[at]["embedding"].as_array().unwrap().iter().flat_map(Value::as_f64);
    let nearness = |at| vector(0).zip(vector(at)).map(|(a, b)| a * b).sum::<f64>();
    assert_eq!(vector(0).count(), 1536);
    assert!((nearness(0) - 1.0).abs() < 1e-6 && nearness(1) > 0.4 && nearness(2) < 0.1);

    assert_answer(embed(json!({ "input": [[1, 2], [3]], "dimensions": 1 })), 200, "\"index\":1")
        .await;
    for (body, words) in [
        (json!({ "input": "a", "dimensions": 4097 }), "1 to 4096"),
        (json!({ "input": "a", "dimensions": 0 }), "1 to 4096"),
        (json!({ "input": vec!["a"; 2049] }), "1 to 2048"),
        (json!({ "input": [""] }), "must not be empty"),
        (json!({ "input": {} }), "`input` must be"),
        (json!({ "input": "a", "encoding_format": "hex" }), "float or base64"),
    ] {
        assert_answer(embed(body), 400, words).await;
    }
    Ok(())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[chaos_test(mock = all_three(|it| it))]
async fn a_compressed_request_is_read_up_to_a_limit(chaos: Chaos) {
    let send =
        |path, coding, body| request(&chaos, path).header("content-encoding", coding).body(body);
    let plain = body("m", "hi").to_string().into_bytes();
    for path in PATHS {
        assert_answer(send(path, "gzip", gzip(&plain)), 200, "Hello.").await;
    }
    assert_answer(send(PATHS[0], "gzip", plain.clone()), 400, "Content-Encoding").await;
    assert_answer(send(PATHS[0], "br", plain), 415, "gzip and deflate").await;
    assert_answer(send(PATHS[0], "gzip", gzip(&[b' '; 1 << 20]).repeat(65)), 413, "64 MiB").await;
}

#[chaos_test(mock = all_three(|it| it))]
async fn a_websocket_is_refused_with_426(chaos: Chaos) {
    let upgrade = request(&chaos, "GET /v1/responses").header("connection", "upgrade");
    assert_answer(upgrade.header("upgrade", "websocket"), 426, "use HTTP").await;
    assert_answer(request(&chaos, "GET /v1/responses"), 404, "").await;
}

#[chaos_test(mock = all_three(|it| it))]
async fn the_tests_own_mocks_come_before_all_but_the_providers_own_path(chaos: Chaos) {
    let own = Mock::given(matchers::any()).respond_with(ResponseTemplate::new(418));
    chaos.mock_server().register(own).await;
    let ask = |line| request(&chaos, line).json(&body("m", "hi"));
    assert_answer(ask(PATHS[0]), 200, "Hello.").await;
    for line in [PATHS[3], "GET /v1/models", "POST /v1/embeddings"] {
        assert_answer(ask(line), 418, "").await;
    }
}

#[chaos_test(mock = llm::openai([Reply::text("first"), Reply::text("later")]), clock = Clock::Virtual)]
async fn wiremock_keeps_no_more_than_64_mib_of_a_long_conversation(chaos: Chaos) -> Result<()> {
    let padding = " ".repeat(8 << 20);
    for turn in 0..12 {
        let body = json!({ "model": "m", "conversation": "c", "input": turn.to_string() });
        let ask = request(&chaos, "POST /v1/responses").body(body.to_string() + &padding);
        assert_answer(ask, 200, if turn == 0 { "first" } else { "later" }).await;
    }
    let kept = async || chaos.mock_server().received_requests().await.unwrap().len();
    assert_eq!(kept().await, 8);
    assert_answer(request(&chaos, "GET /v1/models"), 200, "scripted").await;
    assert_eq!(kept().await, 9);
    Ok(())
}

#[test]
fn settings_that_make_no_sense_are_errors_before_the_run() {
    let model = || llm::gemini([Reply::text("a").when_model("big-*")]);
    for (model, words) in [
        (model().context_window(0), "`context_window`"),
        (model().models([""; 0]), "at least one name"),
        (model().models(["big-*"]), "hold `*`"),
        (model().models(["models/big-1"]), "without `models/`"),
        (model().models(["small"]), "\"big-*\""),
        (llm::gemini([Reply::text("a").thinking("")]), "`thinking`"),
        (llm::gemini([Reply::text("a").when_system("")]), "`when_system`"),
    ] {
        let error = Experiment::new().mock(model).start().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let tool = || MockTool::new("a", "1");
    for (tool, key) in [
        (tool().input_schema(json!({ "type": "string" })), "`input_schema`"),
        (tool().annotations(json!({ "read_only_hint": true })), "`annotations`"),
        (tool().annotations(json!({ "readOnlyHint": "yes" })), "`annotations`"),
    ] {
        let error = Experiment::new().mock(mcp::server([tool])).start().unwrap_err().to_string();
        assert!(error.contains(key), "{error}");
    }
}
