//! A request's identity, worked out as the proxy does it.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use crate::log::{BodyDigest, Identity};
use crate::plan::{Dialect, RequestView, SameCall};

pub(super) fn headers(content_type: &str) -> HeaderMap {
    HeaderMap::from_iter([(CONTENT_TYPE, content_type.parse().expect("a header's value"))])
}

pub(super) fn identity(same_call: &SameCall, headers: &HeaderMap, body: &BodyDigest) -> Identity {
    let json: Option<Value> = body.whole().and_then(|body| serde_json::from_slice(body).ok());
    let request = RequestView {
        method: "POST",
        path: "/",
        query: "",
        headers,
        body: body.kept(),
        json: json.as_ref(),
    };
    Identity::of_request(same_call, "", Dialect::default(), &request, body)
}
