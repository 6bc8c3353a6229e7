use std::path::Path;

use super::{cell, program, route_body, with};
use crate::plan::{Transport, millis, secs};
use crate::scenario::CellWorkload;

#[test]
fn a_command_keeps_its_arguments_and_environment_as_typed() {
    let cell = cell(
        "workload:\n  command: [run, 010, 1.10, True, no, 1e3, '', 0x1F]\n  cwd: ../a b\n  \
         env: { PORT: 08080, DEBUG: yes, RATIO: 0.50 }\n  name: agent\n  proxy_url_env: API_URL",
    );
    let program = program(&cell);
    assert_eq!(program.command, ["run", "010", "1.10", "True", "no", "1e3", "", "0x1F"]);
    let env = [("PORT", "08080"), ("DEBUG", "yes"), ("RATIO", "0.50")];
    assert_eq!(program.env, env.map(|(name, value)| (name.to_owned(), value.to_owned())));
    assert_eq!(program.cwd, Path::new("/project/scenarios/../a b"));
    let CellWorkload::Command(command) = cell.workload() else { unreachable!() };
    assert_eq!(
        (command.name.as_deref(), command.proxy_url_env.as_deref()),
        (Some("agent"), Some("API_URL"))
    );
}

#[test]
fn services_keep_their_order_and_their_free_port() {
    let cell = with(
        "dependencies:
  web:
    type: http
    base_url: http://127.0.0.1:${CHAOS_TEST_PORT}/v1
    start: { command: [serve], readiness: { path: /health, timeout_seconds: 0.25 } }
  db: { type: tcp, address: '[::1]:5432', start: { command: [postgres] } }",
    );
    let service = |index: usize| {
        let dependency = &cell.settings.dependencies[index];
        (dependency.upstream.as_ref().unwrap(), dependency.managed.as_ref().unwrap())
    };
    let (url, start) = service(0);
    assert_eq!(url, "http://127.0.0.1:${CHAOS_TEST_PORT}/v1");
    assert_eq!(
        (start.readiness_path.as_deref(), start.readiness_timeout),
        (Some("/health"), millis(250))
    );
    assert_eq!(start.program.cwd, Path::new("/project/scenarios"));
    let ((url, start), transport) = (service(1), cell.settings.plan.dependencies[1].transport);
    assert_eq!((url.as_str(), transport), ("tcp://[::1]:5432", Transport::Tcp));
    assert_eq!((start.readiness_path.as_deref(), start.readiness_timeout), (None, secs(5)));
}

#[test]
fn a_json_body_is_sent_as_it_was_typed() {
    let cell = with(
        "dependency: { type: mock, routes: [{ request: /a, json: \
         { z: 1.10, big: 123456789012345678901234567890, no: no, 7: '7', zip: 010, none: ~ } }] }",
    );
    let body = r#"{"z":1.10,"big":123456789012345678901234567890,"no":"no","7":"7","zip":"010","none":null}"#;
    assert_eq!(route_body(&cell, "/a"), body);
}
