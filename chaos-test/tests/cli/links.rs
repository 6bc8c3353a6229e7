//! A link that leads past the proxy is noted, however a passing scenario is run.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::Sandbox;

/// Answers with a link that it builds from `Host`.
fn upstream() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let host = head.iter().find_map(|line| line.strip_prefix("host: ")).unwrap_or_default();
            _ = write!(&socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nhttp://{host}/next");
        }
    });
    url
}

#[test]
fn a_pass_has_the_note_unless_the_host_is_kept() {
    for keep_host in [false, true] {
        let sandbox = Sandbox::of(format!(
            "workload: {{ command: [bash, agent.sh, 1] }}\n\
             dependency: {{ type: http, base_url: '{}', keep_host: {keep_host} }}",
            upstream()
        ));
        for arguments in [&["run", "s.yaml"][..], &["run", "."], &["run", ".", "--json"]] {
            let ran = sandbox.run(arguments).exits(0);
            assert_eq!(ran.stdout.contains("set keep_host"), !keep_host, "{ran:?}");
        }
    }
}
