//! What the thorough set adds to the standard one. A careful client can come through all of it.

use std::time::Duration;

use super::call_kinds::*;
use super::candidate::{Candidate, Reach, during, once, outage};
use crate::log::{AttemptRecord, Log, Token};
use crate::plan::{
    Check, Clock, Dialect, Direction, Expect, Fault, FaultKind, LONGEST_DURATION, Plan, Provider,
    RetryHint, StreamAt, millis, secs,
};

/// An upload of this size is still on its way when its start has arrived.
const LARGE_UPLOAD: u64 = 1024 * 1024;
/// More than a pipe and any client's own buffer hold between them.
const FLOOD: u64 = 1024 * 1024;
const EXTRA_TURNS: u64 = 200;
const LONGEST_WAIT: Duration = secs(3600);
const TWO_WEEKS: Duration = secs(14 * 24 * 3600);
/// With no limit on hangs, a response is held for this long. No usual timeout is close to it.
const SHORT_HOLD: Duration = millis(5500);

pub(super) fn faults(plan: &Plan, is_all_mocked: bool) -> Vec<Candidate> {
    let odd_hint = |hint| {
        let fault = Fault::http_rate_limit(millis(1500)).hint(hint);
        once(fault, is_http).no_harder_than(Fault::http_error(429))
    };
    let resumed_with =
        |range| once(Fault::cascade([Fault::http_truncated_body(2), range]), is_download);
    let refused_for =
        |time| during(time, Fault::tcp_down(), is_http).no_harder_than(Fault::http_disconnect());
    let mut all = vec![
        once(Fault::http_empty_body(), |call| has_plain_body(call) && call.reply.is_json),
        once(Fault::http_error_as_200(), is_model),
        odd_hint(RetryHint::Negative),
        odd_hint(RetryHint::Fraction),
        odd_hint(RetryHint::PastDate),
        once(Fault::http_wrong_range(), is_http),
        once(Fault::http_wrong_range().overlap(1), is_http),
        resumed_with(Fault::http_wrong_range()),
        resumed_with(Fault::http_wrong_range().overlap(1)),
        once(Fault::http_error(503).after_upload(LARGE_UPLOAD / 16), is_large_upload),
        once(Fault::http_error(403).after_upload(0), |call| call.request.content.awaits_continue),
        once(Fault::http_auth_expired(), has_credentials).reaching(Reach::Dependency),
        once(Fault::websocket_close(1011), is_websocket),
        once(Fault::websocket_close(1006).after_messages(1), |call| call.reply.messages > 1),
        once(Fault::stream_end_early(StreamAt::BeforeEnd).mid_event(true), is_http),
        once(Fault::stream_repeat_event(StreamAt::BeforeEnd), ends_in_a_mere_mark),
        once(Fault::stream_interleave(), may_interleave),
        once(Fault::llm_no_choices(), is_model),
        once(Fault::llm_empty_reply(), is_model),
        once(Fault::llm_length_cutoff(), |call| is_model(call) && !call.reply.is_cut_off),
        once(Fault::llm_malformed_tool_call(), |call| call.reply.tool_calls > 0),
        once(Fault::llm_unknown_tool(), |call| call.reply.tool_calls > 0),
        once(Fault::mcp_tool_error(), is_http),
        once(Fault::stdio_noise(), is_request),
        once(Fault::stdio_stderr_flood(FLOOD), is_request).no_harder_than(Fault::stdio_split()),
        // One for a client that retries soon, and one for a client that waits a second.
        refused_for(millis(250)),
        refused_for(millis(1250)),
        outage(Fault::llm_overloaded(), is_model).no_harder_than(Fault::http_error(503)),
        // A shortened prompt is another call.
        outage(Fault::llm_context_overflow(), is_model).reaching(Reach::Route),
    ];
    if is_all_mocked {
        all.push(once(Fault::llm_tool_loop(), is_model));
    }
    if plan.clock == Clock::Virtual {
        all.push(once(Fault::http_rate_limit(TWO_WEEKS), has_status));
    }
    let Some(hang_cap) = plan.hang_cap() else {
        all.push(once(Fault::http_held_response().delay(SHORT_HOLD), may_write));
        all.push(once(Fault::stdio_late_reply(SHORT_HOLD), may_write));
        return all;
    };
    all.extend([
        // The write lands, and its answer comes later than any client may wait.
        once(Fault::stdio_late_reply((hang_cap * 2).min(LONGEST_DURATION)), may_write),
        once(Fault::http_held_response(), |call| is_request(call) && !is_websocket(call)),
        once(Fault::http_stalled_body(1), |call| has_plain_body(call) && !is_websocket(call)),
        once(Fault::tcp_bandwidth(0).stream(Direction::Upstream), is_large_upload),
    ]);
    if cfg!(target_os = "linux") {
        all.push(once(Fault::tcp_connect_hang(), |_| true));
    }
    all
}

/// Only a parser notices these faults. An agent rightly gives the model a command's output unread.
pub(super) fn spare_shells(all: &mut [Candidate]) {
    for it in all {
        it.spares_shells = matches!(it.fault.kind, FaultKind::MalformedJson | FaultKind::EmptyBody);
    }
}

/// Adds each of the set's checks that the test does not have in its own form.
pub(super) fn add_checks(expect: &mut Expect, baseline: &Log) {
    let usual_turns = baseline.attempts.iter().filter(|call| is_model(call)).count() as u64;
    let all = [
        Check::SameWrites(),
        Check::NoCrash(),
        Check::WholeReplies(),
        Check::HandlesToolErrors(),
        Check::FreshSessions(),
        Check::MaxTurns(usual_turns + EXTRA_TURNS),
        Check::MaxWait(LONGEST_WAIT),
    ];
    expect.implied_from = Some(expect.checks.len());
    for check in all {
        if !expect.has(|own| own.key() == check.key()) {
            expect.checks.push(check);
        }
    }
}

fn is_download(call: &AttemptRecord) -> bool {
    call.request.has_method(&["GET"])
        && call.status == Some(200)
        && has_plain_body(call)
        && !call.reply.is_json
}

fn is_large_upload(call: &AttemptRecord) -> bool {
    is_http(call) && call.request.body_length() >= LARGE_UPLOAD
}

fn has_credentials(call: &AttemptRecord) -> bool {
    is_http(call) && !is_model(call) && call.request.credentials != Token::default()
}

fn is_websocket(call: &AttemptRecord) -> bool {
    call.status == Some(101)
}

/// Gemini's last event holds content, and a plain stream's may. No client can tell that from more.
fn ends_in_a_mere_mark(call: &AttemptRecord) -> bool {
    is_model(call) && !speaks(call, Provider::Gemini) || call.request.dialect == Dialect::Mcp
}

fn may_interleave(call: &AttemptRecord) -> bool {
    call.reply.tool_calls > 1
        && (speaks(call, Provider::OpenAi) || speaks(call, Provider::OpenAiResponses))
}

fn may_write(call: &AttemptRecord) -> bool {
    let request = &call.request;
    match request.dialect {
        Dialect::Http | Dialect::Grpc => !request.has_method(&["GET", "HEAD", "OPTIONS"]),
        _ => !request.content.tools.is_empty(),
    }
}
