//! Holds the calls of a run that is being recorded. They still have their secrets, and stay in memory.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use http::{HeaderMap, HeaderValue};

use super::message::replace_bytes;
use super::{Call, LARGEST, Message, OWN_URL, SecretRules, Traffic, headers};
use crate::lock::lock;
use crate::plan::{STDIO_METHOD, STDIO_PATH};

/// The calls to all the dependencies. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Captures(Arc<Mutex<Copies>>);

#[derive(Default)]
struct Copies {
    calls: Vec<Unfinished>,
    bytes: usize,
}

#[derive(Default)]
struct Unfinished {
    call: Call,
    /// The `Host` by which the client knew the dependency's own proxy.
    proxy: Option<HeaderValue>,
    has_ended: bool,
    is_broken: bool,
}

/// Takes one dependency's calls.
#[derive(Clone)]
pub(crate) struct Capture {
    all: Captures,
    dependency: Option<String>,
}

/// One call that is under way.
#[derive(Clone)]
pub(crate) struct CallCopy {
    all: Captures,
    index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Request,
    Response,
}

impl Captures {
    /// With no name, each call goes by its host.
    pub(crate) fn of(&self, dependency: Option<String>) -> Capture {
        Capture { all: self.clone(), dependency }
    }

    fn lock(&self) -> MutexGuard<'_, Copies> {
        lock(&self.0)
    }

    /// The calls that were answered, without their secrets. The error says why there can be none.
    pub(crate) fn finish(&self, rules: &SecretRules) -> Result<Traffic, String> {
        let mut copies = self.lock();
        if copies.bytes > LARGEST {
            return Err(format!("its traffic is larger than the limit of {} MiB", LARGEST >> 20));
        }
        let all = copies.calls.iter_mut().map(std::mem::take);
        let (answered, failed): (Vec<_>, Vec<_>) =
            all.partition(|it| it.call.status != 0 && !it.is_broken);
        let route = |it: &Call| (it.method.clone(), it.url.clone());
        let routes: HashSet<_> = answered.iter().map(|it| route(&it.call)).collect();
        let lost = failed.iter().map(|it| &it.call).filter(|it| !routes.contains(&route(it)));
        let lost: BTreeSet<_> = lost.map(Call::dependency_name).collect();
        let mut traffic =
            rules.clean(answered.into_iter().map(Unfinished::finish).collect::<Result<_, _>>()?);
        traffic.warnings.extend(lost.iter().map(|name| {
            let name = if name.is_empty() { "the dependency" } else { name };
            format!(
                "a call to {name} got no whole answer and is not recorded, so a replay that makes it \
                 will miss; record again when it answers, or give it a mock"
            )
        }));
        Ok(traffic)
    }
}

impl Unfinished {
    fn finish(self) -> Result<Call, String> {
        let Self { mut call, proxy, has_ended, .. } = self;
        // Any other stream that has not ended was left by a client that had its last event.
        call.stays_open = !has_ended
            && call.method == "GET"
            && headers::is_an_event_stream(&call.response.headers);
        call.request.body = call.request.decoded_body().unwrap_or_default();
        let name = call.dependency_name();
        call.response.body = call.response.decoded_body().ok_or_else(|| {
            format!("a reply of `{name}` has a content coding that could hide a secret")
        })?;
        if let Some(url) =
            proxy.as_ref().and_then(|it| Some(format!("http://{}", it.to_str().ok()?)))
        {
            for Message { headers, body } in [&mut call.request, &mut call.response] {
                headers.values_mut().for_each(|value| *value = value.replace(&url, OWN_URL));
                *body = replace_bytes(body, &url, OWN_URL);
            }
        }
        Ok(call)
    }
}

impl Capture {
    pub(crate) fn begin(
        &self,
        method: &str,
        url: String,
        request: &HeaderMap,
        proxy: Option<HeaderValue>,
    ) -> CallCopy {
        let request = Message { headers: headers::all(request), body: Vec::new() };
        let (dependency, method) = (self.dependency.clone(), method.to_owned());
        let call = Call { dependency, method, url, request, ..Call::default() };
        let calls = &mut self.all.lock().calls;
        calls.push(Unfinished { call, proxy, ..Unfinished::default() });
        CallCopy { all: self.all.clone(), index: calls.len() - 1 }
    }

    /// A call over stdio.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub(crate) fn add_line(&self, request: &[u8], response: &[u8]) {
        let copy = self.begin(STDIO_METHOD, STDIO_PATH.to_owned(), &HeaderMap::new(), None);
        copy.append(Side::Request, request.trim_ascii_end());
        copy.respond(200, &HeaderMap::new());
        copy.append(Side::Response, response.trim_ascii_end());
    }
}

impl CallCopy {
    fn change(&self, change: impl FnOnce(&mut Unfinished)) {
        change(&mut self.all.lock().calls[self.index]);
    }

    pub(crate) fn respond(&self, status: u16, response: &HeaderMap) {
        self.change(|it| {
            (it.call.status, it.call.response.headers) = (status, headers::all(response))
        });
    }

    pub(crate) fn append(&self, side: Side, bytes: &[u8]) {
        let copies = &mut *self.all.lock();
        copies.bytes += bytes.len();
        let call = &mut copies.calls[self.index].call;
        let message = if side == Side::Request { &mut call.request } else { &mut call.response };
        if copies.bytes <= LARGEST {
            message.body.extend_from_slice(bytes);
        }
    }

    pub(crate) fn trailers(&self, side: Side, trailers: &HeaderMap) {
        if side == Side::Response {
            self.change(|it| it.call.trailers = headers::all(trailers));
        }
    }

    pub(crate) fn end(&self, side: Side) {
        self.change(|it| it.has_ended |= side == Side::Response);
    }

    /// It broke off, so the client has no answer that is worth giving again.
    pub(crate) fn discard(&self) {
        self.change(|it| it.is_broken = true);
    }
}
