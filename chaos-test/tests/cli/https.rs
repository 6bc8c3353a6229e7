//! An `https://` upstream, through the proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rcgen::CertifiedKey;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::support::{Sandbox, against_a_503};

/// Answers 200 under a new certificate for that name. Gives its port, and the certificate.
fn serve_as(name: &str) -> (u16, String) {
    let CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(signing_key.serialize_der()).into();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![cert.der().clone()], key);
    let config = Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty())
            {
                _ = stream.write_all(
                    b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
                );
            }
        }
    });
    (port, cert.pem())
}

fn scenario(port: u16, keys: &str) -> String {
    against_a_503(2)
        + &format!("dependency: {{ type: http, base_url: 'https://127.0.0.1:{port}', {keys} }}")
}

#[test]
fn a_certificate_is_trusted_by_the_ca_file_or_the_system_and_not_otherwise() {
    let (port, certificate) = serve_as("127.0.0.1");
    let sandbox =
        (Sandbox::new().with("own/ca.pem", certificate).with("other.pem", serve_as("127.0.0.1").1))
            .with("file.yaml", scenario(port, "ca_file: own/ca.pem"))
            .with("system.yaml", scenario(port, ""));
    let run = |file, system_roots| {
        let mut command = sandbox.command(&["run", file]);
        let output = command.env("SSL_CERT_FILE", system_roots).env_remove("SSL_CERT_DIR").output();
        crate::support::Ran::from(output.unwrap())
    };
    run("file.yaml", "other.pem").exits(0).says("RECOVERED");
    run("system.yaml", "own/ca.pem").exits(0).says("RECOVERED");
    run("system.yaml", "other.pem").exits(1).says("invalid peer certificate");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let (port, certificate) = serve_as("other.test");
    let sandbox = Sandbox::of(scenario(port, "ca_file: ca.pem")).with("ca.pem", certificate);
    sandbox.run(&["run", "s.yaml"]).exits(1).says("invalid peer certificate");
}

#[test]
fn a_ca_file_with_no_certificate_exits_2_and_leaves_no_run() {
    let sandbox = Sandbox::of(scenario(serve_as("127.0.0.1").0, "ca_file: agent.sh"));
    sandbox
        .run(&["run", "s.yaml"])
        .exits(2)
        .complains("s.yaml")
        .complains("holds no PEM certificate");
    assert!(sandbox.run_folders().is_empty());
}
