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

/// The recording of one request to a server that gives that reply, and what `record` said.
fn recorded(reply: ResponseTemplate, variables: &[(&str, &str)]) -> [String; 2] {
    let (project, server) = (Project::with(&[]), Server::start(reply));
    let request = json!({ "url": server.url("/") });
    let run = fetching_with(&project, "record -o t.jsonl", variables, &[request], 0);
    [fs::read_to_string(project.path("t.jsonl")).unwrap(), run.text]
}

#[test]
fn a_field_is_found_by_the_end_of_its_name_in_any_format() {
    let nested = json!({ "text": json!({ "access_token": "a-zq7x-1" }).to_string() });
    let fields = json!({
        "aws_secret_access_key": "b-zq7x", "new_password": "zq7x", "Token": "c-zq7x-333",
        "client_secret": { "value": "d-zq7x" }, "api_keys": ["e-zq7x-55"], "result": [nested],
        "headers": { "Authorization": "Bearer f-zq7x" }, "db": "postgres://me:g-zq7x@db/x",
        "key": "sk-proj-zq7xAAAABBBBCCCCDDDD", "note": "h-zq7x", "next_page_token": "stays-1234",
    });
    let multipart = "--b\r\ncontent-disposition: form-data; name=\"passwd\"\r\n\r\ni-zq7x\r\n--b--";
    let xml = r#"<a><w:Password Type="x">j-zq7x</w:Password><b secret="k-zq7x"/>
        <secret><![CDATA[l-zq7x]]></secret>stays-1234</a>"#;
    for (media_type, body) in [
        ("application/json", fields.to_string()),
        ("application/x-ndjson", "[\"stays-1234\"]\n{\"api_token\":\"m-zq7x-77\"}\n".to_owned()),
        ("multipart/form-data; boundary=b", format!("stays-1234\r\n{multipart}")),
        ("text/xml", xml.to_owned()),
    ] {
        let reply = ResponseTemplate::new(200).set_body_raw(body, media_type);
        let [text, _] = recorded(reply, &[("MYSQL_PWD", "h-zq7x")]);
        assert!(!text.contains(MARK) && text.contains("stays-1234"), "{text}");
    }
}

#[test]
fn what_only_looks_like_a_secret_does_not_damage_a_reply() {
    let kept = json!({
        "id": 12345678, "region": "us-east-1", "engine": "postgresql", "postgres_version": 16,
        "folder": "reports", "required": "required", "max_tokens": 10000000,
    });
    let body = json!({ "kept": kept, "user": "postgres", "password": "required", "pin": 55556666 });
    let cookies = ["uid=12345678", "region=us-east-1", "sid=; Max-Age=0"];
    let reply = ResponseTemplate::new(200).set_body_json(body);
    let reply = cookies.iter().fold(reply, |reply, it| reply.append_header("set-cookie", *it));
    let variables =
        [("DB_PASSWORD", "postgres"), ("S3_KEY_PREFIX", "reports"), ("PIN_SECRET", "55556666")];
    let [text, said] = recorded(reply, &variables);
    let line: Value = serde_json::from_str(text.lines().nth(1).unwrap()).unwrap();
    let user = "REDACTED-0-DB_PASSWORD";
    let expected = json!({ "kept": kept, "user": user, "password": "REDACTED-0", "pin": 0 });
    assert_eq!(line["response"]["json"], expected, "{text}");
    assert!(text.contains("sid=; Max-Age=0"), "{text}");
    assert!(said.contains("the value of DB_PASSWORD reads like an ordinary word"), "{said}");
}
