//! A command cannot reach a real host past the harness.
#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::project::{Project, Run};
use crate::{FETCH, Server, call, fetching, text_of};

const NOBODY: u32 = 65534;

#[test]
fn a_replay_opens_no_connection_as_root_or_as_an_ordinary_user() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    upstream.set_nonblocking(true).unwrap();
    let url = format!("http://{}/a", upstream.local_addr().unwrap());
    let project = Project::with(&[("t.jsonl", &text_of(&[call("GET", &url, None, "recorded")]))]);
    // Another user may not be able to enter the folder in which the programs were built.
    fs::copy(project.command_line("").get_program(), project.path("chaos-test")).unwrap();
    fs::copy(FETCH, project.path("fetch")).unwrap();
    for folder in ["", ".."] {
        fs::set_permissions(project.path(folder), Permissions::from_mode(0o777)).unwrap();
    }
    let own = project.path("").metadata().unwrap().uid();
    for user in [own].into_iter().chain((own == 0).then_some(NOBODY)) {
        let replay = |direct: bool| {
            let mut command = Command::new("sh");
            let script = r#"exec ./chaos-test run --output-dir "$0" --recording t.jsonl -- sh -c 'id -u; ./fetch "$0"' "$1""#;
            command.args([
                "-c",
                script,
                &user.to_string(),
                &json!({ "url": url, "direct": direct }).to_string(),
            ]);
            if user != own {
                command.uid(user).gid(user);
            }
            Run::of(
                command
                    .current_dir(project.path(""))
                    .env("NO_PROXY", "*")
                    .env("TMPDIR", project.path("")),
            )
        };
        replay(false).shows("| recorded").shows(&format!("| {user}\n")).shows("Result: PASSED");
        replay(true).shows("Result: FAILED").shows("may be ignoring");
    }
    assert_eq!(upstream.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_scripted_model_and_a_mocked_host_confine_it_unless_it_is_allowed() {
    let server = Server::saying("real");
    let request = json!({ "url": server.url("/"), "direct": true });
    let scenario = |dependency: &str| {
        format!(
            "dependency: {{ {dependency} }}\nworkload: {{ command: [{FETCH:?}, '{request}'] }}\n"
        )
    };
    let real_host = format!("type: http, base_url: '{}', host: a.test", server.url(""));
    let project = Project::with(&[
        ("host.yaml", &scenario("type: mock, host: a.test")),
        ("allowed.yaml", &(scenario("type: mock, host: a.test") + "allow_network: true")),
        ("real.yaml", &scenario(&real_host)),
        ("plain.yaml", &scenario("type: openai, replies: [{ text: a }]")),
    ]);
    let status =
        |arguments| Run::of(project.command_line(arguments).current_dir(project.path(""))).status;
    fetching(&project, "run --model openai --save model.yaml", std::slice::from_ref(&request), 1);
    assert_eq!(["run host.yaml", "run model.yaml"].map(status), [Some(1); 2]);
    assert!(server.requests().is_empty());

    fetching(&project, "run --model openai --allow-network", &[request], 0);
    let free =
        ["run host.yaml --allow-network", "run allowed.yaml", "run real.yaml", "run plain.yaml"];
    assert_eq!(free.map(status), [Some(0); 4]);
}

#[test]
fn with_no_namespace_to_be_had_the_run_is_refused() {
    let project = Project::with(&[]);
    let run = |flags: &str| {
        // These limits hold only inside the user namespace that `unshare` makes.
        let script = format!(
            r#"echo 0 > /proc/sys/user/max_net_namespaces && exec "$0" run --model openai {flags} -- touch ran"#
        );
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "sh", "-c", &script])
            .arg(project.command_line("").get_program());
        Run::of(command.current_dir(project.path("")))
    };
    assert_eq!(
        run("").shows("no network namespace can be had").shows("--allow-network").status,
        Some(2)
    );
    assert!(!project.path("ran").exists());
    assert_eq!(run("--allow-network").status, Some(0));
}

#[test]
fn a_service_and_the_faults_on_a_port_work_inside() {
    let agent = env!("CARGO_BIN_EXE_agent_service");
    let scenario = format!(
        "service: {{ command: [{agent:?}, serve, answers-first], env: {{ SHOP_URL: '${{CHAOS_TEST_URL}}' }}, readiness: {{ path: /health }} }}
workload: {{ command: [{agent:?}, ask] }}
allow_network: false
fault: {{ type: tcp_connect_hang }}
expect: {{ hangs_up_within: 500ms }}"
    );
    let down = scenario
        .replace("tcp_connect_hang", "tcp_down")
        .replace("answers-first", "reports")
        .replace("{ hangs_up_within: 500ms }", "{ outcome: gives_up }");
    let project = Project::with(&[("hang.yaml", &scenario), ("down.yaml", &down)]);
    let run = |file| Run::of(project.command_line("run").arg(project.path(file)));
    run("hang.yaml").shows("Reason: NO_TIMEOUT");
    run("down.yaml").shows("Reason: GAVE_UP");
}
