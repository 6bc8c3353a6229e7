use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::*;
use crate::plan::{ManagedProcess, Plan, Upstream, secs};

fn program(words: &[&str]) -> Program {
    let command = words.iter().map(|word| (*word).to_owned()).collect();
    Program { command, cwd: std::env::temp_dir(), env: Vec::new() }
}

fn shell(script: &str) -> Program {
    program(&["sh", "-c", script])
}

fn run_with(program: &Program, variables: &Variables, sinks: [Sink; 2]) -> StoppedProcess {
    let (sender, exited) = mpsc::channel();
    let on_exit = move |exit| sender.send(exit).unwrap();
    let process = Process::spawn(program, variables, sinks, on_exit).unwrap();
    exited.recv_timeout(secs(60)).unwrap();
    process.stop()
}

fn run(script: &str) -> StoppedProcess {
    run_with(&shell(script), &Variables::default(), Default::default())
}

/// Starts the script and waits for its first line.
fn started(script: &str) -> (Process, String) {
    let (sender, lines) = mpsc::channel();
    let echo: output::Echo = std::sync::Arc::new(move |line| drop(sender.send(line.to_owned())));
    let sinks = [Sink { echo: Some(echo), ..Sink::default() }, Sink::default()];
    let process = Process::spawn(&shell(script), &Variables::default(), sinks, drop).unwrap();
    (process, lines.recv_timeout(secs(60)).unwrap())
}

#[cfg(target_os = "linux")]
fn is_running(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn output_and_exit_code_are_collected() {
    let finished = run("echo out; echo err >&2; exit 7");
    assert_eq!(finished.exit, Exit::Code(7));
    assert_eq!(finished.stdout.text(), "out\n");
    assert_eq!(finished.stderr.text(), "err\n");
    assert_eq!(run("kill -s KILL $$").exit, Exit::Signal(9));
}

#[test]
fn output_reaches_the_file_whole_and_the_echo_by_line() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let lines = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&lines);
    let echo: output::Echo =
        std::sync::Arc::new(move |line| seen.lock().unwrap().push(line.to_owned()));
    let stdout = Sink { file: Some(log.reopen().unwrap().into()), echo: Some(echo), copy: None };
    let script = shell(r"printf 'a\r\n\nb\377\nunfinished'");
    run_with(&script, &Variables::default(), [stdout, Sink::default()]);
    assert_eq!(std::fs::read(log.path()).unwrap(), b"a\r\n\nb\xff\nunfinished");
    assert_eq!(*lines.lock().unwrap(), ["a", "", "b\u{fffd}", "unfinished"]);
}

/// Linux cuts a name at 15 bytes, which may be inside a character.
#[test]
#[cfg(target_os = "linux")]
fn a_program_whose_name_is_no_text_is_not_taken_to_be_ending() {
    let (process, _) = started(r"printf '\303' > /proc/$$/comm; echo named; sleep 60; :");
    assert!(!is_exiting(process.pid));
}

#[test]
fn sigterm_comes_first_and_sigkill_follows() {
    let (polite, _) = started("trap 'exit 5' TERM; echo up; while :; do sleep 0.05; done");
    assert_eq!(polite.stop().exit, Exit::Code(5));
    let (stubborn, _) = started("trap '' TERM; echo up; while :; do sleep 0.05; done");
    assert_eq!(stubborn.stop().exit, Exit::Signal(9));
}

#[test]
#[cfg(target_os = "linux")]
fn a_grandchild_that_holds_the_pipe_is_ended() {
    let finished = run("sleep 600 & echo $!");
    assert_eq!(finished.exit, Exit::Code(0));
    assert!(!is_running(&finished.stdout.text()));
}

#[test]
#[cfg(target_os = "linux")]
fn an_orphan_with_its_own_session_and_no_environment_is_ended() {
    let (process, pid) = started("(env -i setsid sh -c 'echo $$; exec sleep 600' &); sleep 600");
    let (bystander, other) = started("echo $$; sleep 600");
    assert!(is_running(&pid));
    drop(process);
    assert!(!is_running(&pid));
    assert!(is_running(&other));
    drop(bystander);
}

#[test]
fn only_our_own_names_are_expanded() {
    let mut program = program(&[
        "sh",
        "-c",
        "printf '%s\\n' \"$@\" \"$API\" \"$MINE\" \"$AGENTCHAOS_PROXY_URL\" \"$AGENTCHAOS_RUN_ID\" \
         \"$CHAOS_TEST_ADDR\" \"$NO_PROXY\"",
        "sh",
        "${CHAOS_TEST_URL}/v1 ${CHAOS_TEST_ADDR_MY_DB}",
        "${HOME} $CHAOS_TEST_URL ${CHAOS_TEST_URL_NONE}",
    ]);
    program.env = vec![
        ("API".into(), "${CHAOS_TEST_URL_LLM}/x".into()),
        ("MINE".into(), "replaced".into()),
        ("NO_PROXY".into(), ".corp".into()),
    ];
    let address = |port: u16| ProxyAddress::Port {
        url: format!("http://127.0.0.1:{port}"),
        addr: ([127, 0, 0, 1], port).into(),
    };
    let dependencies =
        ["llm", "my-db"].map(|name| crate::Dependency::new(name).validate().unwrap());
    let plan = Plan { dependencies: dependencies.into(), ..Plan::default() };
    let variables = Variables::of_run(&plan, &[1, 2].map(address)).for_agent(Some("MINE"), "run-1");
    let printed = run_with(&program, &variables, Default::default()).stdout.text();
    let expected = [
        "http://127.0.0.1:1/v1 127.0.0.1:2",
        "${HOME} $CHAOS_TEST_URL ${CHAOS_TEST_URL_NONE}",
        "http://127.0.0.1:1/x",
        "http://127.0.0.1:1",
        "http://127.0.0.1:1",
        "run-1",
        "127.0.0.1:1",
        ".corp,127.0.0.1,localhost,::1",
    ];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_program_that_cannot_start_is_explained_without_its_arguments() {
    let message = |program: &Program| {
        let spawned = Process::spawn(program, &Variables::default(), Default::default(), drop);
        spawned.err().unwrap().to_string()
    };
    let missing = message(&program(&["no-such-program", "--key=secret"]));
    assert_eq!(missing, "cannot run `no-such-program`: there is no such program on PATH");
    let unsplit = message(&program(&["agent --key=secret"]));
    assert!(unsplit.contains("No shell") && !unsplit.contains("secret"), "{unsplit}");
    let data = tempfile::NamedTempFile::new().unwrap();
    assert!(message(&program(&[data.path().to_str().unwrap()])).ends_with("not executable"));
    let nowhere = Program { cwd: "/no/such/folder".into(), ..shell("true") };
    assert!(message(&nowhere).ends_with("its working folder /no/such/folder does not exist"));
}

#[test]
fn a_held_port_is_neither_given_out_nor_entered() {
    let mut first = PortLocks::default();
    let port = first.lock_free_port().unwrap();
    assert_ne!(PortLocks::default().lock_free_port().unwrap(), port);
    let looks = AtomicU32::new(0);
    let soon = || looks.fetch_add(1, Ordering::Relaxed) > 3;
    assert!(!PortLocks::default().lock_all(&[port], &soon).unwrap());
    drop(first);
    assert!(PortLocks::default().lock_all(&[port, port], &|| false).unwrap());
}

fn managed(script: &str, path: Option<&str>, readiness_timeout: Duration) -> ManagedProcess {
    let readiness_path = path.map(str::to_owned);
    ManagedProcess { program: shell(script), readiness_path, readiness_timeout }
}

fn free_upstream() -> (PortLocks, Upstream) {
    let mut ports = PortLocks::default();
    let url = format!("http://me:pw@127.0.0.1:{}/api", ports.lock_free_port().unwrap());
    (ports, Upstream::parse(&url).unwrap())
}

fn readiness(managed: &ManagedProcess, cancelled: bool) -> Result<bool, Error> {
    let (_ports, upstream) = free_upstream();
    let process = server::spawn(managed, &upstream, Default::default(), Default::default(), drop)?;
    server::wait_until_ready(&process, managed, &upstream, None, &|| cancelled)
}

#[test]
fn a_dependency_that_dies_or_never_listens_is_not_ready() {
    let died = readiness(&managed("exit 4", None, secs(60)), false).unwrap_err();
    assert_eq!(died.to_string(), "it exited with code 4 before it was ready");
    let deaf = managed("sleep 600", None, Duration::from_millis(50));
    let late = readiness(&deaf, false).unwrap_err().to_string();
    assert!(
        late.contains(" within 50ms") && !late.contains("pw") && !late.contains("/api"),
        "{late}"
    );
    assert_eq!(readiness(&managed("sleep 600", None, secs(60)), true), Ok(false));
}

#[test]
fn another_server_on_the_port_is_not_taken_for_the_dependency() {
    let (_ports, upstream) = free_upstream();
    let _other = TcpListener::bind(("127.0.0.1", upstream.port)).unwrap();
    let managed = managed("sleep 600", None, secs(60));
    let refused = server::spawn(&managed, &upstream, Default::default(), Default::default(), drop)
        .err()
        .unwrap();
    assert!(refused.to_string().starts_with("something already listens on 127.0.0.1:"));
}

#[test]
fn readiness_waits_for_a_good_status() {
    use std::io::{BufRead, BufReader, Write};

    let (_ports, upstream) = free_upstream();
    let managed = managed("sleep 600", Some("/is up?deep=1"), secs(60));
    let process =
        server::spawn(&managed, &upstream, Default::default(), Default::default(), drop).unwrap();
    let listener = TcpListener::bind(("127.0.0.1", upstream.port)).unwrap();
    let heads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&heads);
    thread::spawn(move || {
        let statuses = [503, 404].into_iter().chain(std::iter::repeat(302));
        for (socket, status) in listener.incoming().flatten().zip(statuses) {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.lock().unwrap().push(head);
            let _ = write!(&socket, "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n");
        }
    });
    assert_eq!(server::wait_until_ready(&process, &managed, &upstream, None, &|| false), Ok(true));
    let heads = heads.lock().unwrap();
    assert!(heads.len() >= 3);
    let last = heads.last().unwrap();
    assert_eq!(last[0], "GET /api/is%20up?deep=1 HTTP/1.1");
    assert!(last.contains(&"authorization: Basic bWU6cHc=".to_owned()));
}
