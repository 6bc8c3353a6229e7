//! What the fuzz target asks of a recording that loads.

use std::sync::Arc;

use super::{Fate, Index, Lookup, Replay, SecretRules, Situation, headers};
use crate::log::AttemptId;

/// Each request is sent as it was recorded, and then with a body that differs.
pub(crate) fn ask_each(index: &Arc<Index>) {
    let replay = Replay::new(Arc::clone(index), SecretRules::default());
    let fate = |_| Fate::Delivered;
    let situation = Situation {
        attempt: AttemptId(0),
        follows_a_fault: true,
        has_closed: false,
        misses: 0,
        fate: &fate,
    };
    for call in &index.calls {
        let request = http::Request::builder().method(&*call.method).uri(call.split_url().1);
        let Ok(mut request) = request.body(call.request.body.clone().into()) else { continue };
        *request.headers_mut() =
            headers::to_map(call.request.headers.iter().map(|(name, it)| (name, it.clone())));
        let is_as_recorded = *request.uri() == *call.split_url().1
            && !call.url.contains('#')
            && headers::all(request.headers()) == call.request.headers
            && !call.request.headers.contains_key("content-encoding")
            && !call.request.headers.contains_key("host");
        let (_, lookup) = replay.answer(&request, &situation);
        let is_found = matches!(lookup, Lookup::Found { .. });
        assert!(is_found || !is_as_recorded, "{} misses its own request", call.place);
        *request.body_mut() = call.response.body.clone().into();
        replay.answer(&request, &situation);
    }
}
