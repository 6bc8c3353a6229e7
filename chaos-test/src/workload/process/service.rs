//! A dependency that the harness starts and stops.

use std::time::Duration;

use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};

use super::readiness::{self, NotReady};
use super::{Exit, Finished, Process, Sinks, Variables, pauses};
use crate::plan::{Brief, Error, ManagedProcess, Upstream};
use crate::tls::Tls;

/// A look that takes longer is dropped for a fresh one; each drop doubles the allowance.
const FIRST_PROBE_TIMEOUT: Duration = Duration::from_millis(500);

pub(crate) struct Service {
    process: Process,
}

impl Service {
    /// The caller holds the port in its [`Ports`](super::Ports).
    pub(crate) fn spawn(
        managed: &ManagedProcess,
        upstream: &Upstream,
        sinks: Sinks,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self, Error> {
        // A stranger on the port would pass for the dependency, and be tested in its place.
        let stranger = async { timeout(FIRST_PROBE_TIMEOUT, readiness::connect(upstream)).await };
        if matches!(block_on(stranger)?, Ok(Ok(_))) {
            return Err(Error::failed(format!(
                "something already listens on {}. Stop it, drop `start`, or use \
                 ${{CHAOS_TEST_PORT}} for a free port",
                upstream.authority()
            )));
        }
        let variables = Variables::for_dependency(upstream.port);
        Process::spawn(&managed.program, &variables, sinks, on_exit).map(|process| Self { process })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub(crate) fn exit(&self) -> Option<Exit> {
        self.process.exit()
    }

    /// `Ok(false)` if `cancelled` came first.
    pub(crate) fn wait_until_ready(
        &self,
        managed: &ManagedProcess,
        upstream: &Upstream,
        tls: Option<&Tls>,
        cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<bool, Error> {
        let mut latest = NotReady::Silent;
        let path = managed.readiness_path.as_deref();
        let probing = async {
            let mut allowance = FIRST_PROBE_TIMEOUT;
            for pause in pauses() {
                match timeout(allowance, readiness::probe(upstream, path, tls)).await {
                    Ok(Ok(())) => break,
                    Ok(Err(state)) => latest = state,
                    Err(_) => (latest, allowance) = (NotReady::Silent, allowance * 2),
                }
                sleep(pause).await;
            }
        };
        let exit = &self.process.exit;
        let watching = async {
            for pause in pauses() {
                if cancelled() {
                    break;
                }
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

    pub(crate) fn stop(self) -> Finished {
        self.process.stop()
    }
}

/// On a thread of its own, since the caller may be inside a runtime already.
fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, Error> {
    let work = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let output = runtime.block_on(future);
        // A name lookup that is stuck must not be waited for.
        runtime.shutdown_background();
        std::io::Result::Ok(output)
    };
    let output = std::thread::scope(|scope| scope.spawn(work).join());
    let output = output.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    output.map_err(|cause| Error::failed(format!("cannot start a runtime: {cause}")))
}
