//! The rule by which two requests count as one call.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use super::error::{Error, header_name, json_pointer, require};
use super::pattern::glob;
use super::varying::Varying;

/// What makes two requests the same call, so that one can be a retry of the other.
///
/// By default they agree in dependency, method, path, query and body. Headers do not count, but for
/// those that choose the operation, such as `X-Amz-Target`. Nor do compression, the order of keys,
/// JSON spacing, a JSON-RPC `id`, progress token and trace context, a multipart boundary, or a
/// model request's `stream` and `stream_options`.
/// Where a test takes baselines, whatever differs between them is left out too.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let signed = SameCall::new().ignore("/nonce").ignore_query("ts").header("x-job");
/// let by_path = SameCall::by(|request| request.path().to_owned());
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct SameCall {
    pub(crate) ignored_pointers: Vec<String>,
    pub(crate) ignored_query: Vec<String>,
    pub(crate) headers: Vec<String>,
    pub(crate) paths: Vec<String>,
    pub(crate) idempotency_keys: Vec<String>,
    pub(crate) credentials: Vec<String>,
    pub(crate) key: Option<KeyFunction>,
    /// What was learnt from baselines.
    pub(crate) varying: Arc<Varying>,
}

type KeyFunction = Arc<dyn Fn(&RequestView<'_>) -> Vec<u8> + Send + Sync>;

impl SameCall {
    /// The default rule.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the rule: requests to one dependency are the same call when their keys are equal.
    pub fn by<K: Hash>(key: impl Fn(&RequestView<'_>) -> K + Send + Sync + 'static) -> Self {
        let key = move |request: &RequestView<'_>| {
            let mut bytes = KeyBytes(Vec::new());
            key(request).hash(&mut bytes);
            bytes.0
        };
        Self { key: Some(Arc::new(key)), ..Self::default() }
    }

    /// Leaves out the value at this JSON pointer, in which a `*` segment is any key or index.
    /// `/name` also leaves out the field `name` of a URL-encoded form, but not of a multipart one.
    pub fn ignore(mut self, pointer: impl Into<String>) -> Self {
        self.ignored_pointers.push(pointer.into());
        self
    }

    /// Leaves out this query parameter.
    pub fn ignore_query(mut self, name: impl Into<String>) -> Self {
        self.ignored_query.push(name.into());
        self
    }

    /// Takes in this header, to tell apart calls that are otherwise identical.
    pub fn header(mut self, name: impl Into<String>) -> Self {
        self.headers.push(name.into().to_ascii_lowercase());
        self
    }

    /// Makes one path of all that match this pattern, such as `/orders/*`. As in a
    /// [`Target`](crate::Target), `*` matches any run of characters.
    pub fn path(mut self, pattern: impl Into<String>) -> Self {
        self.paths.push(pattern.into());
        self
    }

    /// Names where the idempotency key is, if no well-known name says so: a header, or a JSON
    /// pointer such as `/order/reference`.
    pub fn idempotency_key(mut self, place: impl Into<String>) -> Self {
        self.idempotency_keys.push(place.into());
        self
    }

    /// Names a further header or query parameter that holds credentials, so that renewing it makes
    /// a fair retry.
    pub fn credentials(mut self, name: impl Into<String>) -> Self {
        self.credentials.push(name.into());
        self
    }

    /// The first of `paths` that a percent-decoded path matches.
    pub(crate) fn pattern_for(&self, path: &str) -> Option<&str> {
        self.paths.iter().map(String::as_str).find(|pattern| glob(pattern, path))
    }

    /// Whether a pattern, or something learnt, can make one call of requests that differ.
    pub(crate) fn generalises(&self) -> bool {
        let has_wildcard = |pointer: &String| pointer.split('/').any(|segment| segment == "*");
        self.varying.in_requests()
            || !self.paths.is_empty()
            || self.ignored_pointers.iter().any(has_wildcard)
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let adjusted = !(self.ignored_pointers.is_empty()
            && self.ignored_query.is_empty()
            && self.paths.is_empty()
            && self.headers.is_empty());
        require(
            !(adjusted && self.key.is_some()),
            "same_call",
            "`SameCall::by` replaces the rule, so it takes no `ignore`, `ignore_query`, `path` or `header`",
        )?;
        let is_pattern = |path: &String| path.starts_with('/') && !path.contains('?');
        let problem = "each must start with `/` and hold no query, as in `/orders/*`";
        require(self.paths.iter().all(is_pattern), "paths", problem)?;
        self.ignored_pointers.iter().try_for_each(|pointer| json_pointer("ignore", pointer))?;
        let mut key_headers = self.idempotency_keys.iter().filter(|place| !place.starts_with('/'));
        key_headers.try_for_each(|name| header_name("idempotency_key", name))?;
        self.credentials.iter().try_for_each(|name| header_name("credentials", name))?;
        self.headers.iter().try_for_each(|name| header_name("headers", name))
    }
}

impl fmt::Debug for SameCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SameCall")
            .field("ignore", &self.ignored_pointers)
            .field("ignore_query", &self.ignored_query)
            .field("headers", &self.headers)
            .field("paths", &self.paths)
            .finish_non_exhaustive()
    }
}

/// Collects what a key would hash, so that the real digest sees all of it.
struct KeyBytes(Vec<u8>);

impl Hasher for KeyBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

/// A request, as [`SameCall::by`] sees it.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let by_job = SameCall::by(|request| request.header("x-job").map(str::to_owned));
/// let session = Experiment::new().same_call(by_job).start()?;
/// for path in ["/eu", "/us"] {
///     reqwest::blocking::Client::new().get(session.url() + path).header("x-job", "7").send()?;
/// }
/// assert_eq!(session.calls().len(), 1);
/// session.finish(()).assert();
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Copy)]
pub struct RequestView<'a> {
    pub(crate) method: &'a str,
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
    pub(crate) headers: &'a http::HeaderMap,
    pub(crate) body: &'a [u8],
    pub(crate) json: Option<&'a Value>,
}

impl<'a> RequestView<'a> {
    /// The method, such as `GET`.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The path as it was sent, without the query.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// The query as it was sent, without the `?`.
    pub fn query(&self) -> &'a str {
        self.query
    }

    /// The first header of this name, if it is text.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, or its first 4 MiB.
    pub fn body(&self) -> &'a [u8] {
        self.body
    }

    /// The body, if it is JSON and no larger than 4 MiB.
    pub fn json(&self) -> Option<&'a Value> {
        self.json
    }
}

impl fmt::Debug for RequestView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RequestView({} {})", self.method, self.path)
    }
}
