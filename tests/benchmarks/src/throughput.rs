//! Requests a second through the proxy, against haproxy and trixter.
//!
//! nginx is the upstream and wrk the client.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use chaos_test::prelude::*;
use chaos_test_e2e::raw::until;

use crate::hyper_alone::HyperAlone;
use crate::measure::{Targets, cores, interleaved};
use crate::programs::{chaos_test, output_of};

const ROUNDS: usize = 21;
const CROWD: u32 = 64;
const BULK_BYTES: usize = 4_000_000;

struct Server(std::process::Child);

impl Server {
    fn start(command: &mut Command, port: u16) -> Self {
        let child = command.stdout(Stdio::null()).spawn();
        let mut server = Self(child.unwrap_or_else(|cause| panic!("{command:?}: {cause}")));
        until(|| {
            assert!(server.0.try_wait().unwrap().is_none(), "{command:?} has ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|listener| listener.local_addr().unwrap().port())
}

fn write(folder: &Path, name: &str, text: impl AsRef<[u8]>) -> std::path::PathBuf {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

fn nginx(folder: &Path, port: u16) -> Server {
    write(folder, "bulk", vec![b'x'; BULK_BYTES]);
    let small = "x".repeat(1024);
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
         http {{ access_log off; keepalive_requests 100000000; sendfile on;
           server {{ listen 127.0.0.1:{port}; root .; location /small {{ return 200 {small}; }} }} }}"
    );
    Server::start(
        Command::new("nginx").arg("-p").arg(folder).arg("-c").arg(write(
            folder,
            "nginx.conf",
            config,
        )),
        port,
    )
}

fn haproxy(folder: &Path, mode: &str, threads: usize, port: u16, upstream: u16) -> Server {
    let config = format!(
        "global\n maxconn 500\n nbthread {threads}\nlisten proxy\n mode {mode}\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n \
         bind 127.0.0.1:{port}\n server upstream 127.0.0.1:{upstream}\n"
    );
    Server::start(
        Command::new("haproxy").arg("-db").arg("-f").arg(write(folder, mode, config)),
        port,
    )
}

fn address(port: u16) -> String {
    format!("127.0.0.1:{port}")
}

fn trixter(port: u16, upstream: u16) -> Server {
    let mut command = Command::new("trixter");
    command.args(["--listen", &address(port), "--upstream", &address(upstream)]);
    Server::start(command.args(["--api", &address(0)]).env("RUST_LOG", "off"), port)
}

fn serve(folder: &Path, port: u16, upstream: u16) -> Server {
    let proxies =
        json!([{ "name": "bench", "listen": address(port), "upstream": address(upstream) }]);
    let config = write(folder, "proxies.json", proxies.to_string());
    Server::start(chaos_test().args(["serve", "--port", "0", "--config"]).arg(config), port)
}

fn requests_a_second(port: u16, path: &str, connections: u32) -> f64 {
    let url = format!("http://127.0.0.1:{port}/{path}");
    rate_in(&output_of(Command::new("wrk").args([
        "-t1",
        "-d1s",
        &format!("-c{connections}"),
        &url,
    ])))
}

/// `text` is what wrk has printed.
fn rate_in(text: &str) -> f64 {
    assert!(!text.contains("Non-2xx") && !text.contains("Socket errors"), "{text}");
    let rate = text.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
    rate.unwrap().trim().parse().unwrap()
}

/// wrk is the workload. Each event is written to the run's folder, and shown in a file.
fn through_the_command_line(upstream: u16, connections: u32) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let scenario = json!({
        "dependency": { "type": "http", "base_url": format!("http://127.0.0.1:{upstream}") },
        "workload": { "command": ["wrk", "-t1", "-d1s", format!("-c{connections}"), "${CHAOS_TEST_URL}/small"] },
        "max_requests": 10_000_000,
    });
    let scenario = write(folder.path(), "wrk.yaml", scenario.to_string());
    let shown = fs::File::create(folder.path().join("shown")).unwrap();
    output_of(chaos_test().arg("run").arg(scenario).current_dir(&folder).stdout(shown));
    let mut runs = folder.path().join(".chaos-test/runs").read_dir().unwrap().flatten();
    let run = runs.find(|run| run.path().join("report.json").exists()).unwrap().path();
    let read = |name| fs::read_to_string(run.join(name)).unwrap();
    let rate = rate_in(&read("stdout.log"));
    assert!(read("events.jsonl").lines().count() as f64 > 1.9 * rate, "events are missing");
    rate
}

fn through_a_session(upstream: u16, connections: u32) -> f64 {
    let experiment = Experiment::new().upstream(format!("http://127.0.0.1:{upstream}"));
    let session = experiment.max_requests(u64::MAX).start().unwrap();
    let rate = requests_a_second(session.addr().port(), "small", connections);
    session.finish(()).assert();
    rate
}

pub fn http(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    let [upstream, peer] = free_ports();
    let _servers =
        [nginx(folder.path(), upstream), haproxy(folder.path(), "http", 1, peer, upstream)];
    let hyper_alone = HyperAlone::start(upstream);
    let ports = [peer, hyper_alone.port];
    let [peer, floor] = &mut ports.map(|port| move || requests_a_second(port, "small", CROWD));
    let session = &mut || through_a_session(upstream, CROWD);
    let command_line = &mut || through_the_command_line(upstream, CROWD);
    let [session, command_line, peer, floor] =
        interleaved(ROUNDS, [session, command_line, peer, floor]);
    for (name, ours, target) in [("a Session", session, 0.9), ("chaos-test run", command_line, 0.8)]
    {
        let ratio = ours / peer;
        targets.report(ratio >= target, format!("1 KB, {CROWD} at once, through {name}: {ours:.0}/s, haproxy on one thread {peer:.0}/s: {ratio:.2}x (target: {target}x)"));
    }
    println!("        hyper alone, on one thread: {floor:.0}/s: {:.2}x", floor / peer);
    let peer = &mut || requests_a_second(ports[0], "small", 1);
    let [ours, peer] = interleaved(ROUNDS, [&mut || through_a_session(upstream, 1), peer]);
    println!(
        "        1 at once, through a Session: {ours:.0}/s, haproxy {peer:.0}/s: {:.2}x",
        ours / peer
    );
}

pub fn tcp(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    let [upstream, ports @ ..] = free_ports::<4>();
    let _servers = [
        nginx(folder.path(), upstream),
        serve(folder.path(), ports[0], upstream),
        haproxy(folder.path(), "tcp", cores(), ports[1], upstream),
        trixter(ports[2], upstream),
    ];
    for (path, connections) in [("small", 1), ("small", 64), ("bulk", 4)] {
        let [ours, haproxy, trixter] =
            &mut ports.map(|port| move || requests_a_second(port, path, connections));
        let [ours, haproxy, trixter] = interleaved(ROUNDS, [ours, haproxy, trixter]);
        let ratio = ours / haproxy.max(trixter);
        targets.report(ratio >= 1.0, format!("{path}, {connections} at once: {ours:.0}/s, haproxy {haproxy:.0}/s, trixter {trixter:.0}/s: {ratio:.2}x (target: 1.0x)"));
    }
}
