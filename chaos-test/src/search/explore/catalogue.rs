//! Which faults are tried, and at which calls.

use super::call_kinds::*;
use super::candidate::{Candidate, once, outage};
use super::thorough;
use crate::plan::error::require;
use crate::plan::label::listed;
use crate::plan::{
    Clock, Error, Explore, Fault, FaultPattern, FaultSet, Plan, Provider, StreamAt, millis, secs,
};

/// `is_all_mocked` says that no dependency is a real service.
pub(super) fn catalogue(
    explore: &Explore,
    plan: &Plan,
    is_all_mocked: bool,
) -> Result<Vec<Candidate>, Error> {
    let mut all = if explore.faults.is_some() { Vec::new() } else { standard(plan) };
    if explore.faults.is_none() && explore.set == FaultSet::Thorough {
        all.extend(thorough::faults(plan, is_all_mocked));
        thorough::spare_shells(&mut all);
    }
    add(&mut all, explore.faults.iter().flatten());
    explore.without.iter().try_for_each(|unwanted| require_no_near_miss(unwanted, &all))?;
    all.retain(|it| !explore.without.iter().any(|unwanted| unwanted.matches(&it.fault)));
    add(&mut all, &explore.with);
    require(!all.is_empty(), "without", "it leaves no fault to try")?;
    Ok(all)
}

fn add<'a>(all: &mut Vec<Candidate>, faults: impl IntoIterator<Item = &'a Fault>) {
    for fault in faults {
        let own = once(fault.clone(), |_| true);
        match all.iter_mut().find(|it| it.is_plain() && it.fault == *fault) {
            Some(same) => *same = own,
            None => all.push(own),
        }
    }
}

/// A type that the set lacks is no mistake, since the set depends on the clock.
fn require_no_near_miss(unwanted: &FaultPattern, all: &[Candidate]) -> Result<(), Error> {
    let FaultPattern::Exactly(fault) = unwanted else { return Ok(()) };
    let alike: Vec<_> =
        all.iter().filter(|it| it.is_plain() && it.fault.name() == fault.name()).collect();
    let held = listed(alike.iter().map(|it| it.label()));
    let problem = format!("the set does not hold {unwanted}, but it holds {held}");
    require(alike.is_empty() || alike.iter().any(|it| it.fault == *fault), "without", &problem)
}

/// No fault here changes what a reply says, so the workload's answer has no cause to change.
fn standard(plan: &Plan) -> Vec<Candidate> {
    // A hint must outlast a client's own first wait, or ignoring it would go unseen.
    let (hint, latency) = match plan.clock {
        Clock::Virtual => (secs(30), secs(2)),
        Clock::Real => (secs(3), millis(200)),
    };
    const INVALID_ARGUMENT: i32 = 3;
    const UNAVAILABLE: i32 = 14;
    const INTERNAL_ERROR: i64 = -32603;
    let mut candidates = vec![
        once(Fault::http_error(503), has_status),
        once(Fault::http_error(400), has_status),
        once(Fault::http_rate_limit(hint), has_status),
        once(Fault::http_error_page(504), is_http),
        once(Fault::http_auth_expired(), |call| is_http(call) && !is_model(call)),
        once(Fault::http_latency(latency), is_request),
        once(Fault::http_reset(), is_request),
        once(Fault::http_stale_connection(), is_request),
        once(Fault::http_lost_response(), is_request),
        once(Fault::http_truncated_body(1), has_plain_body),
        once(Fault::http_malformed_json(), has_plain_body),
        once(Fault::stream_cut(1), is_long_stream),
        once(Fault::stream_end_early(StreamAt::BeforeEnd), is_http),
        once(Fault::stream_end_early(StreamAt::ToolArguments), is_model),
        once(Fault::stream_error(1), is_model),
        once(Fault::stream_malformed_event(1), is_model),
        once(Fault::stream_split(), is_http),
        once(Fault::llm_overloaded(), is_model),
        once(Fault::llm_quota_exhausted(), is_model),
        once(Fault::llm_auth_error(), is_model),
        once(Fault::llm_context_overflow(), is_model),
        once(Fault::mcp_rpc_error(INTERNAL_ERROR), is_http),
        once(Fault::mcp_session_expired(), is_http),
        once(Fault::grpc_status(UNAVAILABLE), is_request),
        once(Fault::grpc_status(INVALID_ARGUMENT), is_request),
        once(Fault::http2_refused_stream(), is_request),
        once(Fault::http2_goaway(), is_request),
        once(Fault::tcp_reset(), is_tcp),
        once(Fault::tcp_limit_data(1), is_tcp),
        once(Fault::tcp_slicer(8), is_tcp),
        once(Fault::stdio_exit(), is_request),
        once(Fault::stdio_exit().after_call(true), is_request),
        once(Fault::stdio_late_reply(latency), is_request),
        once(Fault::stdio_split(), is_request),
    ];
    if plan.hang_cap().is_some() {
        candidates.extend([
            once(Fault::http_hang(), is_request),
            once(Fault::stream_hang(1), is_long_stream),
            once(Fault::stream_drip(1), is_long_stream),
            once(Fault::tcp_timeout(secs(0)), is_tcp),
            once(Fault::stdio_hang(), is_request),
        ]);
    }
    candidates.extend([
        outage(Fault::http_error(503), has_status),
        outage(Fault::http_error_page(504), is_http),
        outage(Fault::http_reset(), is_request),
        outage(Fault::grpc_status(UNAVAILABLE), is_request),
        outage(Fault::tcp_reset(), is_tcp),
        outage(Fault::stdio_exit(), is_request),
        // These two streams open with events that hold no content.
        once(Fault::stream_malformed_event(2), |call| speaks(call, Provider::Anthropic)),
        once(Fault::stream_malformed_event(4), |call| speaks(call, Provider::OpenAiResponses)),
    ]);
    candidates
}
