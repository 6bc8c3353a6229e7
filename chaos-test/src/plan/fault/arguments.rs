use std::time::Duration;

use super::http::DEFAULT_PAGE_SIZE;
use super::stream::DEFAULT_DRIP_INTERVAL;
use super::{
    ConnectionFault, Direction, Fault, FaultKind, Poison, Provider, ReplyEdit, RetryHint, StreamAt,
    StreamFault,
};

/// One value that a fault was given, under its YAML key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Argument<'a> {
    pub(crate) key: &'static str,
    pub(crate) value: ArgumentValue<'a>,
    /// Given to the constructor, not to a builder method.
    pub(crate) required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ArgumentValue<'a> {
    Duration(Duration),
    Count(u64),
    Code(i64),
    Flag(bool),
    Text(&'a str),
    /// Stands for a response body, which no report may hold.
    Body(&'a str),
    Headers(&'a [(String, String)]),
    Stages(&'a [Fault]),
    At(StreamAt),
    Hint(RetryHint),
    Poison(Poison),
    Provider(Provider),
    Direction(Direction),
}

#[derive(Default)]
struct Arguments<'a>(Vec<Argument<'a>>);

impl<'a> Arguments<'a> {
    fn required(&mut self, key: &'static str, value: ArgumentValue<'a>) {
        self.0.push(Argument { key, value, required: true });
    }

    fn option(&mut self, key: &'static str, value: Option<ArgumentValue<'a>>) {
        self.0.extend(value.map(|value| Argument { key, value, required: false }));
    }

    fn wait(&mut self, key: &'static str, value: Duration) {
        self.required(key, ArgumentValue::Duration(value));
    }

    fn optional_wait(&mut self, key: &'static str, value: Duration) {
        self.option(key, (!value.is_zero()).then_some(ArgumentValue::Duration(value)));
    }

    fn of_stream(&mut self, fault: StreamFault) {
        if let Some(at) = fault.at() {
            self.required("at", ArgumentValue::At(at));
        }
        match fault {
            StreamFault::EndEarly { mid_event: true, .. } => {
                self.option("mid_event", Some(ArgumentValue::Flag(true)));
            }
            StreamFault::Drip { interval, .. } if interval != DEFAULT_DRIP_INTERVAL => {
                self.option("interval", Some(ArgumentValue::Duration(interval)));
            }
            StreamFault::Slow { first, between } => {
                self.wait("first", first);
                self.wait("between", between);
            }
            _ => {}
        }
    }

    fn of_connection(&mut self, fault: ConnectionFault) {
        use ArgumentValue::Count;
        match fault {
            ConnectionFault::Latency { latency, jitter } => {
                self.wait("latency", latency);
                self.optional_wait("jitter", jitter);
            }
            ConnectionFault::Bandwidth { kilobytes_per_second } => {
                self.required("rate", Count(kilobytes_per_second));
            }
            ConnectionFault::Slicer { average_size, size_variation, delay } => {
                self.required("average_size", Count(average_size));
                self.option(
                    "size_variation",
                    (size_variation > 0).then_some(Count(size_variation)),
                );
                self.optional_wait("delay", delay);
            }
            ConnectionFault::SlowClose { delay } => self.wait("delay", delay),
            ConnectionFault::Timeout { timeout } => self.wait("timeout", timeout),
            ConnectionFault::Reset { timeout } => self.optional_wait("timeout", timeout),
            ConnectionFault::LimitData { bytes } => self.required("bytes", Count(bytes)),
            ConnectionFault::Down => {}
        }
    }
}

impl Fault {
    /// The constructor's arguments in order, then each option that is not at its default.
    pub(crate) fn arguments(&self) -> Vec<Argument<'_>> {
        use ArgumentValue as Value;
        let mut list = Arguments::default();
        match &self.kind {
            FaultKind::Latency { latency, jitter } => {
                list.wait("latency", *latency);
                list.optional_wait("jitter", *jitter);
            }
            FaultKind::Error { status, body, headers, retry_after } => {
                list.required("status_code", Value::Count((*status).into()));
                list.option("body", body.as_deref().map(Value::Body));
                list.option("headers", (!headers.is_empty()).then_some(Value::Headers(headers)));
                list.option("retry_after", retry_after.map(Value::Duration));
            }
            FaultKind::RateLimit { retry_after, hint } => {
                list.wait("retry_after", *retry_after);
                list.option("hint", (*hint != RetryHint::Seconds).then_some(Value::Hint(*hint)));
            }
            FaultKind::TruncatedBody { bytes } => list.required("bytes", Value::Count(*bytes)),
            FaultKind::ErrorPage { status, size } => {
                list.required("status_code", Value::Count((*status).into()));
                list.option("size", (*size != DEFAULT_PAGE_SIZE).then_some(Value::Count(*size)));
            }
            FaultKind::Storm { burst_count, retry_after } => {
                list.required("burst_count", Value::Count(*burst_count));
                list.option("retry_after", retry_after.map(Value::Duration));
            }
            FaultKind::TokenTimeout { hang } => list.wait("hang", *hang),
            FaultKind::Cascade { stages, delay_between } => {
                list.required("stages", Value::Stages(stages));
                list.optional_wait("delay_between", *delay_between);
            }
            FaultKind::Stream(fault) => list.of_stream(*fault),
            FaultKind::Edit(ReplyEdit::Poison { strategy, payload, pointer }) => {
                list.required("strategy", Value::Poison(*strategy));
                let custom = payload != strategy.default_payload();
                list.option("payload", custom.then_some(Value::Text(payload)));
                list.option("pointer", pointer.as_deref().map(Value::Text));
            }
            FaultKind::McpRpcError { code } => list.required("code", Value::Code(*code)),
            FaultKind::GrpcStatus { code } => list.required("code", Value::Code((*code).into())),
            FaultKind::Connection { fault, direction } => {
                list.of_connection(*fault);
                let upstream = *direction == Direction::Upstream;
                list.option("stream", upstream.then_some(Value::Direction(*direction)));
            }
            _ => {}
        }
        list.option("provider", self.provider.map(Value::Provider));
        list.option("retryable", self.retryable.map(Value::Flag));
        list.0
    }
}
