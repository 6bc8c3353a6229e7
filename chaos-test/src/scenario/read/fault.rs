use super::{duration_or_seconds, text_pairs, valid};
use crate::plan::{Fault, Poison, Provider, StreamAt, millis};
use crate::scenario::invalid::Problem;
use crate::scenario::keys::{DIRECTIONS, GRPC_CODES, HINTS, STREAM_POINTS};
use crate::scenario::tree::Node;

pub(super) fn fault(node: &Node) -> Result<Fault, Problem> {
    let fault = with_options(constructed(node)?, node)?;
    valid(fault.validate(), node)?;
    Ok(fault)
}

pub(super) fn list(node: &Node) -> Result<Vec<Fault>, Problem> {
    node.items().iter().map(fault).collect()
}

fn constructed(node: &Node) -> Result<Fault, Problem> {
    let wait = |key| node.required(key, Node::duration);
    let count = |key| node.required(key, Node::count);
    let status = || node.required("status_code", Node::integer);
    let latency = || {
        node.optional("latency_ms", Node::count)?.map(millis).map_or_else(|| wait("latency"), Ok)
    };
    let at =
        || node.get("after_events").map_or_else(|| node.required("at", stream_point), stream_point);
    Ok(match node.required("type", Node::text)? {
        "http_latency" => Fault::http_latency(latency()?),
        "http_error" => Fault::http_error(status()?),
        "http_rate_limit" => {
            Fault::http_rate_limit(duration_or_seconds(node, "retry_after")?.unwrap_or_default())
        }
        "http_malformed_json" => Fault::http_malformed_json(),
        "http_disconnect" => Fault::http_disconnect(),
        "http_reset" => Fault::http_reset(),
        "http_hang" => Fault::http_hang(),
        "http_lost_response" => Fault::http_lost_response(),
        "http_truncated_body" => Fault::http_truncated_body(count("bytes")?),
        "http_error_page" => Fault::http_error_page(status()?),
        "http_stale_connection" => Fault::http_stale_connection(),
        "http_auth_expired" => Fault::http_auth_expired(),
        "rate_limit_storm" => Fault::rate_limit_storm(count("burst_count")?),
        "token_timeout" => Fault::token_timeout(wait("hang")?),
        "cascade" => Fault::cascade(node.required("stages", list)?),
        "stream_cut" => Fault::stream_cut(at()?),
        "stream_end_early" => Fault::stream_end_early(at()?),
        "stream_hang" => Fault::stream_hang(at()?),
        "stream_drip" => Fault::stream_drip(at()?),
        "stream_error" => Fault::stream_error(at()?),
        "stream_malformed_event" => Fault::stream_malformed_event(at()?),
        "stream_slow" => Fault::stream_slow(wait("first")?, wait("between")?),
        "stream_split" => Fault::stream_split(),
        "llm_overloaded" => Fault::llm_overloaded(),
        "llm_quota_exhausted" => Fault::llm_quota_exhausted(),
        "llm_auth_error" => Fault::llm_auth_error(),
        "llm_context_overflow" => Fault::llm_context_overflow(),
        "llm_length_cutoff" => Fault::llm_length_cutoff(),
        "llm_refusal" => Fault::llm_refusal(),
        "llm_malformed_tool_call" => Fault::llm_malformed_tool_call(),
        "mcp_tool_error" => Fault::mcp_tool_error(),
        "mcp_rpc_error" => Fault::mcp_rpc_error(node.required("code", Node::integer)?),
        "mcp_session_expired" => Fault::mcp_session_expired(),
        "poisoned_response" => Fault::poisoned_response(node.required("strategy", poison)?),
        "tcp_latency" => Fault::tcp_latency(latency()?),
        "tcp_bandwidth" => Fault::tcp_bandwidth(count("rate")?),
        "tcp_slicer" => Fault::tcp_slicer(count("average_size")?),
        "tcp_slow_close" => Fault::tcp_slow_close(wait("delay")?),
        "tcp_timeout" => Fault::tcp_timeout(wait("timeout")?),
        "tcp_reset" => Fault::tcp_reset(),
        "tcp_limit_data" => Fault::tcp_limit_data(count("bytes")?),
        "tcp_down" => Fault::tcp_down(),
        "grpc_status" => Fault::grpc_status(node.required("code", grpc_code)?),
        "http2_refused_stream" => Fault::http2_refused_stream(),
        "http2_goaway" => Fault::http2_goaway(),
        _ => return Err(node.problem("unknown fault")),
    })
}

fn with_options(mut fault: Fault, node: &Node) -> Result<Fault, Problem> {
    let arguments = fault.arguments();
    let taken: Vec<_> = arguments.iter().map(|argument| argument.key).collect();
    for entry in node.entries().iter().filter(|entry| !taken.contains(&&*entry.key)) {
        let value = &entry.value;
        fault = match &*entry.key {
            "jitter" => fault.jitter(value.duration()?),
            "body" => fault.body(value.text_or_json()),
            "headers" => fault.headers(text_pairs(node, "headers")?),
            "retry_after" => fault.retry_after(value.duration()?),
            "retry_after_seconds" => fault.retry_after(value.seconds()?),
            "hint" => fault.hint(value.choice(HINTS)?),
            "size" => fault.size(value.count()?),
            "delay_between" => fault.delay_between(value.duration()?),
            "mid_event" => fault.mid_event(value.flag()?),
            "interval" => fault.interval(value.duration()?),
            "payload" => fault.payload(value.text()?),
            "pointer" => fault.pointer(value.text()?),
            "size_variation" => fault.size_variation(value.count()?),
            "delay" => fault.delay(value.duration()?),
            "timeout" => fault.timeout(value.duration()?),
            "stream" => fault.stream(value.choice(DIRECTIONS)?),
            "provider" => fault.provider(value.choice(Provider::ALL.map(|it| (it.name(), it)))?),
            "retryable" => fault.retryable(value.flag()?),
            _ => fault,
        };
    }
    Ok(fault)
}

fn stream_point(node: &Node) -> Result<StreamAt, Problem> {
    node.count().map(StreamAt::AfterEvents).or_else(|_| node.choice(STREAM_POINTS))
}

fn poison(node: &Node) -> Result<Poison, Problem> {
    node.choice(Poison::ALL.map(|strategy| (strategy.name(), strategy)))
}

fn grpc_code(node: &Node) -> Result<i32, Problem> {
    node.integer().or_else(|_| node.choice(GRPC_CODES.into_iter().zip(1..)))
}
