//! Tells what a request to a scripted model asks for, and answers all but its replies.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::replies::{Answer, RunningModel};
use crate::mock::request::{Undecodable, decoded_body, header};
use crate::plan::Provider;
use crate::protocol::model::vendor::{SideCall, Vendor};
use crate::protocol::model::{self, ErrorResponse};
use crate::protocol::responder::Responder;
use crate::protocol::response;

/// What a model with no `models` lists.
const ANY_MODEL: &str = "scripted";

/// Answers requests for a reply, at the provider's own paths.
pub(crate) struct OwnPaths(pub(crate) Arc<RunningModel>);

/// Answers all else that the provider would, under any prefix.
pub(crate) struct OtherPaths(pub(crate) Arc<RunningModel>);

impl Responder for OwnPaths {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        if request.method() != Method::POST {
            return None;
        }
        let mut providers = self.0.model.vendor.api().providers().iter();
        let provider = *providers.find(|it| model::api(**it).serves(request.uri().path()))?;
        Some(self.0.post(provider, None, request, json_body(request)).unwrap_or_else(Into::into))
    }
}

impl Responder for OtherPaths {
    fn respond(&self, request: &Request<Bytes>) -> Option<Response<Bytes>> {
        let answer = match *request.method() {
            Method::GET => self.0.get(request)?,
            Method::POST => {
                let (vendor_api, path) = (self.0.model.vendor.api(), request.uri().path());
                let (side_call, body) = (vendor_api.side_call(path), json_body(request));
                let provider = match side_call {
                    Some(_) => vendor_api.providers()[0],
                    None => model::recognise(path, request.headers(), body.as_ref().ok())
                        .filter(|provider| vendor_api.providers().contains(provider))?,
                };
                self.0.post(provider, side_call, request, body)
            }
            _ => return None,
        };
        Some(answer.unwrap_or_else(Into::into))
    }
}

fn json_body(request: &Request<Bytes>) -> Result<Value, Undecodable> {
    let not_json = Undecodable { status: 400, problem: "the request's body is not JSON" };
    serde_json::from_slice(&decoded_body(request)?).or(Err(not_json))
}

impl RunningModel {
    fn post(
        &self,
        provider: Provider,
        side_call: Option<SideCall>,
        request: &Request<Bytes>,
        body: Result<Value, Undecodable>,
    ) -> Answer {
        let (api, vendor_api) = (model::api(provider), self.model.vendor.api());
        let body =
            body.map_err(|Undecodable { status, problem }| api.status_error(status, problem))?;
        let (path, bad_request) = (request.uri().path(), |message| api.status_error(400, message));
        let name = match vendor_api.requested_model(path, &body) {
            // OpenAI counts tokens for no model in particular.
            Err(_) if provider == Provider::OpenAi && side_call == Some(SideCall::CountTokens) => {
                String::new()
            }
            name => self.known(path, name.map_err(bad_request)?)?,
        };
        match side_call {
            None => self.reply(provider, &name, request.uri(), &body),
            Some(SideCall::Compact) => self.compact(&body),
            Some(SideCall::CountTokens) => {
                Ok(response::json(200, [], &vendor_api.token_count(model::estimate_tokens(&body))))
            }
            Some(SideCall::Embed) => {
                let embeddings = vendor_api.embeddings(path, &name, &body).map_err(bad_request)?;
                Ok(response::new(200, [("content-type", "application/json")], embeddings))
            }
        }
    }

    fn get(&self, request: &Request<Bytes>) -> Option<Answer> {
        let (vendor, path) = (self.model.vendor, request.uri().path().trim_end_matches('/'));
        let vendor_api = vendor.api();
        if header(request, "upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket")) {
            // Codex falls back to HTTP at once on this status, and retries any other.
            let message = "a scripted model does not speak WebSocket; use HTTP";
            return Some(Err(model::api(vendor_api.providers()[0]).status_error(426, message)));
        }
        if Vendor::of_client(request.uri(), request.headers()).is_some_and(|it| it != vendor) {
            return None;
        }
        let entry = |name: &str| vendor_api.model_entry(name, self.model.context_window);
        let found = if path.ends_with("/models") {
            Ok(vendor_api.model_list(match &self.model.models {
                Some(names) => names.iter().map(|name| entry(name)).collect(),
                None => vec![entry(ANY_MODEL)],
            }))
        } else {
            let name = percent_decode_str(path.split_once("/models/")?.1).decode_utf8_lossy();
            self.known(path, name.into_owned()).map(|name| entry(&name))
        };
        Some(found.map(|body| response::json(200, [], &body)))
    }

    fn known(&self, path: &str, name: String) -> Result<String, ErrorResponse> {
        match self.model.models.as_ref().is_none_or(|names| names.contains(&name)) {
            true => Ok(name),
            false => Err(self.model.vendor.api().unknown_model(path, &name)),
        }
    }
}
