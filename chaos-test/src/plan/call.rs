//! The calls of a run, as users and their own checks see them.

use std::time::Duration;

/// All the requests that asked for the same thing, retries and repeats alike.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let report = Experiment::new().clock(Clock::Virtual).fault(Fault::http_error(503)).run(
///     async |chaos: Chaos| {
///         reqwest::get(chaos.url()).await?;
///         tokio::time::sleep(secs(2)).await;
///         reqwest::get(chaos.url()).await?.error_for_status().map(drop)
///     },
/// )?;
/// let call = &report.calls()[0];
/// assert_eq!(call.attempts()[0].status(), Some(503));
/// assert_eq!(call.gaps(), [secs(2)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub(crate) dependency: String,
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) gaps: Vec<Duration>,
}

impl Call {
    /// The dependency's name; empty for the unnamed one, and for [`Chaos::call`](crate::Chaos::call).
    pub fn dependency(&self) -> &str {
        &self.dependency
    }

    /// The HTTP method; `TCP` for a connection, `STDIO` for a call over stdio, and `CALL` for
    /// [`Chaos::call`](crate::Chaos::call).
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The percent-decoded path without the query, or the name given to
    /// [`Chaos::call`](crate::Chaos::call).
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Each request, oldest first.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// The wait from each failure to the attempt that retried it.
    pub fn gaps(&self) -> &[Duration] {
        &self.gaps
    }
}

/// One request of a [`Call`]. Times are on the test's clock, from the start of the run.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let slow = Experiment::new().fault(Fault::http_latency(secs(5))).clock(Clock::Virtual);
/// let report = slow.run(async |chaos: Chaos| reqwest::get(chaos.url()).await.map(drop))?;
///
/// let calls = report.calls();
/// let attempt = &calls[0].attempts()[0];
/// assert_eq!((attempt.fault(), attempt.status()), (Some("http_latency"), Some(200)));
/// assert_eq!(attempt.ended(), Some(attempt.started() + secs(5)));
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) started: Duration,
    pub(crate) ended: Option<Duration>,
    pub(crate) status: Option<u16>,
    pub(crate) fault: Option<&'static str>,
}

impl Attempt {
    /// When the request arrived.
    pub fn started(&self) -> Duration {
        self.started
    }

    /// When it was answered, cut or abandoned. `None` while it is open.
    pub fn ended(&self) -> Option<Duration> {
        self.ended
    }

    /// The HTTP status that the client was sent, if any. A call over stdio has none.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The name of the fault that hit it, such as `"http_error"`.
    pub fn fault(&self) -> Option<&str> {
        self.fault
    }
}
