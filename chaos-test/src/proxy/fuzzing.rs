//! How `crate::fuzzing` reaches this module's private parts.

use bytes::Bytes;
use http::Request;

pub(crate) use super::http::fuzzing::{
    http2_frames, names_the_upstream, rewrite_links, scan_request_lines,
};
use super::reading::RequestReading;
use crate::log::RequestFacts;
use crate::plan::Plan;

/// What the log gets of a request to the plan's first dependency.
pub(crate) fn facts(request: &Request<Bytes>, chunk_size: usize, plan: &Plan) -> RequestFacts {
    let (head, body) = request.clone().into_parts();
    let mut reading = RequestReading::new(0, head, false);
    for chunk in body.chunks(chunk_size) {
        reading.push(&body.slice_ref(chunk));
    }
    reading.end();
    reading.facts(plan).0
}
