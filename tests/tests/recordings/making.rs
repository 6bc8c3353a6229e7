//! `chaos-test record`, and `CHAOS_TEST_RECORD`.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::{env, fs};

use chaos_test::prelude::*;
use wiremock::{Request, ResponseTemplate};

use crate::project::{Project, Run};
use crate::{FETCH, Server, call, fetching, text_of};

const BODIES: [&[u8]; 7] = [
    b"{\"z\": 1.50, \"a\": 123456789012345678901234567890}",
    b"{\n    \"z\": [\n        {},\n        \"a, {b}: \\\" \"\n    ]\n}\n",
    b"{\r\n\t\"odd\" :1}",
    b"null",
    b"plain\r\ntext ",
    b"\xff\x00",
    b"",
];

fn gzipped(body: &[u8]) -> ResponseTemplate {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(body).unwrap();
    ResponseTemplate::new(200)
        .insert_header("content-encoding", "gzip")
        .set_body_bytes(encoder.finish().unwrap())
}

#[test]
fn each_body_replays_byte_for_byte_and_a_second_recording_is_the_same() {
    let server = Server::start(|request: &Request| {
        let body = BODIES[request.url.path()[1..].parse::<usize>().unwrap()];
        gzipped(body).insert_header("x-request-id", format!("{:?}", std::time::Instant::now()))
    });
    let urls = Vec::from_iter((0..BODIES.len()).map(|at| server.url(&format!("/{at}"))));
    let requests = Vec::from_iter(urls.iter().map(|url| json!({ "url": url })));
    let project = Project::with(&[]);
    let record = || {
        fetching(&project, "record -o new/traffic.jsonl", &requests, 0)
            .shows("7 calls")
            .shows("prompts and replies");
        fs::read_to_string(project.path("new/traffic.jsonl")).unwrap()
    };
    let text = record();
    assert_eq!(text, record());
    assert!(
        text.contains(r#""json":{"z":[{},"a, {b}: \" "]},"indent":4,"newline":true"#),
        "{text}"
    );
    drop(server);

    let session = Experiment::new().recording(project.path("new/traffic.jsonl")).start().unwrap();
    let proxy = reqwest::Proxy::all(session.proxy_url()).unwrap();
    let client = reqwest::blocking::Client::builder().proxy(proxy).build().unwrap();
    for (url, body) in urls.iter().zip(BODIES) {
        assert_eq!(client.get(url).send().unwrap().bytes().unwrap(), body);
    }
    session.finish(()).assert();
}

#[test]
fn a_saved_failure_of_a_replay_runs_from_its_own_folder() {
    let project = Project::with(&[(
        "t.jsonl",
        &text_of(&[call("GET", "http://a.test/", None, json!({ "a": 1 }))]),
    )]);
    let request = [json!({ "url": "http://a.test/" })];
    fetching(&project, "run --recording t.jsonl --save sub/s.yaml", &request, 0);
    let found = fetching(&project, "explore --recording t.jsonl", &request, 1);
    let saved = found.text.lines().find_map(|line| line.strip_prefix("  saved")).unwrap().trim();
    for (file, status) in [(saved, 1), ("sub/s.yaml", 0)] {
        let run = Run::of(project.command_line("run").arg(project.path(file)));
        assert_eq!(run.status, Some(status), "{}", run.text);
    }
}

#[test]
fn a_failure_leaves_the_earlier_recording_as_it_was() {
    let old = text_of(&[call("GET", "http://a.test/", None, "old")]);
    let (project, server) =
        (Project::with(&[("t.jsonl", &old)]), Server::saying(&"long ".repeat(1000)));
    let good = json!({ "url": server.url("/") });
    fetching(&project, "record -o t.jsonl", &[good.clone(), json!({ "url": "no URL" })], 1)
        .shows("did not succeed");
    fetching(
        &project,
        "record -o t.jsonl",
        &[json!({ "url": server.url("/"), "direct": true })],
        1,
    )
    .shows("ignoring the proxy");

    // A limit on the size of files stands for a full disk.
    let record = project.command_line("");
    let in_a_shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(record.get_program()).args([FETCH, &good.to_string()]);
        Run::of(shell.current_dir(project.path("")).stdin(Stdio::null()))
    };
    let full = in_a_shell(r#"trap '' XFSZ; ulimit -f 4; exec "$0" record -o t.jsonl -- "$@""#);
    assert_eq!(full.shows("cannot write t.jsonl").status, Some(3));
    let interrupted = in_a_shell(
        r#"exec "$0" record -o t.jsonl -- sh -c '"$@"; kill -s TERM $PPID; sleep 600' sh "$@""#,
    );
    assert_eq!(interrupted.status, Some(130), "{}", interrupted.text);

    assert_eq!(fs::read_to_string(project.path("t.jsonl")).unwrap(), old);
    assert_eq!(project.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn an_unanswered_call_is_warned_of_and_a_files_permissions_stay() {
    let (project, server) = (Project::with(&[("t.jsonl", "")]), Server::saying("real"));
    fs::set_permissions(project.path("t.jsonl"), fs::Permissions::from_mode(0o600)).unwrap();
    let requests =
        [server.url("/"), "http://127.0.0.1:1/".to_owned()].map(|it| json!({ "url": it }));
    let mut record = project.command_line("record -o t.jsonl -- sh -c");
    record.args([r#""$0" "$2"; "$0" "$1""#, FETCH]).args(requests.map(|it| it.to_string()));
    Run::of(record.current_dir(project.path("")))
        .shows("a call to 127.0.0.1:1 got no whole answer and is not recorded");
    assert_eq!(project.path("t.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn no_other_file_is_overwritten_and_the_command_is_not_run() {
    let files =
        [("agent.py", "print(1)"), ("t.har", r#"{"log": {"entries": []}}"#), ("a.jsonl", "{}\n")];
    let (project, server) = (Project::with(&files), Server::saying("real"));
    for (name, text) in files {
        fetching(&project, &format!("record -o {name}"), &[json!({ "url": server.url("/") })], 2)
            .shows("would be lost");
        assert_eq!(fs::read_to_string(project.path(name)).unwrap(), text);
    }
    fetching(&project, "record -o .", &[json!({ "url": server.url("/") })], 2);
    assert!(server.requests().is_empty());
}

#[test]
fn a_scenarios_upstream_and_stdio_server_are_recorded_and_then_left_alone() {
    let (server, undeclared) = (Server::saying("Ada"), Server::saying("Bob"));
    let scenario = format!(
        r#"
dependencies:
  shop: {{ type: http, base_url: "{}" }}
  tools: {{ type: stdio, command: [sh, server.sh] }}
  cache: {{ type: mock }}
workload: {{ command: [sh, agent.sh, {FETCH:?}, '{}'] }}
recording: t.jsonl
fault: {{ type: stdio_noise, target: {{ dependency: tools }} }}
expect: {{ outcome: tolerates, output_contains: "\"id\":7" }}"#,
        server.url("/v1"),
        json!({ "url": undeclared.url("/") }),
    );
    let agent = r#"set -e; "$1" "$2" '{"url": "$CHAOS_TEST_URL_SHOP$/a"}' '{"url": "$CHAOS_TEST_URL_CACHE$"}'
        echo "{\"jsonrpc\":\"2.0\",\"id\":$(cat id),\"method\":\"tools/list\"}" | "$CHAOS_TEST_COMMAND" | grep listed"#;
    let tools = r#"read line; echo '{"jsonrpc":"2.0","id":1,"result":"listed"}'; read end"#;
    let project = Project::with(&[
        ("s.yaml", &scenario),
        ("agent.sh", agent),
        ("server.sh", tools),
        ("id", "1"),
    ]);
    let chaos_test =
        |arguments| Run::of(project.command_line(arguments).current_dir(project.path("")));
    chaos_test("validate s.yaml").shows("make it with `chaos-test record`").shows("s.yaml:7");
    chaos_test("record s.yaml -o t.jsonl")
        .shows("shop: 1 call")
        .shows("tools: 1 call")
        .hides("cache");

    fs::write(project.path("id"), "7").unwrap();
    fs::remove_file(project.path("server.sh")).unwrap();
    chaos_test("run s.yaml").shows("Reason: FAULT_TOLERATED").shows("Ada").shows("Bob");
    assert_eq!([server.requests().len(), undeclared.requests().len()], [1, 1]);
}

/// The next test runs this one in a process of its own.
#[chaos_test(
    upstream = env::var("SHOP").unwrap(),
    recording = env::var("FILE").unwrap(),
    fault = Fault::http_reset(),
    expect = Expect::recovers().matches_baseline(),
    clock = Clock::Virtual,
)]
#[ignore = "it needs a server"]
async fn recorded_from_rust(chaos: Chaos) -> reqwest::Result<String> {
    let get = async || reqwest::get(chaos.url()).await?.error_for_status()?.text().await;
    match get().await {
        Err(_) => get().await,
        answer => answer,
    }
}

#[test]
fn a_rust_test_records_only_when_it_is_asked_to() {
    let (project, server) = (Project::with(&[]), Server::saying("Ada"));
    let test = |record: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "making::recorded_from_rust"]);
        Run::of(
            command
                .env("SHOP", server.url(""))
                .env("FILE", project.path("t.jsonl"))
                .env("CHAOS_TEST_RECORD", record),
        )
    };
    test("").counts(0, 1).shows("CHAOS_TEST_RECORD=1");
    test("yes").counts(0, 1).shows("must be 1 or 0");
    assert!(server.requests().is_empty());
    test("1").counts(1, 0);
    test("").counts(1, 0);
    assert_eq!(server.requests().len(), 1);
}
