//! One toxic: its JSON, and the connection fault that it stands for.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::ApiError;
use super::fields::Fields;
use crate::plan::{ConnectionFault, Direction, Fault, FaultKind, millis};

const FIELDS: [&str; 5] = ["name", "type", "stream", "toxicity", "attributes"];

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum ToxicKind {
    Latency,
    Bandwidth,
    SlowClose,
    Timeout,
    ResetPeer,
    Slicer,
    LimitData,
    Noop,
}

impl ToxicKind {
    /// The fault that it stands for, given each attribute's value.
    fn fault(self, mut value: impl FnMut(&'static str) -> u64) -> Option<Fault> {
        let mut time = |key| millis(value(key));
        Some(match self {
            Self::Latency => Fault::tcp_latency(time("latency")).jitter(time("jitter")),
            Self::Bandwidth => Fault::tcp_bandwidth(value("rate")),
            Self::SlowClose => Fault::tcp_slow_close(time("delay")),
            Self::Timeout => Fault::tcp_timeout(time("timeout")),
            Self::ResetPeer => Fault::tcp_reset().timeout(time("timeout")),
            Self::Slicer => Fault::tcp_slicer(value("average_size"))
                .size_variation(value("size_variation"))
                .delay(Duration::from_micros(value("delay"))),
            Self::LimitData => Fault::tcp_limit_data(value("bytes")),
            Self::Noop => return None,
        })
    }

    /// The attributes that its fault asks for.
    fn attributes(self) -> Vec<&'static str> {
        let mut keys = Vec::new();
        self.fault(|key| {
            keys.push(key);
            0
        });
        keys
    }
}

/// A valid toxic. It serialises as the API shows it.
#[derive(Clone, Serialize)]
pub(super) struct Toxic {
    attributes: BTreeMap<&'static str, u64>,
    pub(super) name: String,
    #[serde(rename = "type")]
    kind: ToxicKind,
    /// As the client spelt it.
    stream: String,
    #[serde(serialize_with = "go_float")]
    pub(super) toxicity: f64,
    #[serde(skip)]
    pub(super) direction: Direction,
    #[serde(skip)]
    pub(super) fault: Option<ConnectionFault>,
}

impl Toxic {
    pub(super) fn parse(json: &[u8]) -> Result<Self, ApiError> {
        let mut fields = Fields::parse(json)?;
        let stream = fields.take_text("stream")?.unwrap_or_else(|| "downstream".to_owned());
        let invalid = "stream was invalid, can be either upstream or downstream";
        let direction = match stream.to_ascii_lowercase().as_str() {
            "downstream" => Direction::Downstream,
            "upstream" => Direction::Upstream,
            _ => return Err(ApiError::bad_request(invalid)),
        };
        let type_name = fields.take_text("type")?.unwrap_or_default();
        let kind: ToxicKind = serde_json::from_value(type_name.as_str().into())
            .map_err(|_| ApiError::bad_request("invalid toxic type"))?;
        let name = fields.take_text("name")?.unwrap_or_else(|| format!("{type_name}_{stream}"));
        let attributes = kind.attributes().iter().map(|key| (*key, 0)).collect();
        Self { attributes, name, kind, stream, toxicity: 1.0, direction, fault: None }.with(fields)
    }

    /// This toxic with the toxicity and attributes that are given. The rest cannot change.
    pub(super) fn with(mut self, mut fields: Fields) -> Result<Self, ApiError> {
        fields.only(&FIELDS)?;
        self.toxicity = fields.take("toxicity", "a number, 0 to 1")?.unwrap_or(self.toxicity);
        if !(0.0..=1.0).contains(&self.toxicity) {
            let problem = format!("must be 0 to 1, got {}", self.toxicity);
            return Err(ApiError::bad_field("toxicity", problem));
        }
        let mut given = Fields::new(fields.take("attributes", "an object")?.unwrap_or_default());
        given.only(&self.kind.attributes())?;
        for (key, value) in &mut self.attributes {
            *value = given.take(key, "a whole number, 0 or more")?.unwrap_or(*value);
        }
        if let Some(fault) = self.kind.fault(|key| self.attributes[key]) {
            fault.validate().map_err(ApiError::bad_body)?;
            if let FaultKind::Connection { fault, .. } = fault.kind {
                self.fault = Some(fault);
            }
        }
        Ok(self)
    }
}

/// Go writes `1`, not `1.0`.
fn go_float<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 { to.serialize_u8(*value as u8) } else { to.serialize_f64(*value) }
}
