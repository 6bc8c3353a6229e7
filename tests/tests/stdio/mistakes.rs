//! What cannot work over stdio is refused, with its key.

use chaos_test::prelude::*;

use crate::project::{Project, Run};
use crate::{real, scripted};

#[test]
fn a_mistake_in_rust_is_an_error_that_says_what_to_do() {
    let with = |dependency| Experiment::new().dependency(dependency);
    let tools = || Dependency::new("tools");
    let hang = || with(scripted()).fault(Fault::stdio_hang());
    for (experiment, words) in [
        (Experiment::new().fault(Fault::stdio_exit()), "needs a stdio dependency"),
        (with(scripted()).fault(Fault::http_error(503)), "takes the stdio_* faults"),
        (with(scripted()).fault(Fault::tcp_reset()), "takes the stdio_* faults"),
        (hang().target("POST /mcp"), "match `tool` or `json`"),
        (with(scripted()).expect(Expect::survives().never_calls("POST /mcp")), "match `tool`"),
        (with(tools().stdio()), "mcp::server"),
        (with(scripted().command(["a"])), "not both"),
        (with(scripted().upstream("http://127.0.0.1:1")), "invalid `"),
        (with(tools().cwd(".")), "`cwd` and `env` belong to it"),
        (with(tools().command([""; 0])), "must name a program"),
        (with(real("true").env([("A", "${CHAOS_TEST_URL_X}")])), "means no dependency"),
        (with(scripted()).fault(Fault::stdio_hang().after_call(true)), "after_call"),
        (with(scripted()).fault(Fault::stdio_stderr_flood(0)), "bytes"),
        (with(scripted()).fault(Fault::stdio_stderr_flood(u64::MAX)), "bytes"),
    ] {
        let error = experiment.run(async |_: Chaos| ()).unwrap_err().to_string();
        assert!(error.contains(words), "no {words:?} in {error}");
    }
    let url = with(scripted()).run(async |chaos: Chaos| drop(chaos.url()));
    assert!(url.unwrap_err().to_string().contains("use `command_of`"));
    let command = with(tools()).run(async |chaos: Chaos| drop(chaos.command_of("tools")));
    assert!(command.unwrap_err().to_string().contains("give it `stdio()`"));
}

#[test]
fn a_mistake_in_a_file_is_pointed_at_and_shows_no_secret() {
    let mcp = "type: mcp, tools: { a: { result: b } }";
    for (dependency, word, words) in [
        ("{ type: stdio, env: { K: hunter2 } }".to_owned(), "x", "`command`"),
        (
            "{ type: stdio, command: [a, hunter2], url: x }".to_owned(),
            "x",
            "unknown stdio key `url`",
        ),
        (format!("{{ {mcp}, transport: pipe }}"), "x", "stdio"),
        (format!("{{ {mcp}, transport: stdio, routes: [{{ request: GET / }}] }}"), "x", "routes"),
        (
            format!("{{ {mcp}, transport: stdio }}"),
            "${CHAOS_TEST_URL_T}",
            "${CHAOS_TEST_COMMAND_T}",
        ),
        (format!("{{ {mcp} }}"), "${CHAOS_TEST_COMMAND_T}", "${CHAOS_TEST_URL_T}"),
    ] {
        let scenario =
            format!("dependencies: {{ t: {dependency} }}\nworkload: {{ command: [a, '{word}'] }}");
        let project = Project::with(&[("s.yaml", &scenario)]);
        let run = Run::of(project.command_line("validate").arg(project.path("s.yaml")));
        assert_eq!(run.status, Some(2), "{}", run.text);
        run.shows(words).shows("s.yaml:").hides("hunter2");
    }
}
