//! Routes: fixed responses to the requests that match a target.

mod events;
mod matching;
mod range;
mod response;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
pub use events::MockEvent;
use http::{Request, Response};
pub use response::MockResponse;

use crate::plan::error::require;
use crate::plan::{Error, Target};
use crate::protocol::responder::Responder;

/// Answers the requests that match a [`Target`]. Give it as a `mock`; every run gets a fresh copy.
///
/// Unlike a wiremock `Mock`, it serves ranges, resumes streams and gives responses in turn.
///
/// ```
/// use chaos_test::prelude::*;
/// use chaos_test::{MockResponse, MockRoute};
///
/// let file = MockRoute::new("GET /file", MockResponse::new().body("abcdef"));
/// let session = Experiment::new().mock(file).start()?;
/// let request = reqwest::blocking::Client::new().get(session.url() + "/file");
/// assert_eq!(request.header("range", "bytes=4-").send()?.text()?, "ef");
/// session.finish(()).assert();
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct MockRoute {
    request: Target,
    responses: Arc<[MockResponse]>,
}

impl MockRoute {
    /// Gives every such request this response.
    pub fn new(request: impl Into<Target>, response: MockResponse) -> Self {
        Self::responses(request, [response])
    }

    /// Gives these responses in turn, and the last for ever.
    ///
    /// ```
    /// use chaos_test::prelude::*;
    /// use chaos_test::{MockResponse, MockRoute};
    ///
    /// let state = |name| MockResponse::new().json(json!({ "state": name }));
    /// let job = MockRoute::responses("GET /jobs/*", [state("running"), state("done")]);
    /// ```
    pub fn responses(
        request: impl Into<Target>,
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> Self {
        Self { request: request.into(), responses: responses.into_iter().collect() }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.request.validate()?;
        let Target { dependency, call, fingerprint, .. } = &self.request;
        let problem = "a route matches by method, path, query, headers, json and tool alone";
        require([dependency, call, fingerprint].iter().all(|it| it.is_none()), "request", problem)?;
        require(!self.responses.is_empty(), "responses", "a route needs at least one response")?;
        self.responses.iter().try_for_each(MockResponse::validate)
    }

    /// A responder that is at its first response.
    pub(super) fn responder(self) -> Arc<dyn Responder> {
        Arc::new(RouteResponder { route: self, answered: AtomicUsize::new(0) })
    }
}

impl fmt::Debug for MockRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MockRoute").field("request", &self.request).finish_non_exhaustive()
    }
}

struct RouteResponder {
    route: MockRoute,
    answered: AtomicUsize,
}

impl Responder for RouteResponder {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let MockRoute { request: target, responses } = &self.route;
        matching::matches(target, request).then(|| {
            let turn = self.answered.fetch_add(1, Ordering::Relaxed);
            responses[turn.min(responses.len() - 1)].answer(request)
        })
    }
}
