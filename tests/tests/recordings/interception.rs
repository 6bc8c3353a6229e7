//! A client keeps its real URL, through the forward proxy.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::virtually;
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::{Server, client, get, gets};

fn named(name: &str) -> Dependency {
    let route = MockRoute::new("GET /*", MockResponse::new().body(name.to_owned()));
    Dependency::new(name).mock(route).host(format!("{name}.example.com"))
}

async fn tunnel(chaos: &Chaos, to: &str) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(&chaos.proxy_url()["http://".len()..]).await?;
    socket.write_all(format!("CONNECT {to} HTTP/1.1\r\nhost: {to}\r\n\r\n").as_bytes()).await?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await?);
    }
    anyhow::ensure!(head.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8(head)?);
    Ok(socket)
}

async fn secure(
    chaos: &Chaos,
    trusted: Option<String>,
    protocol: &str,
) -> Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    if let Some(pem) = trusted {
        roots.add(CertificateDer::from_pem_slice(pem.as_bytes())?)?;
    }
    #[allow(deprecated)]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let connector =
        TlsConnector::from(Arc::new(config.with_root_certificates(roots).with_no_client_auth()));
    let socket = tunnel(chaos, "shop.example.com:443").await?;
    Ok(connector
        .with_alpn(vec![protocol.into()])
        .connect("shop.example.com".try_into()?, socket)
        .await?)
}

async fn get_securely(chaos: &Chaos, protocol: &str) -> Result<Bytes> {
    let stream = secure(chaos, Some(chaos.ca_pem()), protocol).await?;
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(protocol.as_bytes()));
    let (stream, body) = (TokioIo::new(stream), Empty::<Bytes>::new());
    let response = if protocol == "h2" {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
        tokio::spawn(connection);
        sender.send_request(http::Request::get("https://shop.example.com/a").body(body)?).await?
    } else {
        let (mut sender, connection) = http1::handshake(stream).await?;
        tokio::spawn(connection);
        sender
            .send_request(http::Request::get("/a").header("host", "shop.example.com").body(body)?)
            .await?
    };
    anyhow::ensure!(response.status().is_success(), "{}", response.status());
    Ok(response.into_body().collect().await?.to_bytes())
}

#[test]
fn faults_strike_behind_tls_in_both_protocols_and_on_both_clocks() {
    let faults = [
        Fault::http_error(503),
        Fault::http_reset(),
        Fault::http_truncated_body(2),
        Fault::tcp_reset(),
        Fault::http_hang(),
    ];
    for (clock, protocol) in
        [Clock::Real, Clock::Virtual].into_iter().flat_map(|it| [(it, "h2"), (it, "http/1.1")])
    {
        for fault in
            faults.iter().filter(|it| clock == Clock::Virtual || **it != Fault::http_hang())
        {
            let experiment =
                Experiment::new().clock(clock).dependency(named("shop")).fault(fault.clone());
            let report = experiment.expect(Expect::recovers()).run(async move |chaos: Chaos| {
                let first = tokio::time::timeout(secs(60), get_securely(&chaos, protocol)).await;
                assert!(!matches!(first, Ok(Ok(_))));
                assert_eq!(get_securely(&chaos, protocol).await?, "shop");
                anyhow::Ok(())
            });
            report.unwrap().assert();
        }
    }
}

#[test]
fn a_body_that_fills_the_socket_arrives_whole_and_a_close_is_announced() {
    let body = Vec::from_iter((0..6_000_000_u32).map(|it| (it % 251) as u8));
    let route = MockRoute::new("GET /a", MockResponse::new().body(body.clone()));
    let shop = Dependency::new("shop").mock(route).host("shop.example.com");
    let report = virtually().dependency(shop).run(move |chaos: Chaos| {
        let body = body.clone();
        async move {
            let mut stream = secure(&chaos, Some(chaos.ca_pem()), "http/1.1").await?;
            stream.write_all(b"GET /a HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n").await?;
            tokio::time::sleep(secs(1)).await;
            let mut reply = Vec::new();
            stream.read_to_end(&mut reply).await?;
            anyhow::ensure!(reply.ends_with(&body), "it has {} bytes", reply.len());
            Ok(())
        }
    });
    report.unwrap().assert();
}

#[test]
fn one_connection_reaches_several_hosts_and_a_tunnel_may_hold_plain_http() {
    let experiment = virtually().dependency(named("shop")).dependency(named("bank"));
    let report = experiment.run(async |chaos: Chaos| {
        let mut socket = TcpStream::connect(&chaos.proxy_url()["http://".len()..]).await?;
        let requests = format!(
            "GET http://SHOP.example.com/a HTTP/1.1\r\n\r\nGET http://bank.example.com:8080/é HTTP/1.1\r\n\r\n\
             GET {}/c HTTP/1.1\r\nconnection: close\r\n\r\n",
            chaos.url_of("bank")
        );
        socket.write_all(requests.as_bytes()).await?;
        socket.read_to_end(&mut Vec::new()).await?;
        let mut plain = tunnel(&chaos, "shop.example.com:80").await?;
        plain.write_all(b"GET /d HTTP/1.1\r\nconnection: close\r\n\r\n").await?;
        plain.read_to_end(&mut Vec::new()).await?;
        anyhow::Ok(())
    });
    let report = report.unwrap();
    report.assert();
    let calls = Vec::from_iter(
        report.calls().iter().map(|it| format!("{} {}", it.dependency(), it.path())),
    );
    assert_eq!(calls, ["shop /a", "bank /é", "bank /c", "shop /d"]);
}

#[test]
fn an_upstream_gets_the_clients_host_and_its_links_stay_as_they_are() {
    let redirect = wiremock::ResponseTemplate::new(200)
        .insert_header("location", "https://shop.example.com/b");
    let server = Server::start(redirect);
    let shop = Dependency::new("shop").upstream(server.url("")).host("shop.example.com");
    let report = Experiment::new().dependency(shop).run(async |chaos: Chaos| {
        let response = client(&chaos).get("http://shop.example.com/a?b=c").send().await?;
        assert_eq!(response.headers()["location"], "https://shop.example.com/b");
        reqwest::get(chaos.url()).await.map(drop)
    });
    report.unwrap().assert();
    let hosts = Vec::from_iter(server.requests().into_iter().map(|it| it.headers["host"].clone()));
    assert_eq!(hosts, ["shop.example.com", &server.url("")["http://".len()..]]);
}

#[test]
fn a_host_that_nothing_names_is_refused_and_found_though_the_client_swallows_it() {
    let server = Server::saying("real");
    let (url, address) = (server.url("/a"), server.1.address().to_string());
    let run = |way: &'static str| {
        let (url, address) = (url.clone(), address.clone());
        virtually().dependency(named("shop")).run(move |chaos: Chaos| {
            let (url, address) = (url.clone(), address.clone());
            async move {
                let mut socket = TcpStream::connect(&chaos.proxy_url()["http://".len()..]).await.unwrap();
                match way {
                    "first" => assert!(get(&chaos, &url).await.is_err()),
                    "tunnel" => assert!(tunnel(&chaos, &address).await.is_err()),
                    _ => {
                        let both = format!("GET http://shop.example.com/ HTTP/1.1\r\n\r\nGET {url} HTTP/1.1\r\n\r\n");
                        socket.write_all(both.as_bytes()).await.unwrap();
                        _ = socket.read_to_end(&mut Vec::new()).await;
                    }
                }
            }
        })
    };
    for way in ["first", "tunnel", "second"] {
        gets(run(way), Reason::UnexpectedHost, &format!("add a dependency with `host: {address}`"));
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_mocks_url_is_no_forward_proxy() {
    let report = virtually().run(async |chaos: Chaos| {
        let mut socket = TcpStream::connect(chaos.addr()).await.unwrap();
        socket.write_all(b"CONNECT api.example.com:443 HTTP/1.1\r\n\r\n").await.unwrap();
        _ = socket.read_to_end(&mut Vec::new()).await;
    });
    gets(report, Reason::UnexpectedHost, "give the dependency `host: api.example.com`");
}

#[test]
fn a_client_that_rejects_the_certificate_is_told_so() {
    let swallows = async |chaos: Chaos| assert!(secure(&chaos, None, "h2").await.is_err());
    let said = "the client rejected the harness's certificate for shop.example.com";
    gets(virtually().dependency(named("shop")).run(swallows), Reason::CertificateRejected, said);

    let just_closes = async |chaos: Chaos| {
        drop(secure(&chaos, Some(chaos.ca_pem()), "h2").await.unwrap());
        Err::<(), _>("untrusted")
    };
    gets(
        virtually().dependency(named("shop")).run(just_closes),
        Reason::CertificateRejected,
        "seems to",
    );

    let only_warms_up =
        async |chaos: Chaos| secure(&chaos, Some(chaos.ca_pem()), "h2").await.map(drop);
    virtually().dependency(named("shop")).run(only_warms_up).unwrap().assert();
}

#[test]
fn each_run_has_an_authority_of_its_own() {
    let pem = || {
        let session = Experiment::new().dependency(named("shop")).start().unwrap();
        let pem = session.ca_pem();
        session.finish(()).assert();
        pem
    };
    assert!(pem() != pem() && !pem().contains("PRIVATE"));
}

#[test]
fn a_mistake_is_an_error_that_names_its_key_and_shows_no_password() {
    let with = |dependency: Dependency| Experiment::new().dependency(dependency);
    let hosts = ["https://a:hunter2@b.com", "a.com/v1", "*.a.com", "", "a.com:0", "a.com:x", "a b"];
    let others = [
        with(named("a")).dependency(Dependency::new("b").host("A.example.com")),
        with(Dependency::new("a").upstream("tcp://127.0.0.1:1").host("a.com")),
        with(Dependency::new("a").upstream("http://a.com/v1").host("a.com")),
        Experiment::new(),
    ];
    for experiment in
        hosts.map(|host| with(Dependency::new("a").host(host))).into_iter().chain(others)
    {
        let error =
            experiment.run(async |chaos: Chaos| drop(chaos.proxy_url())).unwrap_err().to_string();
        assert!(error.starts_with("invalid `host`") && !error.contains("hunter2"), "{error}");
    }
}
