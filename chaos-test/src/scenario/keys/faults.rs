use super::{COUNT, POSITIVE, SECRET_PAIRS, TYPE, names};
use crate::plan::{Direction, Poison, Provider, RetryHint, StreamAt};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Flag, Integer, Items, Json, Name, Named, Number, Secret, Text,
    Typed,
};
use crate::scenario::shape::{Key, Kind, key, kind};

pub(in crate::scenario) const HINTS: [(&str, RetryHint); 3] =
    [("seconds", RetryHint::Seconds), ("date", RetryHint::Date), ("millis", RetryHint::Millis)];

pub(in crate::scenario) const DIRECTIONS: [(&str, Direction); 2] =
    [("downstream", Direction::Downstream), ("upstream", Direction::Upstream)];

pub(in crate::scenario) const STREAM_POINTS: [(&str, StreamAt); 2] =
    [("tool_arguments", StreamAt::ToolArguments), ("before_end", StreamAt::BeforeEnd)];

/// The statuses 1 to 16.
pub(in crate::scenario) const GRPC_CODES: [&str; 16] = [
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// A fault with no target or schedule of its own.
pub(super) const FAULT: Shape = Named("fault", bare_fault);

fn bare_fault() -> Shape {
    Typed(KINDS, &[TYPE])
}

const RETRYABLE: Key = key("retryable", Flag, "Makes a permanent fault transient, or the reverse.");
const PROVIDER: Key = key(
    "provider",
    Named("provider", || Choice(|| Provider::ALL.map(Provider::name).to_vec())),
    "The model API, where the path does not give it away.",
);
const STATUS_CODE: Key =
    key("status_code", Integer(400, 599), "The status to answer with.").required();
const LATENCY: Key = key("latency", Duration, "The wait.").group("latency").required();
const LATENCY_MS: Key =
    key("latency_ms", COUNT, "`latency`, in milliseconds.").group("latency").required();
const JITTER: Key = key("jitter", Duration, "Varies the wait by up to this much either way.");
const RETRY_AFTER: Key =
    key("retry_after", Duration, "How long the client is told to wait.").group("retry_after");
const RETRY_AFTER_SECONDS: Key =
    key("retry_after_seconds", Number, "`retry_after`, in seconds.").group("retry_after");
const BYTES: Key = key("bytes", COUNT, "How many bytes get through.").required();
const AFTER_EVENTS: Key =
    key("after_events", COUNT, "How many events get through.").group("at").required();
const AT: Key = key("at", STREAM_POINT, "Where in the stream it strikes.").group("at").required();
const STREAM: Key =
    key("stream", Choice(|| names(DIRECTIONS)), "Which bytes it acts on. Downstream by default.");

const STREAM_POINT: Shape = Named("stream_point", || STREAM_POINT_FORMS);
const STREAM_POINT_FORMS: Shape = Either(
    &[Choice(|| names(STREAM_POINTS)), COUNT],
    "`tool_arguments`, `before_end` or a number of events",
);
const GRPC_CODE: Shape = Either(
    &[Choice(|| GRPC_CODES.to_vec()), Integer(1, 16)],
    "a name such as `UNAVAILABLE`, or its number",
);
const POISON: Shape = Choice(|| Poison::ALL.map(Poison::name).to_vec());

const AT_A_POINT: &[Key] = &[AFTER_EVENTS, AT, PROVIDER, RETRYABLE];
const MODEL_ERROR: &[Key] = &[PROVIDER, RETRYABLE];

pub(in crate::scenario) const KINDS: &[Kind] = &[
    kind(
        "http_error",
        "Answers with an error status.",
        &[
            STATUS_CODE,
            key("body", Secret(&Json), "Replaces the body: text as it is, anything else as JSON."),
            key("headers", SECRET_PAIRS, "Added to the response."),
            RETRY_AFTER,
            RETRY_AFTER_SECONDS,
            PROVIDER,
            RETRYABLE,
        ],
    ),
    kind("http_latency", "Waits, then forwards.", &[LATENCY, LATENCY_MS, JITTER]),
    kind(
        "http_rate_limit",
        "Answers 429 and says how long to wait.",
        &[
            RETRY_AFTER.required(),
            RETRY_AFTER_SECONDS.required(),
            key("hint", Choice(|| names(HINTS)), "The form of the hint. Seconds by default."),
            PROVIDER,
            RETRYABLE,
        ],
    ),
    kind("http_malformed_json", "Answers 200 with JSON that does not parse.", &[RETRYABLE]),
    kind("http_disconnect", "Closes the connection with no response.", &[RETRYABLE]),
    kind("http_reset", "Resets the TCP connection.", &[RETRYABLE]),
    kind("http_hang", "Sends nothing, until the client hangs up.", &[RETRYABLE]),
    kind("http_lost_response", "Forwards, then closes with no response.", &[RETRYABLE]),
    kind("http_truncated_body", "Forwards, and closes inside the body.", &[BYTES, RETRYABLE]),
    kind(
        "http_error_page",
        "Answers with a gateway's HTML page.",
        &[
            STATUS_CODE,
            key("size", POSITIVE, "The page's length in bytes. 14,000 by default."),
            RETRYABLE,
        ],
    ),
    kind("http_stale_connection", "Closes a reused connection.", &[RETRYABLE]),
    kind("http_auth_expired", "Answers 401 to these credentials from now on.", &[RETRYABLE]),
    kind(
        "rate_limit_storm",
        "Answers several requests in a row with 429.",
        &[
            key("burst_count", POSITIVE, "How many requests.").required(),
            RETRY_AFTER,
            RETRY_AFTER_SECONDS,
            PROVIDER,
            RETRYABLE,
        ],
    ),
    kind(
        "token_timeout",
        "Stays silent, then closes.",
        &[key("hang", Duration, "The silence.").required(), RETRYABLE],
    ),
    kind(
        "cascade",
        "Fires one stage after another, across requests.",
        &[
            key("stages", Items(&FAULT), "The faults, in order.").required(),
            key("delay_between", Duration, "The least time from one stage to the next."),
        ],
    ),
    kind("stream_cut", "Breaks the connection inside a stream.", AT_A_POINT),
    kind(
        "stream_end_early",
        "Ends a stream cleanly, without the rest.",
        &[AFTER_EVENTS, AT, key("mid_event", Flag, "Stops inside an event."), PROVIDER, RETRYABLE],
    ),
    kind("stream_hang", "Falls silent inside a stream.", AT_A_POINT),
    kind(
        "stream_drip",
        "Sends keep-alive comments for ever.",
        &[
            AFTER_EVENTS,
            AT,
            key("interval", Duration, "The time between comments. 1s by default."),
            PROVIDER,
            RETRYABLE,
        ],
    ),
    kind("stream_error", "Sends the provider's in-stream error event.", AT_A_POINT),
    kind("stream_malformed_event", "Breaks the JSON of one event.", AT_A_POINT),
    kind(
        "stream_slow",
        "Makes each event late.",
        &[
            key("first", Duration, "The wait before the first event.").required(),
            key("between", Duration, "The wait before each later one.").required(),
            PROVIDER,
        ],
    ),
    kind("stream_split", "Splits characters, line ends and field names across reads.", &[PROVIDER]),
    kind("llm_overloaded", "The provider's overload error.", MODEL_ERROR),
    kind("llm_quota_exhausted", "The provider's out-of-credit 429.", MODEL_ERROR),
    kind("llm_auth_error", "The provider's 401.", MODEL_ERROR),
    kind("llm_context_overflow", "The provider's prompt-too-long 400.", MODEL_ERROR),
    kind("llm_length_cutoff", "Cuts the reply at the token limit.", &[PROVIDER]),
    kind("llm_refusal", "Turns the reply into a refusal.", &[PROVIDER]),
    kind("llm_malformed_tool_call", "Breaks the arguments of a tool call.", &[PROVIDER]),
    kind("mcp_tool_error", "Answers a tool call with `isError: true`.", &[]),
    kind(
        "mcp_rpc_error",
        "Answers with a JSON-RPC error.",
        &[key("code", Integer(-32768, -32000), "The JSON-RPC error code.").required(), RETRYABLE],
    ),
    kind("mcp_session_expired", "Answers 404 to this session from now on.", &[RETRYABLE]),
    kind(
        "poisoned_response",
        "Changes the reply's text.",
        &[
            key("strategy", POISON, "How the text is changed.").required(),
            key("payload", Secret(&Name), "Replaces the planted text."),
            key("pointer", Text, "A JSON pointer to the string to change."),
            PROVIDER,
        ],
    ),
    kind("tcp_latency", "Makes each byte late.", &[LATENCY, LATENCY_MS, JITTER, STREAM]),
    kind(
        "tcp_bandwidth",
        "Limits the connection's rate.",
        &[key("rate", COUNT, "In KB/s.").required(), STREAM],
    ),
    kind(
        "tcp_slicer",
        "Sends the data in small writes.",
        &[
            key("average_size", POSITIVE, "The bytes in a write.").required(),
            key("size_variation", COUNT, "Varies that by up to this much either way."),
            key("delay", Duration, "The pause between writes."),
            STREAM,
        ],
    ),
    kind(
        "tcp_slow_close",
        "Makes the close late.",
        &[key("delay", Duration, "How late.").required(), STREAM],
    ),
    kind(
        "tcp_timeout",
        "Drops the data, then closes.",
        &[
            key("timeout", Duration, "When it closes. With 0s it never does.").required(),
            STREAM,
            RETRYABLE,
        ],
    ),
    kind(
        "tcp_reset",
        "Resets the connection.",
        &[key("timeout", Duration, "How long after the first data."), STREAM, RETRYABLE],
    ),
    kind("tcp_limit_data", "Closes after some bytes.", &[BYTES, STREAM, RETRYABLE]),
    kind("tcp_down", "Drops or refuses connections.", &[STREAM, RETRYABLE]),
    kind(
        "grpc_status",
        "Answers a gRPC call with an error status.",
        &[key("code", GRPC_CODE, "The status, by name or number.").required(), RETRYABLE],
    ),
    kind("http2_refused_stream", "Resets the stream with REFUSED_STREAM.", &[RETRYABLE]),
    kind("http2_goaway", "Sends GOAWAY and leaves the request unanswered.", &[RETRYABLE]),
];
