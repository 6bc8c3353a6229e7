//! The official MCP SDKs over stdio, unmodified, as clients and as servers.

mod clients;
#[path = "../explored/offline.rs"]
mod offline;

use std::ffi::OsString;
use std::fs;

use chaos_test::prelude::*;
use clients::Sdk;
use offline::offline;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stdio");
const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/stdio");
const PAGE: &str = include_str!("../../../../docs/outside-software.md");
/// In the order of the page's columns.
const SDKS: [Sdk; 3] = [Sdk::Rust, Sdk::Python, Sdk::TypeScript];
const ANSWER: &str = "größe";

fn scripted() -> Dependency {
    Dependency::new("tools")
        .mock(mcp::server([MockTool::new("lookup", ANSWER)]).strict(true))
        .stdio()
}

/// Runs the command, and copies its stdin to `NAME.in` and its stdout to `NAME.out`.
fn copied<T: From<String>>(name: &str, command: impl IntoIterator<Item = T>) -> Vec<T> {
    let script = format!(r#"tee {name}.in | "$@" | tee {name}.out"#);
    ["sh", "-c", &script, "sh"]
        .map(|word| word.to_owned().into())
        .into_iter()
        .chain(command)
        .collect()
}

fn bridge(chaos: &Chaos) -> OsString {
    assert!(fs::exists(TOOLS).unwrap(), "the SDKs are missing: run tests/interop/setup/stdio.sh");
    chaos.command_of("tools").get_program().to_owned()
}

#[test]
fn each_client_uses_each_real_server_and_no_byte_changes() {
    offline(|| {
        let python = [format!("{TOOLS}/bin/python"), format!("{HERE}/server.py")];
        let node = ["node".to_owned(), format!("{HERE}/server.cjs")];
        for (sdk, server) in SDKS.into_iter().flat_map(|sdk| [(sdk, &python), (sdk, &node)]) {
            let tools = Dependency::new("tools")
                .command(copied("server", server.clone()))
                .env([("NODE_PATH", format!("{TOOLS}/node_modules"))]);
            let experiment = Experiment::new().dependency(tools).timeout(secs(300));
            let report = experiment
                .expect(Expect::survives().output_contains(ANSWER))
                .run_blocking(move |chaos| sdk.call(&copied("client", [bridge(&chaos)]), secs(120)))
                .unwrap();
            report.assert();
            assert!(report.calls().len() >= 3, "{report}");
            for stream in ["in", "out"] {
                let [client, server] = ["client", "server"]
                    .map(|side| fs::read_to_string(format!("{side}.{stream}")).unwrap());
                assert!(client.contains("lookup"));
                assert_eq!(client, server, "{sdk:?}");
            }
        }
    });
}

#[test]
fn each_client_does_under_each_fault_what_the_docs_say() {
    offline(|| {
        let table = PAGE.split_once("## MCP SDKs over stdio").unwrap().1;
        for (name, fault) in [
            ("stdio_exit", Fault::stdio_exit()),
            ("stdio_exit", Fault::stdio_exit().after_call(true)),
            ("stdio_hang", Fault::stdio_hang()),
            ("stdio_late_reply", Fault::stdio_late_reply(millis(300))),
            ("stdio_split", Fault::stdio_split()),
            ("stdio_noise", Fault::stdio_noise()),
            ("stdio_stderr_flood", Fault::stdio_stderr_flood(1 << 20)),
        ] {
            let row = table.lines().find(|row| row.starts_with(&format!("| `{name}` |"))).unwrap();
            let timeout = secs(if name == "stdio_hang" { 1 } else { 120 });
            for (sdk, cell) in SDKS.into_iter().zip(row.split('|').skip(2)) {
                let expect = match cell.trim().strip_prefix("Fails with `") {
                    Some(rest) => {
                        Expect::gives_up().error_contains(rest.split('`').next().unwrap())
                    }
                    None => Expect::tolerates().output_contains(ANSWER),
                };
                let experiment = Experiment::new().dependency(scripted()).timeout(secs(300));
                let experiment =
                    experiment.fault(fault.clone()).target(Target::any().tool("lookup"));
                let call = move |chaos: Chaos| sdk.call(&[bridge(&chaos)], timeout);
                let report = experiment.expect(expect).run_blocking(call).unwrap();
                assert!(report.expectation_met(), "{sdk:?}\n{report}");
            }
        }
    });
}
