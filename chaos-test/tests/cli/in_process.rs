//! A command's scripted dependencies have no server, and must behave as if they had one.

use crate::support::Sandbox;

/// `send TEXT` writes it in one piece to a new connection, which is then descriptor 3.
const SEND: &str =
    r#"send() { exec 3<>"/dev/tcp/${CHAOS_TEST_ADDR/://}"; printf "$1" >out; cat out >&3; }"#;

fn running(script: &str, keys: &str) -> Sandbox {
    let scenario = format!("workload: {{ command: [bash, client.sh] }}\n{keys}");
    Sandbox::of(scenario).with("client.sh", format!("{SEND}\n{script}\nexit 0"))
}

#[test]
fn a_route_sees_no_header_of_the_clients_own_connection() {
    for (header, status) in [("host", "404"), ("keep-alive", "404"), ("x-job", "200")] {
        let script = format!(
            r"send 'GET /a HTTP/1.1\r\n{header}: x\r\nconnection: close\r\n\r\n'; cat <&3 >reply"
        );
        let route = format!("{{ request: {{ path: /a, headers: {{ {header}: x }} }}, body: hi }}");
        let sandbox = running(&script, &format!("dependency: {{ type: mock, routes: [{route}] }}"));
        sandbox.run(&["run", "s.yaml"]).exits(0);
        assert_eq!(&sandbox.read("reply")[9..12], status, "{header}");
    }
}

#[test]
fn a_cut_keeps_the_end_of_a_pipeline_from_the_dependency() {
    let get = |path| format!(r"GET {path} HTTP/1.1\r\nhost: a\r\n\r\n");
    let pay = r"POST /pay HTTP/1.1\r\nhost: a\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
    let script = format!("for _ in 1 2; do send '{}{}{pay}'; cat <&3; done", get("/a"), get("/b"));
    let keys = "fault: { type: tcp_reset }\nexpect: { at_most_once: POST /pay }";
    running(&script, keys).run(&["run", "s.yaml"]).exits(0);
}

#[test]
fn a_request_that_a_cut_stops_before_its_body_has_failed_by_the_fault() {
    let head = r"send 'POST /a HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 3\r\nconnection: close\r\n\r\n'";
    let swallows = format!("{head}; cat <&3");
    let retries = format!("{swallows}; {head}; read -r <&3; printf abc >&3; cat <&3");
    for (script, reason) in [(swallows, "RECOVERY_NOT_OBSERVED"), (retries, "RECOVERY_OBSERVED")] {
        let sandbox = running(&script, "fault: { type: tcp_reset }");
        sandbox.run(&["run", "s.yaml"]);
        assert_eq!(sandbox.report()["reason_code"], reason);
    }
}
