//! What a file must be, in either format.

use chaos_test::prelude::*;

use crate::{Recording, call, client, get, text_of};

const STORED: &str = include_str!("../../../chaos-test/tests/cli/stored/recording-1.jsonl");

fn problem(text: impl AsRef<[u8]>) -> String {
    let error =
        Recording::with_text(text).replay().run(async |_: Chaos| ()).unwrap_err().to_string();
    assert!(error.starts_with("invalid `recording`") && !error.contains("hunter2"), "{error}");
    error.split_once("traffic: ").unwrap().1.to_owned()
}

#[test]
fn the_stored_recording_replays_as_it_is_and_with_crlf_and_a_byte_order_mark() {
    let reordered = STORED.replacen(
        STORED.lines().next().unwrap(),
        r#"{"variables":[],"chaos_test_recording":1}"#,
        1,
    );
    for text in
        [STORED.to_owned(), reordered, format!("\u{feff}{}\r\n", STORED.replace('\n', "\r\n"))]
    {
        let report = Recording::with_text(text).replay().run(async |chaos: Chaos| {
            let customer = get(&chaos, "http://shop.example.com/customers/7?api_key=mine").await?;
            assert_eq!(
                customer,
                "{\n  \"name\": \"Ada\",\n  \"balance\": 1.50,\n  \"tags\": []\n}\n"
            );
            let events = get(&chaos, "http://shop.example.com/events").await?;
            assert_eq!(events, "event: paid\nid: 1\ndata: {\"cents\":500}\n\ndata: [DONE]\n\n");
            let logo =
                client(&chaos).get(chaos.url_of("files") + "/logo").send().await?.bytes().await?;
            assert_eq!(logo, [0xff, 0, 1][..]);
            anyhow::Ok(chaos.command_of("tools"))
        });
        report.unwrap().assert();
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_with_its_line() {
    let text = text_of(&[call("GET", "http://a.test/", None, "größe hunter2")]);
    let mark = "{\"chaos_test_recording\"".len();
    for length in mark..text.len() - 1 {
        let start = &text.as_bytes()[..length];
        let line = start.trim_ascii_end().split(|byte| *byte == b'\n').count();
        let problem = problem(start);
        assert!(
            problem.starts_with(&format!("line {line}: the file is cut short")),
            "{length}: {problem}"
        );
    }
}

#[test]
fn any_other_damage_is_refused_with_its_cause() {
    let good = text_of(&[call("GET", "http://a.test/", None, "hunter2")]);
    let changed = |old, new| good.replace(old, new);
    for (text, words) in [
        (
            changed("recording\":1", "recording\":2"),
            "line 1: it is of version 2, which needs a newer chaos-test",
        ),
        (
            changed("recording\":1", "recording\":1,\"variables\":[\"LD_PRELOAD\"]"),
            "line 1: `variables` may name only secrets",
        ),
        (changed("200", "\"hunter2\""), "line 2: before column"),
        (changed("200", "99"), "line 2: `status` must be 200 to 599"),
        (changed("http://a.test/", "file:///etc/hunter2"), "line 2: `url` must be an http"),
        (changed("http://a.test/", "/a"), "line 2: a call needs a `dependency`"),
        (changed("\"text\"", "\"file\""), "line 2: before column"),
        (
            changed("\"text\"", "\"base64\":\"\",\"text\""),
            "line 2: a body is given in more than one form",
        ),
        (changed("{\"method", "<<<<<<< hunter2\n{\"method"), "line 2: it is not JSON"),
        (good.repeat(2), "line 4: it comes after the last line"),
        (text_of(&[]), "it holds no call"),
        ("hunter2".to_owned(), "line 1: it is no HAR file"),
        (r#"{"log": {"entries": [\n"#.replace("\\n", "\n"), "line 2: the file is cut short"),
    ] {
        assert!(problem(&text).starts_with(words), "{text}\n{}", problem(&text));
    }
    assert_eq!(problem(b"\xff\xfe{\0"), "line 1: it is not UTF-8");
}

#[test]
fn a_file_past_the_limit_or_none_at_all_is_refused() {
    let recording = Recording::of(&[]);
    let path = recording.0.path().join("traffic");
    let error = || recording.replay().run(async |_: Chaos| ()).unwrap_err().to_string();
    std::fs::File::create(&path).unwrap().set_len((256 << 20) + 1).unwrap();
    assert!(error().ends_with("larger than the limit of 256 MiB"));
    std::fs::remove_file(&path).unwrap();
    assert!(error().contains("make it with `chaos-test record`"));
}

#[test]
fn a_har_files_text_is_already_decompressed() {
    let entry = |url: &str, status: i32, content: serde_json::Value| {
        let headers = json!([{ "name": "Content-Encoding", "value": "br" }, { "name": "Content-Length", "value": "1" }, { "name": ":status", "value": "200" }]);
        json!({ "request": { "method": "GET", "url": url }, "response": { "status": status, "headers": headers, "content": content } })
    };
    let entries = [
        entry("data:text/plain,a", 200, json!({})),
        entry("http://a.test/text", 0, json!({})),
        entry("http://me:hunter2@a.test/text#top", 200, json!({ "text": "größe" })),
        entry("http://a.test/bytes", 200, json!({ "text": "QWRh", "encoding": "base64" })),
    ];
    let har = format!("\u{feff}{:#}", json!({ "log": { "version": "1.2", "entries": entries } }));
    let report =
        Recording::with_text(har.replace('\n', "\r\n")).replay().run(async |chaos: Chaos| {
            assert_eq!(get(&chaos, "http://a.test/text").await?, "größe");
            assert_eq!(get(&chaos, "http://a.test/bytes").await?, "Ada");
            anyhow::Ok(())
        });
    report.unwrap().assert();
}

#[test]
fn a_har_entry_whose_body_was_left_out_is_no_answer() {
    let entry = |path, content| {
        let request = json!({ "method": "GET", "url": format!("http://a.test/{path}") });
        json!({ "request": request, "response": { "status": 200, "content": content } })
    };
    let entries = [entry("empty", json!({ "size": 0 })), entry("large", json!({ "size": 500 }))];
    let recording = Recording::with_text(json!({ "log": { "entries": entries } }).to_string());
    let report = recording.replay().run(async |chaos: Chaos| {
        get(&chaos, "http://a.test/empty").await?;
        get(&chaos, "http://a.test/large").await
    });
    crate::gets(report, Reason::NotRecorded, "GET /large is not in the recording");
}
