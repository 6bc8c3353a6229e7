//! Starts a program that listens on a port, and waits until it is ready.

use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};

use super::wait::pauses;
use super::{Exit, Process, Sink, Variables, readiness};
use crate::network::Network;
use crate::plan::{Brief, Error, ManagedProcess, Upstream};
use crate::tls::Tls;
use crate::tolerances::FIRST_PROBE_TIMEOUT;
use crate::workload::worker::OwnedRuntime;

const NO_ANSWER: &str = "it does not answer";

/// The caller holds the port in its [`PortLocks`](super::PortLocks).
pub(crate) fn spawn(
    managed: &ManagedProcess,
    upstream: &Upstream,
    variables: Variables,
    sinks: [Sink; 2],
    on_exit: impl FnOnce(Exit) + Send + 'static,
) -> Result<Process, Error> {
    // Another server on the port would pass for this one, and be tested in its place.
    if accepts(&variables.network, upstream) {
        return Err(Error::failed(format!(
            "something already listens on {}. Stop it, drop `start`, or use \
             ${{CHAOS_TEST_PORT}} for a free port",
            upstream.authority()
        )));
    }
    if let Some(tracer) = &variables.tracer {
        tracer.expect_connections(&[upstream.port], &[]);
    }
    Process::spawn(&managed.program, &variables.with_port(upstream.port), sinks, on_exit)
}

pub(crate) fn accepts(network: &Network, address: &Upstream) -> bool {
    let connecting =
        async { timeout(FIRST_PROBE_TIMEOUT, readiness::connect(network, address)).await };
    matches!(block_on(connecting), Ok(Ok(Some(_))))
}

/// `Ok(false)` if `cancelled` came first.
pub(crate) fn wait_until_ready(
    process: &Process,
    managed: &ManagedProcess,
    upstream: &Upstream,
    tls: Option<&Tls>,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<bool, Error> {
    let mut latest = NO_ANSWER.to_owned();
    let (path, network) = (managed.readiness_path.as_deref(), &process.network);
    let probing = async {
        let mut limit = FIRST_PROBE_TIMEOUT;
        for pause in pauses() {
            match timeout(limit, readiness::probe(network, upstream, path, tls)).await {
                Ok(Ok(())) => break,
                Ok(Err(problem)) => latest = problem,
                Err(_) => (latest, limit) = (NO_ANSWER.to_owned(), limit * 2),
            }
            sleep(pause).await;
        }
    };
    let exit = &process.exit;
    let watching = async {
        for pause in pauses().take_while(|_| !cancelled()) {
            if let Some(exit) = exit.get() {
                return Err(Error::failed(format!("it {exit} before it was ready")));
            }
            sleep(pause).await;
        }
        Ok(false)
    };
    let ended = block_on(async {
        tokio::select! {
            biased;
            ended = watching => Some(ended),
            () = probing => Some(Ok(true)),
            () = sleep(managed.readiness_timeout) => None,
        }
    })?;
    ended.unwrap_or_else(|| {
        let limit = Brief(managed.readiness_timeout);
        Err(Error::failed(format!("it was not ready at {upstream} within {limit}: {latest}")))
    })
}

/// On a thread of its own, since the caller may be inside a runtime already.
fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, Error> {
    let work = || {
        OwnedRuntime::build(&mut Builder::new_current_thread()).map(|it| it.get().block_on(future))
    };
    let output = std::thread::scope(|scope| scope.spawn(work).join());
    let output = output.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    output.map_err(|cause| Error::failed(format!("cannot start a runtime: {cause}")))
}
