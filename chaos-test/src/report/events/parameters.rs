//! A fault's parameters, as events and reports give them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::{ArgumentValue, Fault, FaultKind, ReplyEdit, whole_millis};
use crate::report::wording::{fault_label, value_label};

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
    for argument in fault.arguments() {
        let key = argument.key;
        let (key, value) = match argument.value {
            ArgumentValue::Duration(wait) => {
                (format!("{key}_ms"), Parameter::Count(whole_millis(wait)))
            }
            ArgumentValue::Body(body) => {
                (format!("{key}_bytes"), Parameter::Count(body.len() as u64))
            }
            ArgumentValue::Count(count) => (key.to_owned(), Parameter::Count(count)),
            ArgumentValue::Code(code) => (key.to_owned(), Parameter::Code(code)),
            ArgumentValue::Flag(flag) => (key.to_owned(), Parameter::Flag(flag)),
            ArgumentValue::Text(text) => (key.to_owned(), Parameter::Text(text.to_owned())),
            ArgumentValue::Headers(headers) => (
                key.to_owned(),
                Parameter::List(headers.iter().map(|(name, _)| name.clone()).collect()),
            ),
            ArgumentValue::Stages(stages) => {
                (key.to_owned(), Parameter::List(stages.iter().map(fault_label).collect()))
            }
            other => (key.to_owned(), Parameter::Text(value_label(other))),
        };
        all.insert(key, value);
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
