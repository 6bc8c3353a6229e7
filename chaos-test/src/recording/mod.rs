//! Recordings: how traffic is captured, stored without its secrets, and given back in a replay.

mod answer;
mod capture;
mod file;
#[cfg(all(fuzzing, feature = "cli"))]
pub(crate) mod fuzzing;
mod har;
mod headers;
mod index;
mod json_layout;
mod lines;
mod masking;
mod message;
mod replay;
mod request_fields;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use answer::Answer;
pub(crate) use capture::{CallCopy, Capture, Captures, Side};
pub(crate) use file::{load, require_replaceable, save};
pub(crate) use index::Index;
use message::Message;
pub(crate) use replay::{Fate, Lookup, Replay, Situation};
pub(crate) use secrets::SecretRules;

use crate::plan::{Host, STDIO_METHOD, Upstream};

/// The limit on a recording's file.
const LARGEST: usize = 256 << 20;
/// In a call to a dependency's own proxy, this stands for that proxy, whose port is each run's own.
const OWN_URL: &str = "${CHAOS_TEST_URL}";

/// By name, in lower case. A header that came several times has a line for each value.
type Headers = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Call {
    /// None if the dependency is known by its host alone.
    dependency: Option<String>,
    method: String,
    /// It has no host if the client called the dependency's own proxy.
    url: String,
    request: Message,
    status: u16,
    response: Message,
    trailers: Headers,
    /// It is a subscription, which had not ended when the run did.
    stays_open: bool,
    /// Where it is in its file, such as `line 4`.
    place: String,
}

/// The calls of one run, in the order in which they were sent.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Traffic {
    /// The names of the environment's secrets that the run used.
    variables: Vec<String>,
    calls: Vec<Call>,
    /// What may keep it from replaying. They are not stored.
    pub(crate) warnings: Vec<String>,
}

/// A recording that is ready to be replayed.
pub(crate) struct Recording {
    /// Each secret variable's name, and what stands for its value.
    pub(crate) keys: Vec<(String, String)>,
    pub(crate) dependencies: Vec<RecordedDependency>,
}

pub(crate) struct RecordedDependency {
    pub(crate) name: String,
    pub(crate) host: Option<Host>,
    pub(crate) is_stdio: bool,
    pub(crate) needs_tls: bool,
    pub(crate) calls: Arc<Index>,
}

impl Call {
    /// The server, if the URL names one, and the path with its query.
    fn split_url(&self) -> (Option<&str>, &str) {
        match self.url.find("://").filter(|_| !self.url.starts_with('/')) {
            Some(scheme) => {
                let end =
                    self.url[scheme + 3..].find('/').map_or(self.url.len(), |at| scheme + 3 + at);
                (Some(&self.url[..end]), &self.url[end..])
            }
            None => (None, &self.url),
        }
    }

    fn server(&self) -> Option<Upstream> {
        Upstream::parse(self.split_url().0?).ok()
    }

    fn dependency_name(&self) -> String {
        let host = || self.server().map(|server| server.authority());
        self.dependency.clone().or_else(host).unwrap_or_default()
    }

    /// For one that comes from a file.
    fn validate(&self) -> Result<(), String> {
        let is_http = self.url.starts_with("http://") || self.url.starts_with("https://");
        let problem = match () {
            () if http::Method::try_from(&*self.method).is_err() => "`method` is no HTTP method",
            () if !(200..600).contains(&self.status) => "`status` must be 200 to 599",
            () if self.url.starts_with('/') && self.dependency.is_none() => {
                "a call needs a `dependency`, or a `url` with a host"
            }
            () if !(self.url.starts_with('/') || is_http && self.server().is_some()) => {
                "`url` must be an http:// or https:// URL, or a path"
            }
            () => return Ok(()),
        };
        Err(problem.to_owned())
    }

    /// Whether its URL or a body has the text.
    fn holds(&self, text: &str) -> bool {
        let parts = [self.url.as_bytes(), &self.request.body, &self.response.body];
        parts.iter().any(|part| memchr::memmem::find(part, text.as_bytes()).is_some())
    }

    fn is_over_stdio(&self) -> bool {
        self.method == STDIO_METHOD
    }
}

impl Traffic {
    /// Each dependency's name and its number of calls, in the order of their first calls.
    pub(crate) fn counts(&self) -> Vec<(String, usize)> {
        let groups = by_dependency(self.calls.iter(), |call| call.dependency_name());
        groups.into_iter().map(|(name, calls)| (name, calls.len())).collect()
    }

    fn into_recording(self) -> Recording {
        let served = Arc::new(masking::served_ids(&self.calls));
        let dependency = |(name, calls): (String, Vec<Call>)| {
            let servers = || calls.iter().filter_map(Call::server);
            RecordedDependency {
                name,
                host: servers().next().and_then(|server| Host::parse(&server.authority()).ok()),
                is_stdio: calls.iter().any(Call::is_over_stdio),
                needs_tls: calls.iter().any(|call| call.url.starts_with("https:")),
                calls: Arc::new(Index::new(calls, Arc::clone(&served))),
            }
        };
        let groups = by_dependency(self.calls.into_iter(), Call::dependency_name);
        Recording {
            keys: self.variables.into_iter().map(secrets::with_its_stand_in).collect(),
            dependencies: groups.into_iter().map(dependency).collect(),
        }
    }
}

fn by_dependency<T>(
    calls: impl Iterator<Item = T>,
    name: impl Fn(&T) -> String,
) -> Vec<(String, Vec<T>)> {
    let (mut groups, mut places) = (Vec::new(), BTreeMap::new());
    for call in calls {
        let place = *places.entry(name(&call)).or_insert_with_key(|name| {
            groups.push((name.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(call);
    }
    groups
}
