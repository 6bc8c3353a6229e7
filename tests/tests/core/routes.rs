//! Routes: ranges, responses in turn, streams that resume, and targets with a query.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::{MockEvent, MockResponse, MockRoute};

/// The status, any `Content-Range` and the body.
async fn get(chaos: &Chaos, path: &str, headers: &[(&str, &str)]) -> Result<String> {
    let request = reqwest::Client::new().get(chaos.url() + path);
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let response = request.send().await?;
    let range =
        response.headers().get("content-range").map(|it| format!("[{}] ", it.to_str().unwrap()));
    let status = response.status().as_u16();
    Ok(format!("{status} {}{}", range.unwrap_or_default(), response.text().await?))
}

fn text(body: &str) -> MockResponse {
    MockResponse::new().body(body)
}

const MODIFIED: &str = "Sun, 06 Nov 1994 08:49:37 GMT";

fn files() -> [MockRoute; 6] {
    [
        MockRoute::new(
            "/file",
            text("abcdef").header("etag", "\"1\"").header("last-modified", MODIFIED),
        ),
        MockRoute::new("/weak", text("abcdef").header("etag", "W/\"1\"")),
        MockRoute::new("/empty", text("")),
        MockRoute::new("/declines", text("abcdef").header("Accept-Ranges", "none")),
        MockRoute::new("/missing", text("abcdef").status(404)),
        MockRoute::new("/stream", MockResponse::new().sse(["a"])),
    ]
}

#[chaos_test(mock = files())]
async fn a_range_gets_its_bytes(chaos: Chaos) -> Result<()> {
    for (path, range, expected) in [
        ("/file", "bytes=1-3", "206 [bytes 1-3/6] bcd"),
        ("/file", "Bytes=0-0", "206 [bytes 0-0/6] a"),
        ("/file", "bytes=5-", "206 [bytes 5-5/6] f"),
        ("/file", "bytes=4-99999999999999999999999", "206 [bytes 4-5/6] ef"),
        ("/file", "bytes=-2", "206 [bytes 4-5/6] ef"),
        ("/file", "bytes=-7", "206 [bytes 0-5/6] abcdef"),
        ("/file", "bytes=6-", "416 [bytes */6] "),
        ("/file", "bytes=7-9", "416 [bytes */6] "),
        ("/file", "bytes=-0", "416 [bytes */6] "),
        ("/empty", "bytes=0-", "416 [bytes */0] "),
        ("/empty", "bytes=-1", "200 "),
        ("/declines", "bytes=1-", "200 abcdef"),
        ("/missing", "bytes=1-", "404 abcdef"),
        ("/stream", "bytes=1-", "200 data: a\n\n"),
    ] {
        assert_eq!(get(&chaos, path, &[("range", range)]).await?, expected, "{path} {range}");
    }
    for range in ["bytes=3-1", "bytes=0-1,3-4", "items=0-1", "bytes=-", "bytes=+1-", "bytes"] {
        assert_eq!(get(&chaos, "/file", &[("range", range)]).await?, "200 abcdef", "{range}");
    }
    let head = reqwest::Client::new().head(chaos.url() + "/file").header("range", "bytes=1-");
    let head = head.send().await?;
    assert_eq!(head.status(), 200);
    assert_eq!(head.headers()["accept-ranges"], "bytes");
    assert_eq!(head.headers()["content-length"], "6");
    Ok(())
}

#[chaos_test(mock = files())]
async fn a_range_of_another_version_gets_the_whole_body(chaos: Chaos) -> Result<()> {
    for (path, version, expected) in [
        ("/file", "\"1\"", "206 [bytes 4-5/6] ef"),
        ("/file", MODIFIED, "206 [bytes 4-5/6] ef"),
        ("/file", "\"2\"", "200 abcdef"),
        ("/weak", "W/\"1\"", "200 abcdef"),
    ] {
        let headers = [("range", "bytes=4-"), ("if-range", version)];
        assert_eq!(get(&chaos, path, &headers).await?, expected, "{path} {version}");
    }
    Ok(())
}

#[chaos_test(mock = files(), fault = Fault::http_truncated_body(2), expect = Expect::recovers())]
async fn a_download_that_takes_up_where_it_broke_recovers(chaos: Chaos) -> Result<()> {
    assert!(get(&chaos, "/file", &[]).await.is_err());
    assert_eq!(get(&chaos, "/file", &[("range", "bytes=2-")]).await?, "206 [bytes 2-5/6] cdef");
    Ok(())
}

/// The baseline is a run too, and the fault's own answer takes no turn.
#[chaos_test(
    mock = MockRoute::responses("/job", [text("queued"), text("running").status(202), text("done")]),
    fault = Fault::http_error(503),
    schedule = 2,
    expect = Expect::recovers().matches_baseline(),
)]
async fn responses_come_in_turn_in_every_run(chaos: Chaos) -> Result<()> {
    let mut seen = Vec::new();
    while seen.len() < 4 {
        seen.extend(Some(get(&chaos, "/job", &[]).await?).filter(|it| !it.starts_with("503")));
    }
    assert_eq!(seen, ["200 queued", "202 running", "200 done", "200 done"]);
    Ok(())
}

fn feed() -> MockRoute {
    let events = [
        MockEvent::data("a").id("1").retry(millis(50)),
        MockEvent::data("b"),
        MockEvent::from(json!({ "n": 3 })).id("3").event("end"),
    ];
    MockRoute::new("/feed", MockResponse::new().sse(events))
}

#[chaos_test(mock = feed(), fault = Fault::stream_cut(1), expect = Expect::recovers())]
async fn a_stream_resumes_after_the_last_event_seen(chaos: Chaos) -> Result<()> {
    assert!(get(&chaos, "/feed", &[]).await.is_err());
    let rest = "data: b\n\nevent: end\nid: 3\ndata: {\"n\":3}\n\n";
    for (id, expected) in [
        ("1", format!("200 {rest}")),
        ("3", "204 ".to_owned()),
        ("2", format!("200 retry: 50\nid: 1\ndata: a\n\n{rest}")),
    ] {
        assert_eq!(get(&chaos, "/feed", &[("last-event-id", id)]).await?, expected);
    }
    Ok(())
}

#[chaos_test(mock = [
    MockRoute::new(Target::any().query("q", "a b").query("page", "2"), text("both")),
    MockRoute::new(Target::any().query("cursor", "a+b=="), text("cursor")),
    MockRoute::new(Target::any().query("ids[]", "é").query("all", ""), text("list")),
    MockRoute::new("/*", text("other")),
])]
async fn a_query_matches_however_it_is_spelt(chaos: Chaos) -> Result<()> {
    for (query, expected) in [
        ("page=2&q=a+b", "both"),
        ("q=a%20b&x=1&page=2", "both"),
        ("q=a%2Bb&page=2", "other"),
        ("q=a+b&page=22", "other"),
        ("q=a+b", "other"),
        ("cursor=a+b==", "cursor"),
        ("cursor=a%2Bb%3D%3D", "cursor"),
        ("ids%5B%5D=1&ids%5B%5D=%C3%A9&all", "list"),
        ("", "other"),
    ] {
        assert_eq!(
            get(&chaos, &format!("/a?{query}"), &[]).await?,
            format!("200 {expected}"),
            "{query}"
        );
    }
    assert_eq!(chaos.calls_to(Target::any().query("page", "22")).len(), 1);
    Ok(())
}

#[test]
fn a_targets_query_aims_faults_and_checks_and_is_never_shown() -> Result<()> {
    let ticket = |value| Target::new("GET /a").query("ticket", value);
    let report = Experiment::new()
        .rule(Rule::new(Fault::http_error(503)).target(ticket("hunter-one")))
        .expect(Expect::recovers().never_calls(ticket("hunter-two")))
        .run(async |chaos: Chaos| {
            for (value, status) in [("two", "200"), ("one", "503"), ("one", "200")] {
                let answer = get(&chaos, &format!("/a?ticket=hunter-{value}"), &[]).await?;
                assert!(answer.starts_with(status), "{answer}");
            }
            anyhow::Ok(())
        })?;
    assert_eq!(report.reason(), Reason::ForbiddenCall, "{report}");
    let shown = format!("{report} {report:?}");
    assert!(shown.contains("GET /a [query ticket]") && !shown.contains("hunter"), "{shown}");
    Ok(())
}

#[test]
fn a_route_that_makes_no_sense_is_an_error_before_the_run() {
    let stream = |events: Vec<MockEvent>| MockRoute::new("/a", MockResponse::new().sse(events));
    let event = || MockEvent::data("a");
    for (route, words) in [
        (MockRoute::responses("/a", []), "at least one response"),
        (MockRoute::new("/a", text("a").status(99)), "200 to 599"),
        (MockRoute::new("/a", text("a").status(204)), "has no body"),
        (MockRoute::new("/a", text("a").header("a", "\n")), "line break"),
        (MockRoute::new(Target::any().dependency("a"), text("a")), "a route matches by"),
        (MockRoute::new(Target::any().query("a=b", ""), text("a")), "parameter's name"),
        (stream(vec![event().id("1"), event().id("1")]), "the same id"),
        (stream(vec![event().id("1\ndata: b")]), "`id`"),
        (stream(vec![event().event("")]), "`event`"),
    ] {
        let error = Experiment::new().mock(route).start().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
