//! Which faults are tried, and at which calls.

use crate::inject::{Fit, fit};
use crate::log::AttemptRecord;
use crate::plan::error::require;
use crate::plan::label::{fault_label, listed};
use crate::plan::{
    Clock, Dialect, Error, Explore, Fault, FaultKind, FaultPattern, Plan, Provider, StreamAt,
    millis, secs,
};

/// A fault to try, which is one row of the grid.
pub(super) struct Candidate {
    pub(super) fault: Fault,
    /// It hits every later attempt of the call too.
    pub(super) outage: bool,
    tried_at: CallFilter,
}

type CallFilter = fn(&AttemptRecord) -> bool;

fn once(fault: Fault, tried_at: CallFilter) -> Candidate {
    Candidate { fault, outage: false, tried_at }
}

fn outage(fault: Fault, tried_at: CallFilter) -> Candidate {
    Candidate { fault, outage: true, tried_at }
}

pub(super) fn catalogue(explore: &Explore, plan: &Plan) -> Result<Vec<Candidate>, Error> {
    let mut all = if explore.faults.is_some() { Vec::new() } else { standard(plan) };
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
        match all.iter_mut().find(|it| !it.outage && it.fault == *fault) {
            Some(same) => *same = own,
            None => all.push(own),
        }
    }
}

/// A type that the set lacks is no mistake, since the set depends on the clock.
fn require_no_near_miss(unwanted: &FaultPattern, all: &[Candidate]) -> Result<(), Error> {
    let FaultPattern::Exactly(fault) = unwanted else { return Ok(()) };
    let alike: Vec<_> =
        all.iter().filter(|it| !it.outage && it.fault.name() == fault.name()).collect();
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
    ];
    if plan.hang_cap().is_some() {
        candidates.extend([
            once(Fault::http_hang(), is_request),
            once(Fault::stream_hang(1), is_long_stream),
            once(Fault::stream_drip(1), is_long_stream),
            once(Fault::tcp_timeout(secs(0)), is_tcp),
        ]);
    }
    candidates.extend([
        outage(Fault::http_error(503), has_status),
        outage(Fault::http_error_page(504), is_http),
        outage(Fault::http_reset(), is_request),
        outage(Fault::grpc_status(UNAVAILABLE), is_request),
        outage(Fault::tcp_reset(), is_tcp),
        // These two streams open with events that hold no content.
        once(Fault::stream_malformed_event(2), |call| speaks(call, Provider::Anthropic)),
        once(Fault::stream_malformed_event(4), |call| speaks(call, Provider::OpenAiResponses)),
    ]);
    candidates
}

impl Candidate {
    pub(super) fn label(&self) -> String {
        fault_label(&self.fault) + if self.outage { ", every attempt" } else { "" }
    }

    pub(super) fn suits(&self, call: &AttemptRecord) -> bool {
        let fault = &self.fault;
        let possible = match (&fault.kind, call.request.dialect) {
            (_, Dialect::Future) => fault.applies_to_futures(),
            (FaultKind::Connection { .. }, _) => self.counts(call),
            (FaultKind::Stream(_), _) => call.streamed,
            // In any other reply the client could not tell.
            (FaultKind::MalformedJson, _)
                if !(call.reply.is_json && has_body(call) || call.streamed) =>
            {
                false
            }
            _ => fit(fault, &call.request) == Fit::Applies,
        };
        possible && (self.tried_at)(call)
    }

    /// Whether a rule with this fault counts the attempt among its matches.
    pub(super) fn counts(&self, call: &AttemptRecord) -> bool {
        match self.fault.acts_on_connections() {
            true => is_tcp(call) || call.arrival.connected.is_some(),
            false => fit(&self.fault, &call.request) != Fit::NoMatch,
        }
    }
}

/// An MCP notification, or the session's own GET or DELETE. No client owes these a retry.
pub(super) fn is_housekeeping(call: &AttemptRecord) -> bool {
    let content = &call.request.content;
    !content.has_rpc_id && (content.rpc_method.is_some() || content.mcp_session.is_some())
}

fn is_tcp(call: &AttemptRecord) -> bool {
    call.request.dialect == Dialect::Tcp
}

fn is_request(call: &AttemptRecord) -> bool {
    !is_tcp(call)
}

fn has_status(call: &AttemptRecord) -> bool {
    is_http(call) || call.request.dialect == Dialect::Future
}

fn is_http(call: &AttemptRecord) -> bool {
    matches!(call.request.dialect, Dialect::Http | Dialect::Model(_) | Dialect::Mcp)
}

fn is_model(call: &AttemptRecord) -> bool {
    matches!(call.request.dialect, Dialect::Model(_))
}

/// An MCP reply is often a stream of one event.
fn is_long_stream(call: &AttemptRecord) -> bool {
    is_http(call) && call.request.dialect != Dialect::Mcp
}

fn has_plain_body(call: &AttemptRecord) -> bool {
    is_http(call) && !call.streamed && has_body(call)
}

fn has_body(call: &AttemptRecord) -> bool {
    !call.request.has_method(&["HEAD"]) && !matches!(call.status, Some(204 | 304))
}

fn speaks(call: &AttemptRecord, provider: Provider) -> bool {
    call.request.dialect == Dialect::Model(provider)
}
