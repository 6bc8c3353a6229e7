//! One dependency's mocks, made for one run, and the way to call them without a server.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, DATE};
use http::{Method, Request, Response, Uri, Version};
use serde_json::json;
use url::{Position, Url};
use wiremock::Mock;

use super::MockSource;
use super::presets::llm::{OtherPaths, OwnPaths, RunningModel};
use crate::plan::Error;
use crate::protocol::http::{MOCK_MARK_HEADER, MockMark};
use crate::protocol::responder::Responder;
use crate::protocol::response;

pub(super) enum Handler {
    Wiremock(Box<Mock>),
    Responder(Arc<dyn Responder>),
}

pub(crate) struct Handlers {
    pub(super) declared: Vec<Handler>,
    pub(crate) models: Vec<Arc<RunningModel>>,
    /// The answer to a request that nothing else matches.
    pub(super) catch_all: Response<Bytes>,
}

impl Handlers {
    /// With no mocks declared, the catch-all answers `200 {}`; otherwise 404.
    pub(crate) fn new(sources: Option<Vec<MockSource>>) -> Result<Self, Error> {
        let marked = |mark: MockMark| [(MOCK_MARK_HEADER, mark.value())];
        let catch_all = match sources {
            Some(_) => response::new(404, marked(MockMark::Unmatched), ""),
            None => response::json(200, marked(MockMark::DefaultAnswer), &json!({})),
        };
        let mut handlers = Self { declared: Vec::new(), models: Vec::new(), catch_all };
        handlers.add(sources.unwrap_or_default())?;
        Ok(handlers)
    }

    fn add(&mut self, sources: Vec<MockSource>) -> Result<(), Error> {
        for source in sources {
            source.validate()?;
            let declared = &mut self.declared;
            match source {
                MockSource::Wiremock(mock) => declared.push(Handler::Wiremock(mock)),
                MockSource::Route(route) => declared.push(Handler::Responder(route.responder())),
                MockSource::Model(model) => {
                    let model = model.start();
                    declared.push(Handler::Responder(Arc::new(OwnPaths(Arc::clone(&model)))));
                    self.models.push(model);
                }
                MockSource::Mcp(server) => declared.push(Handler::Responder(server.responder())),
                MockSource::Factory(make) => self.add(make())?,
            }
        }
        Ok(())
    }

    /// These come after every other mock, so that a test's own list of models or gateway stands.
    pub(super) fn fallbacks(&self) -> impl Iterator<Item = Arc<dyn Responder>> {
        self.models.iter().map(|model| Arc::new(OtherPaths(Arc::clone(model))) as _)
    }

    /// A responder that answers every request, as a wiremock server with these handlers would.
    /// None if one of them is a wiremock `Mock`, which only such a server can call.
    pub(crate) fn in_process(&self) -> Option<Arc<dyn Responder>> {
        let responders = self.declared.iter().map(|handler| match handler {
            Handler::Responder(responder) => Some(Arc::clone(responder)),
            Handler::Wiremock(_) => None,
        });
        let responders = responders.chain(self.fallbacks().map(Some)).collect::<Option<_>>()?;
        Some(Arc::new(InProcess { responders, catch_all: self.catch_all.clone() }))
    }
}

/// The path and query that a responder sees: those of a parsed URL, which has no `.` or `..`.
pub(super) fn request_target(url: &Url) -> Option<Uri> {
    url[Position::BeforePath..Position::AfterQuery].parse().ok()
}

struct InProcess {
    responders: Vec<Arc<dyn Responder>>,
    catch_all: Response<Bytes>,
}

impl InProcess {
    fn first_match(&self, mut request: Request<Bytes>) -> Option<Response<Bytes>> {
        let url = Url::parse(&format!("http://localhost{}", request.uri().path_and_query()?));
        *request.uri_mut() = request_target(&url.ok()?)?;
        self.responders.iter().find_map(|responder| responder.respond(&request))
    }
}

impl Responder for InProcess {
    /// Adds the headers that an HTTP server would.
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let response = self.first_match(request.clone()).unwrap_or_else(|| self.catch_all.clone());
        let (mut head, body) = response.into_parts();
        let is_head = request.method() == Method::HEAD;
        let omits_zero_length = is_head
            || request.version() == Version::HTTP_2
            || matches!(head.status.as_u16(), 204 | 304);
        if !(body.is_empty() && omits_zero_length) {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let now = httpdate::fmt_http_date(SystemTime::now());
        head.headers.entry(DATE).or_insert(now.try_into().expect("a date is a header value"));
        Some(Response::from_parts(head, if is_head { Bytes::new() } else { body }))
    }
}
