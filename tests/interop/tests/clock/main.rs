//! Programs in other languages on the virtual clock, unmodified.

mod clients;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use clients::{TOOLS, client};

/// The report, and all that was printed.
fn run(folder: &Path, scenario: Value) -> (Value, String) {
    fs::write(folder.join("s.yaml"), scenario.to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    let output = command.args(["run", "--json", "s.yaml"]).current_dir(folder).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    (serde_json::from_slice(&output.stdout).expect(&said), said)
}

/// Each wait is `unit` seconds or more: a hint, a backoff that doubles, or the client's own timeout.
fn verdicts(folder: &Path, client: &[String], clock: &str, unit: f64) -> Vec<String> {
    let twice = json!({ "occurrences": [1, 2] });
    let hint = json!({ "type": "http_rate_limit", "retry_after_seconds": unit as u64 });
    let outage = json!({ "type": "http_error", "status_code": 503, "trigger": { "occurrences": [1, 2, 3] } });
    let hang = json!({ "type": "http_hang", "trigger": twice });
    let patience = json!({ "hangs_up_within": format!("{}s", unit * 3.0) });
    let cases = [
        (&hint, json!({}), [0.0, 0.05], "obey"),
        (&hint, json!({}), [0.0, 0.05], "ignore"),
        (&outage, json!({ "backoff": true }), [0.0, unit / 4.0], "obey"),
        (&outage, json!({ "max_wait": format!("{}ms", unit * 700.0) }), [0.0, unit / 4.0], "obey"),
        (&hang, patience.clone(), [unit * 1.5, 0.05], "obey"),
        (&hang, patience, [0.0, 0.05], "obey"),
    ];
    let judged = cases.map(|(fault, expect, [timeout, backoff], hints)| {
        let arguments = ["${CHAOS_TEST_URL}", &timeout.to_string(), &backoff.to_string(), hints]
            .map(String::from);
        let workload = json!({ "command": ([client, &arguments].concat()) });
        let scenario =
            json!({ "clock": clock, "workload": workload, "fault": fault, "expect": expect });
        let (report, said) = run(folder, scenario);
        println!("{said}");
        report["reason_code"].as_str().unwrap().to_owned()
    });
    judged.into()
}

fn gets_the_verdicts_of_the_real_clock(name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let client = client(name, folder.path());
    let expected = [
        "RECOVERY_OBSERVED",
        "RETRY_AFTER_IGNORED",
        "RECOVERY_OBSERVED",
        "WAITED_TOO_LONG",
        "RECOVERY_OBSERVED",
        "NO_TIMEOUT",
    ];
    // One such wait in real time would outlast the scenario's timeout.
    assert_eq!(verdicts(folder.path(), &client, "virtual", 80.0), expected);
    assert_eq!(verdicts(folder.path(), &client, "real", 1.0), expected);
}

macro_rules! languages {
    ($($test:ident: $client:literal),*) => {$(
        #[test]
        fn $test() {
            gets_the_verdicts_of_the_real_clock($client);
        }
    )*};
}

languages! {
    python_blocking: "blocking", python_threads: "threads", python_asyncio: "asyncio",
    python_subprocess: "subprocess", node: "node", shell_with_curl: "shell",
    static_rust: "static", go: "go", java: "java"
}

/// What a program printed on the virtual clock, with nothing injected.
fn output_of(command: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let scenario =
        json!({ "clock": "virtual", "workload": { "command": command }, "timeout": "20s" });
    run(folder.path(), scenario).1
}

fn compiled(source: &str, folder: &Path) -> String {
    let (source, built) =
        (format!("{}/tests/clock/{source}", env!("CARGO_MANIFEST_DIR")), folder.join("built"));
    assert!(
        Command::new("cc")
            .args(["-Wall", "-Werror", "-pthread", &source, "-o"])
            .arg(&built)
            .status()
            .unwrap()
            .success()
    );
    built.to_str().unwrap().to_owned()
}

#[test]
fn each_way_to_wait_takes_its_time_by_each_way_to_tell_it() {
    let folder = tempfile::tempdir().unwrap();
    let said = output_of(&[&compiled("waits.c", folder.path())]);
    let waits: Vec<_> =
        said.lines().filter_map(|line| Some(line.split_once("| waited ")?.1)).collect();
    assert_eq!(waits.len(), include_str!("waits.c").matches("    MEASURE(").count(), "{said}");
    for wait in waits {
        let mut readings = wait.split(' ').skip(1).map(|it| it.parse::<f64>().unwrap());
        assert!(readings.all(|it| (100.0..110.0).contains(&it)), "{wait}");
    }
}

#[test]
fn the_kernel_s_work_for_io_uring_is_not_jumped_over() {
    let folder = tempfile::tempdir().unwrap();
    let said = output_of(&[&compiled("ring.c", folder.path())]);
    assert!(said.contains("| the ring came first") || said.contains("| no io_uring"), "{said}");
}

#[test]
fn a_timeout_that_counts_its_ticks_is_not_stretched() {
    let folder = tempfile::tempdir().unwrap();
    let node = format!("{TOOLS}/intercepted/bin/node");
    let code = "setInterval(() => {}, 50).unref();
        fetch(process.env.CHAOS_TEST_URL).catch(() => fetch(process.env.CHAOS_TEST_URL))";
    let scenario = json!({
        "clock": "virtual",
        "workload": { "command": [node, "-e", code] },
        "fault": { "type": "http_hang" },
        "timeout": "10m",
    });
    let (report, said) = run(folder.path(), scenario);
    assert_eq!(report["reason_code"], "RECOVERY_OBSERVED", "{said}");
    assert!(report["duration_ms"].as_u64().unwrap() < 330_000, "{said}");
}

/// Python's server sends a reply in two parts, and the kernel holds the second back for a moment.
#[test]
fn bytes_on_their_way_between_two_programs_are_not_jumped_over() {
    let folder = tempfile::tempdir().unwrap();
    let python = format!("{TOOLS}/agents/bin/python");
    let server = [
        &python,
        "-m",
        "http.server",
        "--bind=127.0.0.1",
        "--protocol=HTTP/1.1",
        "${CHAOS_TEST_PORT}",
    ];
    let code = "import http.client, os, time
link = http.client.HTTPConnection(os.environ['CHAOS_TEST_SERVICE_URL'][7:])
began = time.monotonic()
for _ in range(30):
    link.request('GET', '/s.yaml')
    link.getresponse().read()
assert time.monotonic() - began < 60";
    let scenario = json!({
        "clock": "virtual",
        "service": { "command": server },
        "workload": { "command": ["timeout", "100", python, "-c", code] },
    });
    let (report, said) = run(folder.path(), scenario);
    assert_eq!(report["result"], "PASSED", "{said}");
    assert!(report["duration_ms"].as_u64().unwrap() < 20_000, "{said}");
}

#[test]
fn a_server_of_the_program_s_own_is_waited_for_and_is_no_obstacle() {
    let code = "import http.client, http.server, threading, time
class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
link = http.client.HTTPConnection(*server.server_address, timeout=300)
for _ in range(10):
    link.request('GET', '/s.yaml')
    link.getresponse().read()
threading.Thread(target=link.sock.dup().recv, args=[1], daemon=True).start()
time.sleep(100)
print('slept')";
    let said = output_of(&[&format!("{TOOLS}/agents/bin/python"), "-c", code]);
    assert!(said.contains("| slept"), "{said}");
}

#[test]
fn an_answer_by_udp_is_waited_for() {
    let server = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (_, client) = server.recv_from(&mut [0; 8]).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        server.send_to(b"answered", client)
    });
    let code = format!(
        "setTimeout(() => process.exit(1), 30000);
         const socket = require('dgram').createSocket('udp4');
         socket.on('message', (text) => {{ console.log(`${{text}}`); process.exit(0) }}).send('?', {port}, '127.0.0.1')"
    );
    let said = output_of(&[&format!("{TOOLS}/intercepted/bin/node"), "-e", &code]);
    assert!(said.contains("| answered"), "{said}");
}
