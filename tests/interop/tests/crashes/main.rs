//! `no_crash` on what Python and Node really print.

use std::process::Command;

use serde_json::{Value, json};

/// How a run ends whose command meets a 503, and then runs this code.
fn reason(command: &[&str], code: &str) -> String {
    let fetch = match command[0] {
        "python3" => {
            "import http.client, os\n\
             link = http.client.HTTPConnection(os.environ['CHAOS_TEST_ADDR'])\n\
             link.request('GET', '/')\n\
             reply = link.getresponse()\n"
        }
        _ => "const reply = await fetch(process.env.CHAOS_TEST_URL);\nawait reply.text();\n",
    };
    let folder = tempfile::tempdir().unwrap();
    let scenario = json!({
        "workload": { "command": command },
        "fault": { "type": "http_error", "status_code": 503 },
        "expect": { "outcome": "gives_up", "no_crash": true },
    });
    std::fs::write(folder.path().join("s.yaml"), scenario.to_string()).unwrap();
    std::fs::write(folder.path().join(command[1]), format!("{fetch}{code}\n")).unwrap();
    let mut harness = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    let output = harness.args(["run", "s.yaml", "--json"]).current_dir(&folder).output().unwrap();
    let line: Value = serde_json::from_slice(&output.stdout).unwrap();
    line["reason_code"].as_str().unwrap().to_owned()
}

fn assert_told_apart(command: &[&str], crashes: &[&str], gives_up: &[&str]) {
    for (programs, expected) in [(crashes, "WORKLOAD_CRASHED"), (gives_up, "GAVE_UP")] {
        for code in programs {
            assert_eq!(reason(command, code), expected, "{code}");
        }
    }
}

#[test]
fn python() {
    let in_a_group = |error| {
        format!(
            "import asyncio\nasync def task(): raise {error}\n\
             async def main():\n async with asyncio.TaskGroup() as all: all.create_task(task())\n\
             asyncio.run(main())"
        )
    };
    let crashes = [
        "None['id']",
        "{}['id']",
        "[][0]",
        "reply.choices",
        "import atexit, sys\natexit.register(print, 'flushing', file=sys.stderr)\n{}['id']",
        "try: raise OSError('503')\nexcept OSError: print(answer)",
        "import asyncio\nasync def main(): raise asyncio.CancelledError\nasyncio.run(main())",
        &in_a_group("KeyError('id')"),
    ];
    let gives_up = [
        "raise SystemExit('KeyError: the shop is down')",
        "class APIStatusError(Exception): pass\nraise APIStatusError(503)",
        "try: {}['id']\nexcept KeyError as cause: raise RuntimeError('no answer') from cause",
        "import traceback\ndef main():\n try: {}['id']\n except KeyError: traceback.print_exc()\nmain()\nexit(1)",
        &in_a_group("ConnectionError('503')"),
    ];
    assert_told_apart(&["python3", "agent.py"], &crashes, &gives_up);
}

#[test]
fn node() {
    let crashes =
        ["reply.choices[0]", "answer.trim()", "reply.retry()", "await new Promise(() => {})"];
    let gives_up = [
        "throw new TypeError('fetch failed', { cause: new Error('ECONNRESET') })",
        "throw new Error('no answer', { cause: new ReferenceError('x is not defined') })",
        "try { reply.choices[0] } catch (error) { console.error(error); process.exit(1) }",
    ];
    assert_told_apart(&["node", "agent.mjs"], &crashes, &gives_up);
}
