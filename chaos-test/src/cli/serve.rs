//! `chaos-test serve`: Toxiproxy's API, until a signal ends it.

use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use super::output::{say, warn};
use super::signals;
use super::status::Status;
use crate::proxy::descriptors;
use crate::proxy::link::listen;
use crate::run::interrupt;
use crate::toxiproxy::{self, Registry, ServerSettings};

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address of the API, and of each proxy whose `listen` names no host
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port of the API; 0 picks a free one
    #[arg(long, default_value_t = 8474)]
    port: u16,
    /// A JSON list of proxies to start with, as `POST /populate` takes it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Seeds toxicity, jitter and slices
    #[arg(long, default_value_t = 0, allow_negative_numbers = true, value_parser = seed)]
    seed: u64,
    /// Print the version
    #[arg(long)]
    version: bool,
    /// Toxiproxy's switches for `/metrics`, which are accepted so that its command line works.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    proxy_metrics: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    runtime_metrics: Option<String>,
}

/// Toxiproxy's seed is signed.
fn seed(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.parse().or_else(|_| text.parse::<i64>().map(|signed| signed as u64))
}

/// The command line, with `--host` for each flag of `serve` that is written as Go has it: `-host`.
pub(super) fn with_two_dashes(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<_> = arguments.collect();
    let mut rest = arguments.iter_mut().skip(1);
    let command = rest.find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    if command.is_some_and(|command| command == "serve") {
        // A single letter is a short flag, and a digit starts a negative seed.
        let is_long = |word: &[u8]| matches!(word, [b'-', b'a'..=b'z', b'a'..=b'z', ..]);
        for word in rest.filter(|word| is_long(word.as_encoded_bytes())) {
            *word = OsString::from_iter(["-".into(), std::mem::take(word)]);
        }
    }
    arguments
}

pub(super) fn run(args: Args) -> Status {
    if args.version {
        say(format_args!("chaos-test {}", env!("CARGO_PKG_VERSION")));
        return Status::Met;
    }
    let switches = [&args.proxy_metrics, &args.runtime_metrics];
    if switches.into_iter().flatten().any(|value| value.starts_with(['t', 'T', '1'])) {
        warn("there is no /metrics, so the flags for metrics do nothing");
    }
    descriptors::raise_limit(u64::MAX);
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(serve(args)).unwrap_or_else(|status| status),
        Err(cause) => Status::Broken.because(format_args!("cannot start: {cause}")),
    }
}

async fn serve(args: Args) -> Result<Status, Status> {
    signals::watch();
    let address = resolve(&args.host, args.port)?;
    let broken = |cause| Status::Broken.because(format!("cannot listen on {address}: {cause}"));
    let listener = listen(address).map_err(broken)?;
    let address = listener.local_addr().map_err(broken)?;
    if !address.ip().is_loopback() {
        warn(&format!(
            "the API has no authentication: whoever reaches {address} can open ports on this \
             machine and connect from it"
        ));
    }
    let mut registry =
        Registry::new(ServerSettings { default_host: address.ip(), seed: args.seed, warn });
    if let Some(path) = &args.config {
        let name = path.display();
        let json = std::fs::read(path).map_err(|cause| {
            Status::Invalid.because(format_args!("cannot read {name}: {cause}"))
        })?;
        registry.populate(&json, &mut None).await.map_err(|error| {
            let invalid = error.status().is_client_error();
            let status = if invalid { Status::Invalid } else { Status::Broken };
            status.because(format_args!("{name}: {error}"))
        })?;
    }
    tokio::spawn(toxiproxy::serve(registry, listener));
    say(format_args!("serving the Toxiproxy API at http://{address}"));
    while !interrupt::is_raised() {
        tokio::time::sleep(SIGNAL_CHECK).await;
    }
    Ok(Status::Interrupted)
}

fn resolve(host: &str, port: u16) -> Result<SocketAddr, Status> {
    let found = (host, port).to_socket_addrs().ok();
    found.and_then(|found| found.min_by_key(SocketAddr::is_ipv6)).ok_or_else(|| {
        Status::Invalid.because(format_args!("invalid `--host`: {host:?} is no address or name"))
    })
}
