//! Requests a second through the proxy, against haproxy and trixter. For a release build.
//!
//! nginx is the upstream and wrk the client. All four must be on the PATH.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use chaos_test::prelude::*;
use chaos_test_e2e::measure::{Targets, interleaved};
use chaos_test_e2e::raw::until;

const ROUNDS: usize = 5;
const BULK_BYTES: usize = 4_000_000;

struct Server(std::process::Child);

impl Server {
    fn start(command: &mut Command, port: u16) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self(child.unwrap_or_else(|cause| panic!("{command:?}: {cause}")));
        until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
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

fn haproxy(folder: &Path, mode: &str, port: u16, upstream: u16) -> Server {
    let config = format!(
        "global\n maxconn 500\nlisten proxy\n mode {mode}\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n \
         bind 127.0.0.1:{port}\n server upstream 127.0.0.1:{upstream}\n"
    );
    Server::start(
        Command::new("haproxy").arg("-db").arg("-f").arg(write(folder, mode, config)),
        port,
    )
}

fn requests_a_second(port: u16, path: &str, connections: u32) -> f64 {
    let url = format!("http://127.0.0.1:{port}/{path}");
    let output = Command::new("wrk")
        .args(["-t1", "-d1s", &format!("-c{connections}"), &url])
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!text.contains("Non-2xx") && !text.contains("Socket errors"), "{text}");
    text.lines()
        .find_map(|line| line.strip_prefix("Requests/sec:"))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

fn through_a_session(upstream: u16, connections: u32) -> f64 {
    let experiment = Experiment::new().upstream(format!("http://127.0.0.1:{upstream}"));
    let session = experiment.max_requests(u64::MAX).start().unwrap();
    let rate = requests_a_second(session.addr().port(), "small", connections);
    session.finish(()).assert();
    rate
}

fn main() -> ExitCode {
    // This program stands in for the binary, which cargo does not build for an example.
    if std::env::args().nth(1).as_deref() == Some("serve") {
        return chaos_test::cli_main();
    }
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let [upstream, http, tcp, trixter, trixter_api, serve, serve_api] = free_ports();
    let address = |port: u16| format!("127.0.0.1:{port}");
    let proxies =
        json!([{ "name": "bench", "listen": address(serve), "upstream": address(upstream) }]);
    let _servers = [
        nginx(folder, upstream),
        haproxy(folder, "http", http, upstream),
        haproxy(folder, "tcp", tcp, upstream),
        Server::start(
            Command::new("trixter").args([
                "--listen",
                &address(trixter),
                "--upstream",
                &address(upstream),
                "--api",
                &address(trixter_api),
            ]),
            trixter,
        ),
        Server::start(
            Command::new(std::env::current_exe().unwrap())
                .args(["serve", "--port", &serve_api.to_string(), "--config"])
                .arg(write(folder, "proxies.json", proxies.to_string())),
            serve,
        ),
    ];

    let mut targets = Targets::default();
    for connections in [1, 64] {
        let [ours, peer] = interleaved(
            ROUNDS,
            [&mut || through_a_session(upstream, connections), &mut || {
                requests_a_second(http, "small", connections)
            }],
        );
        let ratio = ours / peer;
        targets.report(ratio >= 0.9, format!("HTTP, 1 KB, {connections} at once: {ours:.0}/s, haproxy {peer:.0}/s: {ratio:.2}x (target: 0.9x)"));
    }
    for (path, connections) in [("small", 1), ("small", 64), ("bulk", 4)] {
        let through = |port| move || requests_a_second(port, path, connections);
        let [ours, haproxy, trixter] =
            interleaved(ROUNDS, [&mut through(serve), &mut through(tcp), &mut through(trixter)]);
        let ratio = ours / haproxy.max(trixter);
        targets.report(ratio >= 1.0, format!("TCP, {path}, {connections} at once: {ours:.0}/s, haproxy {haproxy:.0}/s, trixter {trixter:.0}/s: {ratio:.2}x (target: 1.0x)"));
    }
    targets.exit_code()
}
