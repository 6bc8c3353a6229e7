//! How closely `chaos-test serve` keeps to a latency and a bandwidth, and what it costs.

#[path = "../../../chaos-test/tests/serve/process.rs"]
mod process;

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use process::Serve;
use serde_json::{Value, json};

use crate::measure::Targets;
use crate::programs::chaos_test;

struct Bench<'a> {
    serve: Serve,
    upstream: TcpListener,
    proxy: String,
    targets: &'a mut Targets,
}

type Pair = (TcpStream, TcpStream);

impl<'a> Bench<'a> {
    fn start(targets: &'a mut Targets) -> Result<Self> {
        let serve = Serve::start(chaos_test(), &[]);
        let upstream = TcpListener::bind("127.0.0.1:0")?;
        let mut bench = Self { serve, upstream, proxy: String::new(), targets };
        let proxy = json!({ "name": "p", "upstream": bench.upstream.local_addr()? });
        let reply: Value = bench.post("/proxies", proxy)?.json()?;
        bench.proxy = reply["listen"].as_str().context("no listen address")?.to_owned();
        Ok(bench)
    }

    fn post(&self, path: &str, body: Value) -> Result<reqwest::blocking::Response> {
        let client = reqwest::blocking::Client::builder().no_proxy().build()?;
        Ok(client
            .post(format!("{}{path}", self.serve.url))
            .json(&body)
            .send()?
            .error_for_status()?)
    }

    fn set_toxic(&self, kind: &str, attributes: Value) -> Result<()> {
        self.post("/reset", Value::Null)?;
        self.post("/proxies/p/toxics", json!({ "type": kind, "attributes": attributes })).map(drop)
    }

    fn connect(&self, address: impl std::net::ToSocketAddrs) -> Result<Pair> {
        let (client, (server, _)) = (TcpStream::connect(address)?, self.upstream.accept()?);
        server.set_nodelay(true)?;
        Ok((client, server))
    }

    fn latency(&mut self, setting: u64) -> Result<()> {
        self.set_toxic("latency", json!({ "latency": setting }))?;
        let pair = self.connect(&self.proxy)?;
        let mut delays = (0..31).map(|_| one_byte(&pair)).collect::<Result<Vec<_>>>()?;
        delays.sort();
        let error = delays[delays.len() / 2].as_secs_f64() * 1e3 - setting as f64;
        let figure = format!("latency {setting} ms: median error {error:+.2} ms (limit 2)");
        self.targets.report(error.abs() <= 2.0, figure);
        Ok(())
    }

    fn bandwidth(&mut self, rate: u64) -> Result<()> {
        self.set_toxic("bandwidth", json!({ "rate": rate }))?;
        let measured = download(self.connect(&self.proxy)?, rate * 2000)?;
        let error = (measured / (rate * 1000) as f64 - 1.0) * 100.0;
        self.targets.report(
            error.abs() <= 2.0,
            format!("bandwidth {rate} KB/s: error {error:+.2}% (limit 2)"),
        );
        Ok(())
    }

    fn memory(&mut self) -> Result<()> {
        self.set_toxic("latency", json!({ "latency": 1 }))?;
        let pairs = (0..1000).map(|_| self.connect(&self.proxy)).collect::<Result<Vec<_>>>()?;
        for (client, server) in &pairs {
            for (mut from, mut to) in [(client, server), (server, client)] {
                from.write_all(&[1; 32 * 1024])?;
                to.read_exact(&mut [0; 32 * 1024])?;
            }
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.serve.child.id()))?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        let mib = peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0;
        let figure =
            format!("1,000 open connections: {mib:.1} MiB for the whole process (limit 50)");
        self.targets.report(mib < 50.0, figure);
        Ok(())
    }
}

fn one_byte((client, server): &Pair) -> Result<Duration> {
    let started = Instant::now();
    (&*server).write_all(&[1])?;
    (&*client).read_exact(&mut [0])?;
    Ok(started.elapsed())
}

/// Gives bytes per second.
fn download((client, server): Pair, size: u64) -> Result<f64> {
    const BUFFER: usize = 256 * 1024;
    let (started, block) = (Instant::now(), vec![1; BUFFER]);
    let mut lefts = (0..size).step_by(BUFFER).map(move |sent| (size - sent) as usize);
    thread::spawn(move || {
        lefts.try_for_each(|left| (&server).write_all(&block[..left.min(BUFFER)]))
    });
    let received = io::copy(&mut io::BufReader::with_capacity(BUFFER, client), &mut io::sink())?;
    anyhow::ensure!(received == size, "received {received} of {size} bytes");
    Ok(size as f64 / started.elapsed().as_secs_f64())
}

pub fn run(targets: &mut Targets) {
    let mut bench = Bench::start(targets).unwrap();
    bench.memory().unwrap();
    [1, 10, 100].into_iter().try_for_each(|setting| bench.latency(setting)).unwrap();
    [10, 100, 1000, 10_000].into_iter().try_for_each(|rate| bench.bandwidth(rate)).unwrap();
}
