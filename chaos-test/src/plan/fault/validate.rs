//! Checks a fault against the ranges of its row, and the rules that span several arguments.

use super::{ConnectionFault, Fault, FaultKind, WebSocketClose};
use crate::plan::Value;
use crate::plan::error::{Error, require, sane_duration, within};

impl Fault {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some(misuse) = &self.misuse {
            return Err(misuse.clone());
        }
        let arguments = self.invocation().arguments;
        for argument in &arguments {
            if let Value::Duration(duration) = argument.value {
                sane_duration(argument.parameter.key, duration)?;
            }
        }
        arguments.iter().try_for_each(|argument| argument.validate(argument.parameter.key))?;
        match &self.kind {
            FaultKind::Cascade { stages, .. } => {
                require(!stages.is_empty(), "stages", "a cascade needs at least one stage")?;
                stages.iter().try_for_each(stage)
            }
            FaultKind::Connection {
                fault: ConnectionFault::Slicer { average_size, size_variation, .. },
                ..
            } => within("size_variation", *size_variation, 0..=average_size - 1),
            FaultKind::WebSocketClose(WebSocketClose { code, .. }) => {
                let is_reserved = matches!(code, 1004 | 1015..=2999);
                let problem = "must be 1000 to 1014 or 3000 to 4999, and not 1004";
                require(!is_reserved, "code", &format!("{problem}, got {code}"))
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
