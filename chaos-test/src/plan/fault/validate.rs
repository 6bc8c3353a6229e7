use super::{ArgumentValue, ConnectionFault, Fault, FaultKind, ReplyEdit, StreamFault};
use crate::plan::error::{
    Error, at_least_one, header_name, json_pointer, positive_duration, require, sane_duration,
    within,
};

/// The smallest page that holds its frame and a marker, and the largest worth building in memory.
const PAGE_SIZES: std::ops::RangeInclusive<u64> = 256..=64 * 1024 * 1024;

impl Fault {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some(misuse) = &self.misuse {
            return Err(misuse.clone());
        }
        for argument in self.arguments() {
            if let ArgumentValue::Duration(duration) = argument.value {
                sane_duration(argument.key, duration)?;
            }
        }
        match &self.kind {
            FaultKind::Error { status, headers, .. } => {
                within("status_code", *status, 400..=599)?;
                headers.iter().try_for_each(|(name, value)| response_header(name, value))
            }
            FaultKind::ErrorPage { status, size } => {
                within("status_code", *status, 400..=599)?;
                within("size", *size, PAGE_SIZES)
            }
            FaultKind::Storm { burst_count, .. } => at_least_one("burst_count", *burst_count),
            FaultKind::Cascade { stages, .. } => {
                require(!stages.is_empty(), "stages", "a cascade needs at least one stage")?;
                stages.iter().try_for_each(stage)
            }
            FaultKind::Stream(StreamFault::Drip { interval, .. }) => {
                positive_duration("interval", *interval)
            }
            FaultKind::Edit(ReplyEdit::Poison { payload, pointer, .. }) => {
                require(!payload.is_empty(), "payload", "must not be empty")?;
                pointer.iter().try_for_each(|pointer| json_pointer("pointer", pointer))
            }
            FaultKind::McpRpcError { code } => within("code", *code, -32768..=-32000),
            FaultKind::GrpcStatus { code } => within("code", *code, 1..=16),
            FaultKind::Connection {
                fault: ConnectionFault::Slicer { average_size, size_variation, .. },
                ..
            } => {
                at_least_one("average_size", *average_size)?;
                within("size_variation", *size_variation, 0..=average_size - 1)
            }
            _ => Ok(()),
        }
    }
}

fn stage(stage: &Fault) -> Result<(), Error> {
    let nested = matches!(stage.kind, FaultKind::Cascade { .. });
    require(!nested, "stages", "a cascade cannot hold another; list all the stages in one")?;
    require(
        !stage.acts_on_connections(),
        "stages",
        "a cascade counts requests, so a tcp_* fault cannot be a stage; give it its own rule",
    )?;
    stage.validate()
}

/// Checks a header that the user wants sent, without echoing its value.
pub(crate) fn response_header(name: &str, value: &str) -> Result<(), Error> {
    header_name("headers", name)?;
    let frames_the_body =
        ["content-length", "transfer-encoding"].iter().any(|own| name.eq_ignore_ascii_case(own));
    require(!frames_the_body, "headers", &format!("{name} follows from the body; leave it out"))?;
    require(
        http::HeaderValue::try_from(value).is_ok(),
        "headers",
        &format!("the value of {name} holds a line break or another control character"),
    )
}
