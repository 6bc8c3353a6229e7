//! A fault's parameters, as events and reports give them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::label::{invocation_label, value_label};
use crate::plan::{Fault, FaultKind, Form, ReplyEdit, Value, whole_millis};

pub(crate) type Parameters = BTreeMap<String, Parameter>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Parameter {
    Flag(bool),
    Count(u64),
    Code(i64),
    Text(String),
    List(Vec<String>),
}

/// A fault's own values. Of a body only the length is given, and of headers only the names.
pub(crate) fn parameters(fault: &Fault, seed: u64) -> Parameters {
    let mut all = Parameters::new();
    for argument in fault.invocation().arguments {
        let (suffix, value) = match &argument.value {
            Value::Duration(wait) => ("_ms", Parameter::Count(whole_millis(*wait))),
            Value::Text(body) if argument.parameter.form == Form::Body => {
                ("_bytes", Parameter::Count(body.len() as u64))
            }
            Value::Text(text) => ("", Parameter::Text(text.clone())),
            Value::Integer(count @ 0..) => ("", Parameter::Count(*count as u64)),
            Value::Integer(code) => ("", Parameter::Code(*code as i64)),
            Value::Flag(flag) => ("", Parameter::Flag(*flag)),
            Value::Headers(headers) => {
                ("", Parameter::List(headers.iter().map(|(name, _)| name.clone()).collect()))
            }
            Value::Faults(faults) => {
                ("", Parameter::List(faults.iter().map(invocation_label).collect()))
            }
            _ => ("", Parameter::Text(value_label(&argument))),
        };
        all.insert(format!("{}{suffix}", argument.parameter.key), value);
    }
    match &fault.kind {
        FaultKind::RateLimit { retry_after, .. } => {
            let seconds = whole_millis(*retry_after).div_ceil(1000);
            all.insert("retry_after_seconds".to_owned(), Parameter::Count(seconds));
        }
        FaultKind::Edit(ReplyEdit::Poison { payload, .. }) => {
            all.insert("payload".to_owned(), Parameter::Text(payload.clone()));
            all.insert("seed".to_owned(), Parameter::Count(seed));
        }
        _ => {}
    }
    all
}
