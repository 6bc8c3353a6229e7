//! A redirect or a link does not lead the client out of the proxy unnoticed.

use std::io::Write;

use chaos_test::prelude::*;
use chaos_test_e2e::assert_findings;
use chaos_test_e2e::raw::{Peer, answering, ok};

const NOTE: &str = "leaves the proxy";

/// Answers with the header that `x-send` has, in which `HOST` is the `Host` that it got.
fn linker() -> String {
    answering(|request| {
        let header =
            request.header("x-send").unwrap().replace("HOST", request.header("host").unwrap());
        format!("HTTP/1.1 200 OK\r\n{header}\r\ncontent-length: 0\r\n\r\n").into()
    })
}

fn header_from(address: std::net::SocketAddr, header: &str) -> String {
    let request = format!("GET / HTTP/1.1\r\nhost: {address}\r\nx-send: {header}\r\n\r\n");
    Peer::connect(address).send(request).reply().head.lines().nth(1).unwrap().to_owned()
}

#[test]
fn never_calls_sees_what_follows_a_redirect() {
    let upstream = answering(|request| match request.head.starts_with("POST /refunds ") {
        true => format!(
            "HTTP/1.1 307 Go\r\nlocation: http://{}/v2/refunds\r\ncontent-length: 0\r\n\r\n",
            request.header("host").unwrap()
        )
        .into(),
        false => ok(""),
    });
    let report = Experiment::new()
        .upstream(upstream)
        .expect(Expect::survives().never_calls("POST /v2/refunds"))
        .run(async |chaos: Chaos| {
            reqwest::Client::new().post(format!("{}/refunds", chaos.url())).send().await.map(drop)
        });
    assert_findings(&report.unwrap(), &[Reason::ForbiddenCall]);
}

#[test]
fn each_link_to_an_upstream_is_pointed_at_its_proxy() {
    for keep_host in [false, true] {
        let (own, other) = (linker(), linker());
        let api = Dependency::new("api").upstream(format!("{own}/v1")).keep_host(keep_host);
        let files = Dependency::new("files").upstream(&other);
        let session = Experiment::new().dependency(api).dependency(files).start().unwrap();
        let (proxy, local) = (session.url_of("api"), own.replace("127.0.0.1", "Localhost"));
        for (sent, seen) in [
            ("Location: http://HOST/v1/a?b#c".to_owned(), format!("Location: {proxy}/a?b#c")),
            ("Location: //HOST/v1/a".to_owned(), format!("Location: {proxy}/a")),
            (
                "Link: <http://HOST/v1?p=2>, </v1#a>".to_owned(),
                format!("Link: <{proxy}/?p=2>, </#a>"),
            ),
            ("X-Next-Page: http://HOST/v1/a".to_owned(), format!("X-Next-Page: {proxy}/a")),
            ("X-Next-Page: 2".to_owned(), "X-Next-Page: 2".to_owned()),
            ("Upload-Location: http://HOST/v1/a".to_owned(), format!("Upload-Location: {proxy}/a")),
            ("Location: /v1/a".to_owned(), "Location: /a".to_owned()),
            (format!("Content-Location: {local}/v1/a"), format!("Content-Location: {proxy}/a")),
            ("Refresh: 0; url=http://HOST/v1/a".to_owned(), format!("Refresh: 0; url={proxy}/a")),
            (
                format!("Link: <http://HOST/v1/a?p=2>; rel=next, <{other}/f>; rel=file"),
                format!(
                    "Link: <{proxy}/a?p=2>; rel=next, <{}/f>; rel=file",
                    session.url_of("files")
                ),
            ),
        ] {
            assert_eq!(header_from(session.addr_of("api"), &sent), seen);
        }
        let elsewhere = format!("Location: http://login.test/?back={own}/v1/a");
        assert_eq!(header_from(session.addr_of("api"), &elsewhere), elsewhere);
        assert!(!session.finish(()).to_string().contains(NOTE));
    }
}

#[test]
fn a_link_to_the_base_path_itself_leads_there_through_the_proxy() {
    // Each link has one spelling that the server takes, and it redirects any other to that.
    for link in ["/v1", "/v1/", "/v1?page=2", "/v1/?page=2"] {
        for origin in ["", "http://HOST"] {
            let upstream = answering(move |request| {
                let origin = origin.replace("HOST", request.header("host").unwrap());
                match request.head.starts_with(&format!("GET {link} ")) {
                    true => ok("found"),
                    false => format!(
                        "HTTP/1.1 302 Go\r\nlocation: {origin}{link}\r\ncontent-length: 0\r\n\r\n"
                    )
                    .into(),
                }
            });
            let experiment = Experiment::new().upstream(format!("{upstream}/v1"));
            let report = experiment.run(async |chaos: Chaos| {
                assert_eq!(reqwest::get(chaos.url() + "/old").await?.text().await?, "found");
                anyhow::Ok(())
            });
            let report = report.unwrap();
            report.assert();
            assert_eq!(report.calls().len(), 2, "{report}");
            assert!(!report.to_string().contains(NOTE));
        }
    }
}

#[test]
fn a_link_outside_the_base_path_stays_and_is_noted() {
    let upstream = linker();
    let session = Experiment::new().upstream(format!("{upstream}/v1")).start().unwrap();
    let header = format!("Location: {upstream}/v10/a");
    assert_eq!(header_from(session.addr(), &header), header);
    assert!(session.finish(()).to_string().contains(NOTE));
}

#[test]
fn any_other_header_that_names_the_upstream_stays_and_is_noted_unless_it_is_a_policy() {
    for (name, is_noted) in [("X-Status-At", true), ("Access-Control-Allow-Origin", false)] {
        let upstream = linker();
        let session = Experiment::new().upstream(&upstream).start().unwrap();
        let header = format!("{name}: {upstream}");
        assert_eq!(header_from(session.addr(), &header), header);
        assert_eq!(session.finish(()).to_string().contains(NOTE), is_noted, "{name}");
    }
}

/// Its body links to the next page by `Host`, as PHP writes it, in chunks of three bytes.
fn pages(is_zipped: bool) -> String {
    answering(move |request| {
        let mut body =
            format!(r#"{{"next":"http:\/\/{}\/items"}}"#, request.header("host").unwrap())
                .into_bytes();
        let mut reply = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n".to_vec();
        if is_zipped {
            let mut zipper = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            zipper.write_all(&body).unwrap();
            body = zipper.finish().unwrap();
            reply.extend(b"content-encoding: gzip\r\n");
        }
        for chunk in body.chunks(3).chain([&[][..]]) {
            reply.extend([format!("\r\n{}\r\n", chunk.len()).as_bytes(), chunk].concat());
        }
        [reply, b"\r\n".to_vec()].concat()
    })
}

#[test]
fn a_body_that_names_the_upstream_is_noted_on_a_pass_unless_the_host_is_kept() {
    let fetch = async |chaos: Chaos| reqwest::get(chaos.url()).await?.bytes().await.map(drop);
    for (is_zipped, keep_host) in [(false, false), (true, false), (false, true)] {
        let api = || Dependency::new("api").upstream(pages(is_zipped)).keep_host(keep_host);
        let explore = Explore::standard().faults([Fault::http_reset()]);
        for experiment in [Experiment::new(), Experiment::new().explore(explore)] {
            let report = experiment.dependency(api()).run(fetch).unwrap();
            report.assert();
            assert_eq!(report.to_string().contains(NOTE), !keep_host, "{report}");
        }
    }
}

#[test]
fn keep_host_needs_an_http_upstream() {
    let error = Experiment::new().dependency(Dependency::new("a").keep_host(true)).start();
    assert!(error.unwrap_err().to_string().contains("keep_host"));
}
