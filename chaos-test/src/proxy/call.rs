//! The front end for a future that is no network call. The future is its own back end.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Response;

use super::Recorder;
use super::backend::OnSent;
use super::executor::{Exchange, Forwarded, Outcome, execute};
use super::recorder::{AttemptGuard, NewAttempt, RunOver};
use crate::log::{Arrival, Hint, Identity, Method, RequestFacts};
use crate::plan::{Dialect, Fault, FaultKind};
use crate::protocol::facts::RequestInfo;
use crate::protocol::http::{answer, retry_hint};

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

impl RunOver {
    /// To its caller, a call that comes too late is one more fault with no answer.
    fn into_error<E>(self) -> CallError<E> {
        CallError::Injected { fault: "end_of_run", status: None, retry_after: None }
    }
}

struct WrappedFuture<F: Future> {
    info: RequestInfo,
    future: Option<F>,
    result: Option<F::Output>,
    retry_after: Option<Duration>,
}

/// `peers` counts the wrapped futures that are running, this one included.
pub(super) async fn run<T, E>(
    recorder: &Arc<Recorder>,
    name: &str,
    peers: usize,
    future: impl Future<Output = Result<T, E>>,
) -> Result<T, CallError<E>> {
    let arrival = Arrival { began: recorder.clock.now(), connected: None, peers };
    let (dialect, identity) = (Dialect::Future, Identity::of_name("call", name));
    let facts = RequestFacts {
        dialect,
        method: Method::Call,
        path: name.into(),
        identity,
        ..RequestFacts::default()
    };
    let (attempt, decision) = match recorder.admit(NewAttempt { arrival, facts, json: None }) {
        Ok(admitted) => admitted,
        Err(over) => {
            // Yielding lets the harness end a caller that would retry for ever.
            tokio::task::yield_now().await;
            return Err(over.into_error());
        }
    };
    let fault = decision.chosen.as_ref().map(|chosen| chosen.fault.name()).unwrap_or_default();
    let info = RequestInfo { dialect, ..RequestInfo::default() };
    let mut call = WrappedFuture { info, future: Some(future), result: None, retry_after: None };
    let status = match execute(attempt, decision, &mut call).await {
        Outcome::Reply(response) => Some(response.status().as_u16()),
        _ => None,
    };
    match call.result {
        Some(result) => result.map_err(CallError::Inner),
        None => Err(CallError::Injected { fault, status, retry_after: call.retry_after }),
    }
}

impl<T, E, F: Future<Output = Result<T, E>>> Exchange for WrappedFuture<F> {
    fn info(&self) -> &RequestInfo {
        &self.info
    }

    /// Calls that were started along with this one need only a turn of the caller's own runtime.
    async fn let_siblings_arrive(&self, _: &AttemptGuard) {
        tokio::task::yield_now().await;
    }

    /// The caller is told the fault's own wait, which a header would round.
    fn answer(&mut self, fault: &Fault, now: SystemTime) -> (Response<Bytes>, Option<Hint>) {
        self.retry_after = match fault.kind {
            FaultKind::Error { retry_after, ref headers, .. } => {
                let valid = headers
                    .iter()
                    .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
                retry_hint(&valid.collect(), now).map(|(wait, _)| wait).or(retry_after)
            }
            FaultKind::RateLimit { retry_after, hint } => hint.is_binding().then_some(retry_after),
            FaultKind::Storm { retry_after, .. } => retry_after,
            _ => None,
        };
        (answer(fault, &self.info, now), self.retry_after.map(Hint::exact))
    }

    async fn forward(&mut self, _: Option<&Fault>, on_sent: OnSent<'_>) -> Forwarded {
        on_sent();
        let result = self.future.take().expect("a request is forwarded once").await;
        Forwarded::Returned { is_ok: self.result.insert(result).is_ok() }
    }
}
