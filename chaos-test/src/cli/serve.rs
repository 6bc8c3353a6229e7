//! `chaos-test serve`: Toxiproxy's API, until a signal ends it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use super::output::{Channel, NOTABLE, say};
use super::signals;
use super::status::Status;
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
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(super) fn run(args: Args) -> Status {
    #[cfg(unix)]
    allow_many_files();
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

fn warn(text: &str) {
    Channel::Stderr.styled(NOTABLE, "warning: ", text);
}

/// Each connection takes two descriptors, and the soft limit is often 1,024.
#[cfg(unix)]
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where it is refused, the old limit still serves.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
