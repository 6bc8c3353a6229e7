//! Faults against a server that really streams, and that chunks and compresses as it likes.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, mpsc};

use anyhow::Result;
use chaos_test::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{CLOCKS, assert_finds};

const EVENTS: &str = "content-type: text/event-stream; charset=utf-8";

/// Serves one request, with `headers` and whatever `body` writes, each write as one chunk.
fn upstream(
    headers: &str,
    body: impl FnOnce(&mut Chunked) -> std::io::Result<()> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let head = format!("HTTP/1.1 200 OK\r\n{headers}\r\ntransfer-encoding: chunked\r\n\r\n");
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept()?;
        socket.set_nodelay(true)?;
        BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
        socket.write_all(head.as_bytes())?;
        let mut chunked = Chunked(socket);
        body(&mut chunked)?;
        chunked.0.write_all(b"0\r\n\r\n")
    });
    url
}

struct Chunked(TcpStream);

impl Write for Chunked {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let size = format!("{:x}\r\n", bytes.len());
        self.0.write_all(&[size.as_bytes(), bytes, b"\r\n"].concat()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn assert_delivers(experiment: Experiment, expected: &'static str) -> Result<()> {
    let report = experiment.run(async move |chaos: Chaos| {
        let response = reqwest::get(chaos.url()).await?;
        assert_eq!(response.headers().get("content-encoding"), None);
        assert_eq!(response.text().await?, expected);
        anyhow::Ok(())
    });
    report?.assert();
    Ok(())
}

#[test]
fn events_are_found_in_single_bytes_with_any_line_ends() -> Result<()> {
    for clock in CLOCKS {
        let stream = ": hi\r\ndata: 1\r\n\r\ndata: 2\r\rdata: 3\n\n";
        let url = upstream(EVENTS, move |body| {
            stream.bytes().try_for_each(|byte| body.write_all(&[byte]))
        });
        let experiment = Experiment::new().upstream(url).clock(clock).expect(Expect::carries_on());
        assert_delivers(
            experiment.fault(Fault::stream_end_early(2)),
            ": hi\r\ndata: 1\r\n\r\ndata: 2\r\r",
        )?;
    }
    Ok(())
}

#[test]
fn a_compressed_body_is_edited_and_sent_plain() -> Result<()> {
    let poison = Fault::poisoned_response(Poison::ConfidentWrong).payload("no");
    for (headers, text, fault, expect, expected) in [
        (
            EVENTS,
            "data: 1\n\ndata: 2\n\n",
            Fault::stream_end_early(1),
            Expect::carries_on(),
            "data: 1\n\n",
        ),
        (
            "content-type: application/json",
            r#"{"text":"yes"}"#,
            poison,
            Expect::tolerates(),
            r#"{"text":"no"}"#,
        ),
    ] {
        let url = upstream(&format!("{headers}\r\ncontent-encoding: gzip"), move |body| {
            let mut encoder = GzEncoder::new(body, Compression::fast());
            encoder.write_all(text.as_bytes())?;
            encoder.try_finish()
        });
        assert_delivers(Experiment::new().upstream(url).fault(fault).expect(expect), expected)?;
    }
    Ok(())
}

#[test]
fn a_coding_that_cannot_be_undone_is_reported() -> Result<()> {
    let url = upstream(&format!("{EVENTS}\r\ncontent-encoding: br"), |body| body.write_all(b"??"));
    let get = async |chaos: Chaos| reqwest::get(chaos.url()).await?.text().await;
    let report = Experiment::new().upstream(url).fault(Fault::stream_cut(0)).run(get)?;
    assert_finds(report, Reason::FaultNotApplicable, "gzip or deflate");
    Ok(())
}

#[test]
fn no_event_waits_for_the_next() -> Result<()> {
    for fault in [None, Some(Fault::stream_end_early(3))] {
        // The upstream sends an event only once the client has the one before.
        let (received, go_on) = mpsc::channel();
        let url = upstream(EVENTS, move |body| {
            (0..4).try_for_each(|_| body.write_all(b"data: {}\n\n").map(|()| _ = go_on.recv()))
        });
        let (events, experiment) = match fault {
            Some(fault) => (3, Experiment::new().fault(fault).expect(Expect::carries_on())),
            None => (4, Experiment::new()),
        };
        let received = Mutex::new(received);
        let report = experiment.upstream(url).run(async move |chaos: Chaos| {
            let mut response = reqwest::Client::new()
                .post(format!("{}/chat/completions", chaos.url()))
                .send()
                .await?;
            let mut chunks = 0;
            while response.chunk().await?.is_some() {
                chunks += 1;
                received.lock().unwrap().send(())?;
            }
            assert_eq!(chunks, events);
            anyhow::Ok(())
        });
        report?.assert();
    }
    Ok(())
}

#[test]
fn an_endless_event_flows_through_a_waiting_fault() -> Result<()> {
    let url = upstream(EVENTS, |body| {
        body.write_all(b"data: ")?;
        loop {
            body.write_all(&[b'x'; 65_536])?;
        }
    });
    let report =
        Experiment::new().upstream(url).fault(Fault::stream_cut(1)).run(async |chaos: Chaos| {
            let (mut response, mut bytes) = (reqwest::get(chaos.url()).await?, 0);
            while bytes < 24 << 20 {
                bytes += response.chunk().await?.expect("the event has no end").len();
            }
            anyhow::Ok(())
        })?;
    assert!(
        matches!(report.reason(), Reason::FaultNotApplicable | Reason::FaultNotTriggered),
        "{report}"
    );
    Ok(())
}
