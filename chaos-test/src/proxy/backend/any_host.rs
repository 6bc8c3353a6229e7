//! Sends each request to the host that its client asked for. Only a recording is made this way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use http::Request;

use super::NoResponse;
use super::network::Server;
use crate::lock::lock;
use crate::plan::{Error, Intercepted, Scheme};
use crate::tls::Tls;

pub(super) struct AnyHost {
    /// An error matters only once an `https://` host is asked for.
    pub(super) tls: Result<Tls, Error>,
    /// By origin.
    pub(super) servers: Mutex<HashMap<String, Arc<Server>>>,
}

impl AnyHost {
    pub(super) fn server_for<B>(&self, request: &Request<B>) -> Result<Arc<Server>, NoResponse> {
        let refusal = |cause: String| NoResponse { cause, reset: None };
        let Some(Intercepted(origin)) = request.extensions().get() else {
            return Err(refusal("nothing is behind $CHAOS_TEST_URL in a recording".to_owned()));
        };
        let tls = (origin.scheme == Scheme::Https).then(|| self.tls.clone()).transpose();
        let tls = tls.map_err(|error| refusal(error.to_string()))?;
        let new = || Arc::new(Server::new(origin.clone(), tls));
        Ok(Arc::clone(lock(&self.servers).entry(origin.to_string()).or_insert_with(new)))
    }
}
