//! Which requests a fault can act on.

use super::*;
use crate::inject::{Fit, fit};
use crate::plan::{Dialect, Provider};

fn fit_of(fault: &Fault, request: Request) -> Fit {
    fit(fault, &request.facts())
}

#[test]
fn a_fault_that_needs_a_protocol_cannot_apply_to_a_plain_request() {
    let model = || request("/chat").for_a_model();
    for (fault, suitable) in [
        (Fault::llm_overloaded(), model()),
        (Fault::llm_quota_exhausted(), model()),
        (Fault::llm_auth_error(), model()),
        (Fault::llm_context_overflow(), model()),
        (Fault::llm_length_cutoff(), model()),
        (Fault::llm_refusal(), model()),
        (Fault::llm_malformed_tool_call(), model()),
        (Fault::mcp_tool_error(), request("/mcp").tool("refund")),
        (Fault::mcp_rpc_error(-32603), request("/mcp").rpc("tools/list")),
        (Fault::grpc_status(14), request("/a").dialect(Dialect::Grpc)),
        (Fault::http2_refused_stream(), request("/a").over_http2()),
        (Fault::http2_goaway(), request("/a").over_http2()),
    ] {
        assert_eq!(fit_of(&fault, suitable), Fit::Applies, "{}", fault.name());
        assert!(matches!(fit_of(&fault, request("/a")), Fit::CannotApply(_)), "{}", fault.name());
    }
}

#[test]
fn naming_the_provider_makes_any_request_a_models() {
    let fault = Fault::llm_overloaded().provider(Provider::Anthropic);
    assert_eq!(fit_of(&fault, request("/a")), Fit::Applies);
}

#[test]
fn a_request_fault_never_matches_a_tcp_connection() {
    assert_eq!(fit_of(&unavailable(), request("").dialect(Dialect::Tcp)), Fit::NoMatch);
}

#[test]
fn a_stale_connection_counts_only_requests_on_reused_ones() {
    let mut bench = Bench::with([Fault::http_stale_connection()]);
    let requests = [request("/a"), request("/a").on_a_reused_connection()];
    assert_eq!(bench.faults(requests), ["-", "http_stale_connection"]);
}

#[test]
fn a_tool_error_passes_over_the_rest_of_an_mcp_conversation() {
    let fault = Fault::mcp_tool_error();
    assert_eq!(fit_of(&fault, request("/mcp").rpc("initialize")), Fit::NoMatch);
    assert_eq!(fit_of(&fault, request("/mcp").session("s")), Fit::NoMatch);
}

#[test]
fn only_a_call_with_a_session_and_an_id_can_find_its_session_expired() {
    let fault = Fault::mcp_session_expired();
    assert_eq!(fit_of(&fault, request("/mcp").rpc("initialize")), Fit::NoMatch);
    assert_eq!(fit_of(&fault, request("/mcp").session("s")), Fit::NoMatch);
    assert_eq!(fit_of(&fault, request("/mcp").session("s").rpc("ping")), Fit::Applies);
}
