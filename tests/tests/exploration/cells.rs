//! The grid: its columns, and the run behind each of its cells.

use std::fs;
use std::path::PathBuf;

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, virtually};
use serde_json::Value;

use crate::fixture::{Folder, PROGRAM, assert_says, get_each, only, printed};

/// The client sends `TOKEN` and a body, and prints the token and what it gets.
fn chatty() -> Folder {
    let folder = Folder::new();
    let env = "{ FIXTURE_ROLE: chatty, TOKEN: hush-hush, UNSENT: never-sent }";
    let route = "{ request: /pay, headers: { set-cookie: id=biscuit }, body: paid-in-full }";
    let faults = "[{ type: http_lost_response }, { type: http_error, status_code: 400 }]";
    let text = format!(
        "workload: {{ command: [{PROGRAM:?}], env: {env} }}\n\
         dependency: {{ type: mock, routes: [{route}] }}\n\
         explore: {{ faults: {faults} }}\n"
    );
    folder.write("chatty.yaml", &text);
    folder
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn a_cell_that_passed_has_its_timeline_and_output_in_the_folder_and_on_the_page() {
    let folder = chatty();
    let (status, text) = printed(&mut folder.cli("explore chatty.yaml --output-dir out"));
    assert_eq!(status, 0, "{text}");
    let saved = folder.only_run();
    let retried = read(saved.join("cells/1-1-http_lost_response.txt"));
    let refused = read(saved.join("cells/1-2-http_error.txt"));
    assert_says(&retried, "http_lost_response at call 1, POST /pay: ok\n");
    assert_says(&retried, "200 retry of #1");
    assert_says(&retried, "  stdout:\n    <b>*** ***</b> got 200 OK\n");
    assert_says(&refused, "workload  exited with code 1");
    assert_says(&refused, "  stderr:\n    refused with 400");

    let page = read(saved.join("report.html"));
    assert_says(&page, "<a href=\"#cell-0-1-2\">gave up</a>");
    assert_says(&page, "<section class=\"cell\" id=\"cell-0-1-2\">");
    assert_says(&page, "&lt;b&gt;*** ***&lt;/b&gt; got 200 OK");

    let report = read(saved.join("report.json"));
    let cell = &serde_json::from_str::<Value>(&report).unwrap()["exploration"]["cells"][1];
    assert_eq!(cell["file"], "cells/1-2-http_error.txt");
    assert_says(cell["timeline"].as_str().unwrap(), "400 injected");
    assert!(!report.contains("refused with"));
    assert_eq!(fs::read_dir(saved.join("cells")).unwrap().count(), 2);
    for private in ["hush", "never-sent", "five-euros", "paid-in-full"] {
        let all = [&text, &retried, &refused, &page, &report];
        assert!(!all.iter().any(|text| text.contains(private)), "{private}");
    }

    assert_eq!(printed(folder.cli("inspect --html again.html").arg(&saved)).0, 0);
    assert_says(read(folder.join("again.html")), "200 retry of #1");
}

#[test]
fn save_bodies_keeps_requests_and_replies_beside_the_reports_and_warns() {
    let folder = chatty();
    let (status, text) =
        printed(&mut folder.cli("explore chatty.yaml --output-dir out --save-bodies"));
    assert_eq!(status, 0, "{text}");
    assert_says(&text, "warning: --save-bodies writes requests and replies to disk");
    let saved = folder.only_run();
    let cell = saved.join("cells/1-1-http_lost_response");
    let [request, reply] = ["2.request", "2.reply"].map(|name| read(cell.join(name)));
    assert!(request.starts_with("POST /pay HTTP/1.1\n") && request.ends_with("\n\nfive-euros"));
    assert!(reply.starts_with("200 OK\n") && reply.ends_with("\n\npaid-in-full"), "{reply}");
    assert_says(request, "authorization: ***\n");
    assert_says(reply, "set-cookie: ***\n");
    assert!(cell.join("1.request").is_file() && !cell.join("1.reply").exists());
    assert_says(read(saved.join("cells/1-2-http_error/1.reply")), "400 Bad Request\n");
    for name in ["report.json", "report.html", "events.jsonl"] {
        let text = read(saved.join(name));
        assert!(!text.contains("five-euros") && !text.contains("paid-in-full"), "{name}");
    }
}

/// A test's folder is written only if it fails.
fn cell_of(failed: &Report, name: &str) -> String {
    let text = failed.to_string();
    let cells = text.lines().find_map(|line| line.strip_prefix("  cells")).unwrap();
    read(PathBuf::from(cells.trim()).join(name))
}

#[test]
fn a_long_output_keeps_both_its_ends() {
    let workload = async |chaos: Chaos| {
        let lines = (1..=300).map(|line| format!("line {line}\n"));
        assert!(reqwest::get(chaos.url()).await.is_ok(), "{}", String::from_iter(lines));
    };
    let report = virtually().explore(only([Fault::http_reset()])).run(workload).unwrap();
    let cell = cell_of(&report, "1-1-http_reset.txt");
    assert_says(&cell, "finding   the workload panicked [WORKLOAD_PANICKED]");
    assert_says(&cell, "line 50\n    ... 200 more lines\n    line 251\n");
}

#[test]
fn a_long_timeline_keeps_the_fault() {
    let workload = async |chaos: Chaos| {
        for id in 1..=60 {
            get_each(chaos.clone(), Policy::SOUND, &[&format!("/item/{id}")]).await?;
        }
        anyhow::Ok(())
    };
    let experiment = virtually().expect(Expect::ends_safely().finishes_within(millis(5)));
    let slow = experiment.target("/item/30").explore(only([Fault::http_latency(secs(1))]));
    let cell = cell_of(&slow.run(workload).unwrap(), "1-1-http_latency.txt");
    assert_says(&cell, "  30    0ms  GET /item/30");
    assert_says(&cell, "more requests");
}

#[test]
fn calls_that_print_alike_are_told_apart_by_names_and_never_by_values() {
    let paths =
        &["/find?q=tea", "/find?q=tea&page=2", "/find?aHVzaA==", "/poll", "/poll", "/a?b=c"];
    let experiment = virtually().explore(only([Fault::http_error(400)]));
    let report = experiment.run(|chaos| get_each(chaos, Policy::SOUND, paths)).unwrap();
    let labels = [
        "GET /find?q",
        "GET /find?page&q",
        "GET /find",
        "GET /poll (1 of 2)",
        "GET /poll (2 of 2)",
        "GET /a",
    ];
    for (number, label) in (1..).zip(labels) {
        assert_says(&report, &format!("call {number}  {label}\n"));
    }
}
