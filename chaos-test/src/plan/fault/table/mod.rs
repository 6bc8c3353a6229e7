//! Every fault, declared once. The rows are in the order of `chaos-test faults` and the schema.
//!
//! A row gives the constructor and its arguments, the options, and the meaning. An option after
//! `with` is a flag whose method takes no argument. The row's last line binds each of those to a
//! field of the variant, and says how the fault acts. The files below this one hold the
//! constructors and the option methods.

mod connection;
mod http;
mod model;
mod options;
mod row;
mod stdio;
mod stream;
mod workload;

use std::time::Duration;

use row::faults;

use super::behaviour::Action::{
    Answer, ChangeRange, Close, CloseWebSocket, Disturb, GoAway, Hang, HoldResponse, LoseResponse,
    RefuseStream, Replay, Reset, StopWorkload, Transform,
};
use super::behaviour::Class::{self, Degrading, Permanent, Transient};
use super::behaviour::{Behaviour, Requirement, WebSocketClose, WorkloadFault};
use super::retry_signs::class_of_error;
use super::{Direction, Fault, Poison, Provider, RetryHint, StreamAt};
use crate::plan::parameter::{Form, Parameter, Unit, at_least, duration, flag, positive_duration};
use crate::plan::typed::choice;

type Headers = Vec<(String, String)>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FaultKind {
    Latency {
        latency: Duration,
        jitter: Duration,
    },
    Error {
        status: u16,
        body: Option<String>,
        headers: Headers,
        retry_after: Option<Duration>,
        after_upload: Option<u64>,
    },
    RateLimit {
        retry_after: Duration,
        hint: RetryHint,
    },
    MalformedJson,
    Disconnect,
    Reset,
    Hang,
    LostResponse,
    TruncatedBody {
        bytes: u64,
    },
    HeldResponse {
        delay: Option<Duration>,
    },
    StalledBody {
        bytes: u64,
    },
    EmptyBody,
    ErrorAs200,
    OversizedBody {
        size: u64,
    },
    StaleResponse,
    WrongRange {
        overlap: Option<u64>,
    },
    ErrorPage {
        status: u16,
        size: u64,
    },
    StaleConnection,
    AuthExpired,
    Storm {
        burst_count: u64,
        retry_after: Option<Duration>,
    },
    TokenTimeout {
        hang: Duration,
    },
    Cascade {
        stages: Vec<Fault>,
        delay_between: Duration,
    },
    Stream(StreamFault),
    LlmOverloaded,
    LlmQuotaExhausted,
    LlmAuthError {
        invalid_key: bool,
    },
    LlmContextOverflow,
    LlmNoChoices,
    LlmEmptyReply,
    Edit(ReplyEdit),
    McpToolError,
    McpRpcError {
        code: i64,
    },
    McpSessionExpired,
    Stdio(StdioFault),
    Connection {
        fault: ConnectionFault,
        direction: Direction,
    },
    ConnectHang,
    WebSocketClose(WebSocketClose),
    GrpcStatus {
        code: i32,
        retry_after: Option<Duration>,
    },
    Http2RefusedStream,
    Http2Goaway,
    Workload(WorkloadFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamFault {
    Cut { at: StreamAt },
    EndEarly { at: StreamAt, mid_event: bool },
    Hang { at: StreamAt },
    Drip { at: StreamAt, interval: Duration },
    Error { at: StreamAt },
    MalformedEvent { at: StreamAt },
    RepeatEvent { at: StreamAt },
    Slow { first: Duration, between: Duration },
    Split,
    Interleave,
}

impl StreamFault {
    pub(crate) fn at(self) -> Option<StreamAt> {
        match self {
            Self::Cut { at }
            | Self::EndEarly { at, .. }
            | Self::Hang { at }
            | Self::Drip { at, .. }
            | Self::Error { at }
            | Self::MalformedEvent { at }
            | Self::RepeatEvent { at } => Some(at),
            Self::Slow { .. } | Self::Split | Self::Interleave => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StdioFault {
    Exit { after_call: bool },
    Hang,
    LateReply { delay: Duration },
    Split,
    Noise,
    StderrFlood { bytes: u64 },
}

/// A change to what a forwarded reply says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ReplyEdit {
    LengthCutoff,
    Refusal,
    MalformedToolCall,
    UnknownTool,
    /// It changes nothing in the first reply, which later requests get again.
    ToolLoop,
    Poison {
        strategy: Poison,
        payload: String,
        pointer: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionFault {
    Latency { latency: Duration, jitter: Duration },
    Bandwidth { kilobytes_per_second: u64 },
    Slicer { average_size: u64, size_variation: u64, delay: Duration },
    SlowClose { delay: Duration },
    Timeout { timeout: Duration },
    Reset { timeout: Duration },
    LimitData { bytes: u64 },
    Down,
}

const STATUS: Parameter<u16> =
    Parameter::new(Form::Integer(400, 599), "The status to answer with.");
const BODY: Parameter<String> =
    Parameter::new(Form::Body, "Replaces the body: text as it is, anything else as JSON.");
const HEADERS: Parameter<Headers> = Parameter::new(Form::Headers, "Added to the response.");
const RETRY_AFTER: Parameter<Duration> =
    Parameter::new(Form::Duration(Some(Unit::Seconds)), "How long the client is told to wait.");
const LATENCY: Parameter<Duration> =
    Parameter::new(Form::Duration(Some(Unit::Millis)), "The wait.");
const JITTER: Parameter<Duration> = duration("Varies the wait by up to this much either way.");
const BYTES: Parameter<u64> = at_least(0, "How many bytes get through.");
/// The smallest page that holds its frame and a marker, and the largest worth building in memory.
const PAGE_SIZE: Parameter<u64> =
    Parameter::new(Form::Size(256, 64 << 20), "The page's length in bytes. 14,000 by default.");
/// What comes before the answer is held in memory, in case the upload turns out to be shorter.
const AFTER_UPLOAD: Parameter<u64> = Parameter::new(
    Form::Integer(0, 256 << 20),
    "Answers once this many bytes of the request's body have come.",
);
const PADDED_SIZE: Parameter<u64> =
    Parameter::new(Form::Size(1, 1 << 30), "The body's length in bytes, up to 1 GiB.");
const FLOOD_SIZE: Parameter<u64> =
    Parameter::new(Form::Size(1, 1 << 30), "How much is written, up to 1 GiB.");
const CLOSE_CODE: Parameter<u16> =
    Parameter::new(Form::Integer(1000, 4999), "The close code. 1006 drops the connection.");
const STAGES: Parameter<Vec<Fault>> = Parameter::new(Form::Faults, "The faults, in order.");
const AT: Parameter<StreamAt> = Parameter::new(Form::StreamAt, "Where in the stream it strikes.");
const INVALID_KEY: Parameter<bool> =
    flag("Sends Gemini's 400 for a bad key. The other providers' 401 says that already.");
const RPC_CODE: Parameter<i64> =
    Parameter::new(Form::Integer(-32768, -32000), "The JSON-RPC error code.");
const GRPC_CODE: Parameter<i32> = Parameter::new(Form::GrpcCode, "The status, by name or number.");
const PAYLOAD: Parameter<String> = Parameter::new(Form::SecretText, "Replaces the planted text.");
const POINTER: Parameter<String> =
    Parameter::new(Form::JsonPointer, "A JSON pointer to the string to change.");
const STREAM: Parameter<Direction> = choice("Which bytes it acts on. Downstream by default.");

/// `+ provider` in a row.
const fn provider() -> Parameter<Provider> {
    choice("The model API, where the path does not give it away.")
}

/// `+ retryable` in a row. Every transient or permanent fault has it.
const fn retryable() -> Parameter<bool> {
    flag("Makes a permanent fault transient, or the reverse.")
}

faults! {
    http_error(status_code: STATUS).body(BODY).headers(HEADERS).retry_after(RETRY_AFTER)
        .after_upload(AFTER_UPLOAD) + provider + retryable
        "Answers with an error status."
        FaultKind::Error { status: status_code, body, headers, retry_after, after_upload }
            => class_of_error(*status_code, headers, body.as_deref(), *retry_after).by(Answer);
    http_latency(latency: LATENCY).jitter(JITTER)
        "Waits, then forwards."
        FaultKind::Latency { latency, jitter } => Degrading.by(None);
    http_rate_limit(retry_after: RETRY_AFTER)
        .hint(choice::<RetryHint>("The form of the hint. Seconds by default."))
        + provider + retryable
        "Answers 429 and says how long to wait."
        FaultKind::RateLimit { retry_after, hint } => Transient.by(Answer);
    http_malformed_json() + retryable
        "Answers 200 with JSON that does not parse."
        FaultKind::MalformedJson => Transient.by(Answer).needs(Requirement::ResponseBody);
    http_disconnect() + retryable
        "Closes the connection with no response."
        FaultKind::Disconnect => Transient.by(Close { after: Duration::ZERO });
    http_reset() + retryable
        "Resets the TCP connection."
        FaultKind::Reset => Transient.by(Reset);
    http_hang() + retryable
        "Sends nothing, until the client hangs up."
        FaultKind::Hang => Transient.by(Hang);
    http_lost_response() + retryable
        "Forwards, then closes with no response."
        FaultKind::LostResponse => Transient.by(LoseResponse);
    http_truncated_body(bytes: BYTES) + retryable
        "Forwards, and closes inside the body."
        FaultKind::TruncatedBody { bytes } => Transient.by(Transform);
    http_held_response().delay(duration("When the response is let go. By default, never."))
        + retryable
        "Forwards, then holds the response back."
        FaultKind::HeldResponse { delay } => Transient.by(HoldResponse { delay: *delay });
    http_stalled_body(bytes: BYTES) + retryable
        "Forwards, and falls silent inside the body."
        FaultKind::StalledBody { bytes } => Transient.by(Transform);
    http_empty_body() + retryable
        "Answers 200 with a JSON content type and no bytes."
        FaultKind::EmptyBody => Transient.by(Answer).needs(Requirement::ResponseBody);
    http_error_as_200() + provider + retryable
        "Answers 200 with an error object."
        FaultKind::ErrorAs200 => Transient.by(Answer).needs(Requirement::ResponseBody);
    http_oversized_body(size: PADDED_SIZE)
        "Forwards, and pads the reply to that size."
        FaultKind::OversizedBody { size } => edits_reply().needs(Requirement::ResponseBody);
    http_stale_response()
        "Answers with the route's previous reply."
        FaultKind::StaleResponse => Degrading.by(Replay).changing_content();
    http_wrong_range().overlap(at_least(1, "Answers with a 206 that starts this many bytes early."))
        "Answers a request for a range with other bytes."
        FaultKind::WrongRange { overlap } => Degrading.by(ChangeRange { overlap: *overlap })
            .changing_content().needs(Requirement::Range);
    http_error_page(status_code: STATUS).size(PAGE_SIZE) + retryable
        "Answers with a gateway's HTML page."
        FaultKind::ErrorPage { status: status_code, size }
            => Class::of_status(*status_code).by(Answer);
    http_stale_connection() + retryable
        "Closes a reused connection."
        FaultKind::StaleConnection
            => Transient.by(Close { after: Duration::ZERO }).needs(Requirement::ReusedConnection);
    http_auth_expired() + retryable
        "Answers 401 to these credentials from now on."
        FaultKind::AuthExpired => Permanent.by(Answer);
    rate_limit_storm(burst_count: at_least(1, "How many requests.")).retry_after(RETRY_AFTER)
        + provider + retryable
        "Answers several requests in a row with 429."
        FaultKind::Storm { burst_count, retry_after } => Transient.by(Answer);
    token_timeout(hang: duration("The silence.")) + retryable
        "Stays silent, then closes."
        FaultKind::TokenTimeout { hang } => Transient.by(Close { after: *hang });
    cascade(stages: STAGES).delay_between(duration("The least time from one stage to the next."))
        "Fires one stage after another, across requests."
        FaultKind::Cascade { stages, delay_between } => Transient.by(None);

    stream_cut(at: AT) + provider + retryable
        "Breaks the connection inside a stream."
        FaultKind::Stream(StreamFault::Cut { at }) => Transient.by(Transform);
    stream_end_early(at: AT).mid_event(flag("Stops inside an event.")) + provider + retryable
        "Ends a stream cleanly, without the rest."
        FaultKind::Stream(StreamFault::EndEarly { at, mid_event }) => Transient.by(Transform);
    stream_hang(at: AT) + provider + retryable
        "Falls silent inside a stream."
        FaultKind::Stream(StreamFault::Hang { at }) => Transient.by(Transform);
    stream_drip(at: AT).interval(positive_duration("The time between comments. 1s by default."))
        + provider + retryable
        "Sends keep-alive comments for ever."
        FaultKind::Stream(StreamFault::Drip { at, interval }) => Transient.by(Transform);
    stream_error(at: AT) + provider + retryable
        "Sends the provider's in-stream error event."
        FaultKind::Stream(StreamFault::Error { at }) => Transient.by(Transform);
    stream_malformed_event(at: AT) + provider + retryable
        "Breaks the JSON of one event."
        FaultKind::Stream(StreamFault::MalformedEvent { at }) => Transient.by(Transform);
    stream_slow(
        first: duration("The wait before the first event."),
        between: duration("The wait before each later one.")
    ) + provider
        "Makes each event late."
        FaultKind::Stream(StreamFault::Slow { first, between }) => Degrading.by(Transform);
    stream_split() + provider
        "Splits characters, line ends and field names across reads."
        FaultKind::Stream(StreamFault::Split) => Degrading.by(Transform);
    stream_repeat_event(at: AT) + provider
        "Sends one event twice."
        FaultKind::Stream(StreamFault::RepeatEvent { at }) => edits_reply();
    stream_interleave() + provider
        "Sends the fragments of parallel tool calls in turns."
        FaultKind::Stream(StreamFault::Interleave) => edits_reply().needs(Requirement::Model);

    llm_overloaded() + provider + retryable
        "The provider's overload error."
        FaultKind::LlmOverloaded => Transient.by(Answer).needs(Requirement::Model);
    llm_quota_exhausted() + provider + retryable
        "The provider's out-of-credit 429."
        FaultKind::LlmQuotaExhausted => Permanent.by(Answer).needs(Requirement::Model);
    llm_auth_error() with invalid_key(INVALID_KEY) + provider + retryable
        "The provider's 401."
        FaultKind::LlmAuthError { invalid_key }
            => Permanent.by(Answer).needs(Requirement::Model);
    llm_context_overflow() + provider + retryable
        "The provider's prompt-too-long 400."
        FaultKind::LlmContextOverflow => Permanent.by(Answer).needs(Requirement::Model);
    llm_length_cutoff() + provider
        "Cuts the reply at the token limit."
        FaultKind::Edit(ReplyEdit::LengthCutoff) => edits_reply().needs(Requirement::Model);
    llm_refusal() + provider
        "Turns the reply into a refusal."
        FaultKind::Edit(ReplyEdit::Refusal) => edits_reply().needs(Requirement::Model);
    llm_malformed_tool_call() + provider
        "Breaks the arguments of a tool call."
        FaultKind::Edit(ReplyEdit::MalformedToolCall) => edits_reply().needs(Requirement::Model);
    llm_no_choices() + provider + retryable
        "Answers 200 with a reply that has no choice."
        FaultKind::LlmNoChoices => Transient.by(Answer).needs(Requirement::Model);
    llm_empty_reply() + provider + retryable
        "Answers 200 with no text and no tool call."
        FaultKind::LlmEmptyReply => Transient.by(Answer).needs(Requirement::Model);
    llm_unknown_tool() + provider
        "Calls a tool that was not offered."
        FaultKind::Edit(ReplyEdit::UnknownTool) => edits_reply().needs(Requirement::Model);
    llm_tool_loop() + provider
        "Asks for the same tool call on every turn from now on."
        FaultKind::Edit(ReplyEdit::ToolLoop)
            => Degrading.by(Replay).changing_content().needs(Requirement::Model);
    mcp_tool_error()
        "Answers a tool call with `isError: true`."
        FaultKind::McpToolError
            => Degrading.by(Answer).changing_content().needs(Requirement::McpToolCall);
    mcp_rpc_error(code: RPC_CODE) + retryable
        "Answers with a JSON-RPC error."
        FaultKind::McpRpcError { code }
            => Class::transient_if(*code == -32603).by(Answer).needs(Requirement::JsonRpcCall);
    mcp_session_expired() + retryable
        "Answers 404 to this session from now on."
        FaultKind::McpSessionExpired => Transient.by(Answer).needs(Requirement::McpSession);
    poisoned_response(strategy: choice::<Poison>("How the text is changed."))
        .payload(PAYLOAD).pointer(POINTER) + provider
        "Changes the reply's text."
        FaultKind::Edit(ReplyEdit::Poison { strategy, payload, pointer }) => edits_reply();

    stdio_exit().after_call(flag("Lets the server act on the call first.")) + retryable
        "Makes a stdio server exit with no answer."
        FaultKind::Stdio(StdioFault::Exit { after_call }) => Transient
            .by(if *after_call { LoseResponse } else { Close { after: Duration::ZERO } })
            .needs(Requirement::Stdio);
    stdio_hang() + retryable
        "Never answers a call over stdio."
        FaultKind::Stdio(StdioFault::Hang) => Transient.by(Hang).needs(Requirement::Stdio);
    stdio_late_reply(delay: duration("How late."))
        "Forwards, and answers late, perhaps after the next call."
        FaultKind::Stdio(StdioFault::LateReply { delay })
            => Degrading.by(HoldResponse { delay: Some(*delay) }).needs(Requirement::Stdio);
    stdio_split()
        "Writes the answer in pieces that split characters."
        FaultKind::Stdio(StdioFault::Split) => Degrading.by(Transform).needs(Requirement::Stdio);
    stdio_noise()
        "Writes a log line to stdout before the answer."
        FaultKind::Stdio(StdioFault::Noise)
            => Degrading.by(Disturb).changing_content().needs(Requirement::Stdio);
    stdio_stderr_flood(bytes: FLOOD_SIZE)
        "Writes that much to stderr before the answer."
        FaultKind::Stdio(StdioFault::StderrFlood { bytes })
            => Degrading.by(Disturb).needs(Requirement::Stdio);

    tcp_latency(latency: LATENCY).jitter(JITTER).stream(STREAM)
        "Makes each byte late."
        FaultKind::Connection {
            fault: ConnectionFault::Latency { latency, jitter }, direction: stream
        } => Degrading.by(None);
    tcp_bandwidth(rate: at_least(0, "In KB/s.")).stream(STREAM)
        "Limits the connection's rate."
        FaultKind::Connection {
            fault: ConnectionFault::Bandwidth { kilobytes_per_second: rate }, direction: stream
        } => Degrading.by(None);
    tcp_slicer(average_size: at_least(1, "The bytes in a write."))
        .size_variation(at_least(0, "Varies that by up to this much either way."))
        .delay(duration("The pause between writes.")).stream(STREAM)
        "Sends the data in small writes."
        FaultKind::Connection {
            fault: ConnectionFault::Slicer { average_size, size_variation, delay }, direction: stream
        } => Degrading.by(None);
    tcp_slow_close(delay: duration("How late.")).stream(STREAM)
        "Makes the close late."
        FaultKind::Connection { fault: ConnectionFault::SlowClose { delay }, direction: stream }
            => Degrading.by(None);
    tcp_timeout(timeout: duration("When it closes. With 0s it never does.")).stream(STREAM)
        + retryable
        "Drops the data, then closes."
        FaultKind::Connection { fault: ConnectionFault::Timeout { timeout }, direction: stream }
            => Transient.by(None);
    tcp_reset().timeout(duration("How long after the first data.")).stream(STREAM) + retryable
        "Resets the connection."
        FaultKind::Connection { fault: ConnectionFault::Reset { timeout }, direction: stream }
            => Transient.by(None);
    tcp_limit_data(bytes: BYTES).stream(STREAM) + retryable
        "Closes after some bytes."
        FaultKind::Connection { fault: ConnectionFault::LimitData { bytes }, direction: stream }
            => Transient.by(None);
    tcp_down().stream(STREAM) + retryable
        "Drops or refuses connections."
        FaultKind::Connection { fault: ConnectionFault::Down, direction: stream }
            => Transient.by(None);
    tcp_connect_hang() + retryable
        "Never completes the connect."
        FaultKind::ConnectHang => Transient.by(None);
    websocket_close(code: CLOSE_CODE)
        .after_messages(at_least(0, "How many of the server's messages get through. 0 by default."))
        + retryable
        "Closes a WebSocket."
        FaultKind::WebSocketClose(WebSocketClose { code, after_messages }) => Transient
            .by(CloseWebSocket(WebSocketClose { code: *code, after_messages: *after_messages }))
            .needs(Requirement::WebSocket);

    grpc_status(code: GRPC_CODE).retry_after(RETRY_AFTER) + retryable
        "Answers a gRPC call with an error status."
        FaultKind::GrpcStatus { code, retry_after }
            => retry_after.map_or(Class::of_grpc_code(*code), |_| Transient).by(Answer).needs(Requirement::Grpc);
    http2_refused_stream() + retryable
        "Resets the stream with REFUSED_STREAM."
        FaultKind::Http2RefusedStream => Transient.by(RefuseStream).needs(Requirement::Http2);
    http2_goaway() + retryable
        "Sends GOAWAY and leaves the request unanswered."
        FaultKind::Http2Goaway => Transient.by(GoAway).needs(Requirement::Http2);

    workload_killed()
        "Forwards, then kills the workload and runs it again."
        FaultKind::Workload(WorkloadFault::Killed)
            => Transient.by(StopWorkload(WorkloadFault::Killed));
    workload_cancelled()
        "Holds the request, and cancels the workload."
        FaultKind::Workload(WorkloadFault::Cancelled)
            => Transient.by(StopWorkload(WorkloadFault::Cancelled));
}

fn edits_reply() -> Behaviour {
    Degrading.by(Transform).changing_content()
}
