//! No secret enters a recording, and the recording replays without them.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use chaos_test::prelude::*;
use serde_json::Value;
use wiremock::{Request, ResponseTemplate};

use crate::project::Project;
use crate::{Server, fetching_with};

/// Every secret holds this, so one search finds any that is left.
const MARK: &str = "zq7x";
const KEY: &str = "env/zq7x+key=1";

/// It echoes the whole request, and adds secrets of its own.
fn leaky_server() -> Server {
    Server::start(|request: &Request| {
        let response = ResponseTemplate::new(200);
        if request.url.path() == "/stream" {
            let event = |text| {
                format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": text } }] }))
            };
            let pieces = ["The key is env/z", "q", "7x+key=1, they say."].map(event).concat();
            return response.set_body_raw(pieces, "text/event-stream");
        }
        let headers = request.headers.iter().filter(|(name, _)| *name != "host");
        let echo = json!({
            "url": request.url.as_str(),
            "query": Vec::from_iter(request.url.query_pairs()),
            "headers": Vec::from_iter(headers.map(|(_, value)| value.to_str().unwrap())),
            "body": String::from_utf8_lossy(&request.body),
            "password_was": "basic-zq7x",
            "login": { "access_token": "access-zq7x", "refresh_token": "refresh-zq7x", "id_token": "zq7x" },
            "download": "https://s3.test/a?X-Amz-Credential=AKIAzq7x%2F2026&X-Amz-Signature=zq7x0123abcd&page=2",
        });
        let response = response.insert_header("set-cookie", "sid=server-zq7x; Path=/; Max-Age=1");
        let response = response.insert_header("x-subject-token", "header-zq7x");
        response.insert_header("x-echo", "cookie-zq7x").set_body_json(echo)
    })
}

/// `mark` stands where each secret has [`MARK`].
fn requests(server: &Server, mark: &str) -> Vec<Value> {
    let url = |path| server.url(path);
    let form = json!({ "content-type": "application/x-www-form-urlencoded" });
    let all = json!([
        { "url": url("/a?page=2&api_key=query%2Fzq7x&sig=signed-zq7x&sv=1"), "headers": {
            "authorization": "Bearer bearer-zq7x", "x-api-key": "api-zq7x", "cookie": "a=cookie-zq7x; theme=dark" } },
        { "url": url("/b"), "headers": { "authorization": "Basic bWU6YmFzaWMtenE3eA==" } },
        { "url": url("/hooks/path0zq7x/c") },
        { "url": url("/bot123456:telegram-zq7x/send") },
        { "url": url("/inbox/named-zq7x") },
        { "url": url("/token"), "method": "POST", "headers": form,
          "body": "grant_type=authorization_code&code=code-zq7x&client_secret=client-zq7x" },
        { "url": url("/chat"), "method": "POST", "body": r#"{"prompt": "my key is $SHOP_API_KEY$"}"# },
        { "url": url("/stream") },
    ]);
    serde_json::from_str(&all.to_string().replace(MARK, mark)).unwrap()
}

fn all_text(folder: &Path) -> String {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text = |path: &Path| {
        if path.is_dir() { all_text(path) } else { fs::read_to_string(path).unwrap() }
    };
    paths.map(|path| text(&path)).collect()
}

#[test]
fn secrets_in_every_place_and_their_echoes_are_in_no_file() {
    let (project, server) = (Project::with(&[]), leaky_server());
    let variables = [
        ("SHOP_API_KEY", KEY),
        ("SHOP_SECRET", "never sent"),
        ("OTHER_TOKEN", "never sent either"),
    ];
    let record = "record -o t.jsonl --redact /inbox/*";
    fetching_with(&project, record, &variables, &requests(&server, MARK), 0).shows("bearer-zq7x");
    let text = all_text(&project.path(".."));
    assert!(!text.contains(MARK) && !text.contains("enE3eA"), "{text}");
    for kept in
        ["/a?page=2&", "page=2\"", "my key is ", r#""variables":["SHOP_API_KEY","SHOP_SECRET"]"#]
    {
        assert!(text.contains(kept), "no {kept} in {text}");
    }

    // With other secrets, and with no key in the environment.
    let mut others = requests(&server, "w9k2");
    others.retain(|request| !request["url"].as_str().unwrap().contains("/inbox/"));
    drop(server);
    let replay = fetching_with(&project, "run --recording t.jsonl", &[], &others, 0);
    replay.shows("The key is REDACTED-0-SHOP_API_KEY").hides(MARK);
}

#[test]
fn a_reply_that_cannot_be_searched_is_not_recorded() {
    let server = Server::start(
        ResponseTemplate::new(200).insert_header("content-encoding", "br").set_body_string("?"),
    );
    let (project, request) = (
        Project::with(&[]),
        json!({ "url": server.url("/"), "headers": { "accept-encoding": "br, gzip" } }),
    );
    fetching_with(&project, "record -o t.jsonl", &[], &[request], 1).shows("could hide a secret");
    assert_eq!(server.requests()[0].headers["accept-encoding"], "gzip");
    assert!(!project.path("t.jsonl").exists());
}
