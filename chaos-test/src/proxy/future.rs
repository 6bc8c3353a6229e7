//! Puts a future that is no network call through the same rules and log.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Recorder;
use super::recorder::Wait;
use crate::inject::{Action, Strike};
use crate::log::{Arrival, Failure, FailureKind, Hint, Identity, Origin, Reach, RequestFacts};
use crate::plan::{Dialect, FaultKind};
use crate::protocol::http::retry_hint;

/// Why a future given to [`Chaos::call`](crate::Chaos::call) failed.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let throttled = Rule::new(Fault::http_rate_limit(secs(9))).target(Target::call("search"));
/// Experiment::new().rule(throttled).clock(Clock::Virtual).run(async |chaos: Chaos| {
///     let search = || chaos.call("search", async { "42".parse::<u32>() });
///     if let Err(CallError::Injected { retry_after: Some(wait), .. }) = search().await {
///         tokio::time::sleep(wait).await;
///     }
///     search().await
/// })?.assert();
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallError<E> {
    /// A fault answered in the future's place, and the future was never polled.
    #[non_exhaustive]
    Injected {
        /// The fault's name, such as `"http_error"`.
        fault: &'static str,
        /// Its status. A timeout has none.
        status: Option<u16>,
        /// How long it asks the caller to wait.
        retry_after: Option<Duration>,
    },
    /// The future's own error.
    Inner(E),
}

impl<E: fmt::Display> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Injected { fault, status: Some(status), .. } => {
                write!(f, "{status}, injected by {fault}")
            }
            Self::Injected { fault, status: None, .. } => {
                write!(f, "no answer, injected by {fault}")
            }
            Self::Inner(error) => error.fmt(f),
        }
    }
}

impl<E: std::error::Error> std::error::Error for CallError<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Injected { .. } => None,
            Self::Inner(error) => error.source(),
        }
    }
}

pub(crate) async fn call<T, E>(
    recorder: &Arc<Recorder>,
    name: &str,
    future: impl Future<Output = Result<T, E>>,
) -> Result<T, CallError<E>> {
    let _running = Arc::clone(&recorder.running_futures);
    let peers = Arc::strong_count(&recorder.running_futures) - 1;
    let arrival = Arrival { began: recorder.now(), connected: None, peers };
    let facts = RequestFacts {
        dialect: Dialect::Future,
        method: "CALL".parse().expect("it is a token"),
        path: name.into(),
        identity: Identity::of_name("call", name),
        ..RequestFacts::default()
    };
    let Some((mut ticket, decision)) = recorder.admit(arrival, facts, None) else {
        // Yielding lets the harness end a caller that would retry for ever.
        tokio::task::yield_now().await;
        return Err(CallError::Injected { fault: "end_of_run", status: None, retry_after: None });
    };
    ticket.delay(&decision).await;
    let Some(Strike { applied, fault, action }) = decision.strike else {
        ticket.update(|attempt| attempt.reach = Reach::Sent);
        let result = future.await;
        ticket.update(|attempt| {
            attempt.reach = if result.is_ok() { Reach::Accepted } else { Reach::Refused }
        });
        ticket.end(result.is_err().then(|| Failure::of_upstream(FailureKind::UpstreamError, None)));
        return result.map_err(CallError::Inner);
    };
    ticket.fire(applied);
    ticket.blame_leaving_on(Some(applied));
    match action {
        Action::Hang => ticket.hold(applied, Wait::Forever).await,
        Action::Close { after } => ticket.hold(applied, Wait::For(after)).await,
        // Calls that were started along with this one must not look like retries of it.
        _ => tokio::task::yield_now().await,
    }
    let (status, retry_after) = match fault.kind {
        FaultKind::Error { status, retry_after, ref headers, .. } => {
            let valid = headers
                .iter()
                .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
            let in_headers = retry_hint(&valid.collect(), SystemTime::now()).map(|(wait, _)| wait);
            (Some(status), in_headers.or(retry_after))
        }
        FaultKind::RateLimit { retry_after, .. } => (Some(429), Some(retry_after)),
        FaultKind::Storm { retry_after, .. } => (Some(429), retry_after),
        _ => (None, None),
    };
    status.into_iter().for_each(|status| ticket.respond(status, Origin::Injected, Some(applied)));
    ticket.end(Some(Failure::injected(
        applied,
        retry_after.map(|wait| Hint { wait, as_date: false }),
    )));
    Err(CallError::Injected { fault: fault.name(), status, retry_after })
}
