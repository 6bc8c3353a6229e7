//! Faults as data. `table` declares them, and `protocol` and `proxy` carry them out.

mod behaviour;
mod choices;
mod retry_signs;
mod stream_at;
mod table;
mod validate;

pub(crate) use behaviour::{Action, Class, Requirement, WebSocketClose, WorkloadFault};
pub use choices::{Direction, Poison, Provider, RetryHint};
pub(crate) use retry_signs::{VENDOR_HINTS, should_retry};
pub use stream_at::StreamAt;
pub(crate) use table::{ConnectionFault, FAULTS, FaultKind, ReplyEdit, StdioFault, StreamFault};

use super::typed::{Typed, changed_options};
use super::{Argument, Declaration, Error, Invocation, Slot, Value};

type FaultDeclaration = Declaration<fn(&[Argument]) -> Fault>;

/// One way for a dependency to fail.
///
/// A fault is *transient* (the call failed and needs recovery), *permanent* (sending it again
/// unchanged is wrong) or *degrading* (the call completes, unless the client hangs up).
///
/// ```
/// use chaos_test::prelude::*;
///
/// let unavailable = Fault::http_error(503).retry_after(secs(5));
/// let slow = Fault::http_latency(millis(800)).jitter(millis(200));
/// let bad_day = Fault::cascade([unavailable, slow, Fault::http_reset()]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) retryable: Option<bool>,
    pub(crate) provider: Option<Provider>,
    /// Builder methods cannot fail, so the first misuse is kept until validation reports it.
    misuse: Option<Error>,
}

impl Fault {
    fn of(kind: FaultKind) -> Self {
        Self { kind, retryable: None, provider: None, misuse: None }
    }

    pub(crate) fn build(name: &str, arguments: &[Argument]) -> Self {
        let declared = FAULTS.iter().find(|declared| declared.name == name);
        (declared.expect("the name is from the table").build)(arguments)
    }

    /// The constructor's arguments in order, then each option that is not at its default.
    pub(crate) fn invocation(&self) -> Invocation {
        let (name, mut copy) = (self.name(), self.clone());
        let slots = copy.slots();
        let required = slots.iter().filter(|slot| slot.parameter.required);
        let mut arguments: Vec<_> = required.filter_map(Slot::argument).collect();
        arguments.extend(changed_options(&slots, &Self::build(name, &arguments).slots()));
        Invocation { name, arguments }
    }

    pub(crate) fn class(&self) -> Class {
        self.retryable.map_or_else(|| self.behaviour().class, Class::transient_if)
    }

    /// The stages of a cascade, or the fault itself.
    pub(crate) fn stages(&self) -> &[Fault] {
        match &self.kind {
            FaultKind::Cascade { stages, .. } => stages,
            _ => std::slice::from_ref(self),
        }
    }

    /// How many requests this fault takes as one stage.
    pub(crate) fn burst(&self) -> u64 {
        match self.kind {
            FaultKind::Storm { burst_count, .. } => burst_count,
            _ => 1,
        }
    }

    /// Whether its schedule only starts it, after which it hits a run of requests.
    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.kind, FaultKind::Storm { .. } | FaultKind::Cascade { .. })
    }

    pub(crate) fn acts_on_connections(&self) -> bool {
        matches!(self.kind, FaultKind::Connection { .. } | FaultKind::ConnectHang)
    }

    /// How much of the request's body is read before it answers, if that is not all of it.
    pub(crate) fn upload_limit(&self) -> Option<u64> {
        if let FaultKind::Error { after_upload, .. } = self.kind { after_upload } else { None }
    }

    /// Whether any of its stages gives an earlier reply again.
    pub(crate) fn replays(&self) -> bool {
        self.stages().iter().any(|stage| stage.behaviour().action == Some(Action::Replay))
    }

    /// Whether its reply is a model's whole turn, which a client may keep in the history.
    pub(crate) fn ends_a_turn(&self) -> bool {
        matches!(self.kind, FaultKind::LlmEmptyReply | FaultKind::LlmNoChoices | FaultKind::Edit(_))
    }

    /// Whether the model asks for a tool call that cannot be made.
    pub(crate) fn spoils_a_tool_call(&self) -> bool {
        matches!(self.kind, FaultKind::Edit(ReplyEdit::UnknownTool | ReplyEdit::MalformedToolCall))
    }

    /// Whether the client gets a well-formed reply that says something else.
    pub(crate) fn changes_content(&self) -> bool {
        self.behaviour().changes_content
    }

    /// Whether it, or a stage of it, can act on a call over stdio.
    pub(crate) fn applies_to_stdio(&self) -> bool {
        self.stages().iter().any(|stage| {
            matches!(
                stage.kind,
                FaultKind::Stdio(_)
                    | FaultKind::McpToolError
                    | FaultKind::McpRpcError { .. }
                    | FaultKind::Edit(ReplyEdit::Poison { .. })
                    | FaultKind::Workload(_)
            )
        })
    }

    /// Whether it can stand in for the result of a future given to `Chaos::call`.
    pub(crate) fn applies_to_futures(&self) -> bool {
        self.stages().iter().all(|stage| {
            matches!(
                stage.kind,
                FaultKind::Latency { .. }
                    | FaultKind::Error { after_upload: None, .. }
                    | FaultKind::RateLimit { .. }
                    | FaultKind::Hang
                    | FaultKind::Storm { .. }
                    | FaultKind::TokenTimeout { .. }
            )
        })
    }
}

impl Typed for Vec<Fault> {
    fn to_value(&self) -> Value {
        Value::Faults(self.iter().map(Fault::invocation).collect())
    }

    fn from_value(value: Value) -> Option<Self> {
        let Value::Faults(faults) = value else { return None };
        Some(faults.iter().map(|fault| Fault::build(fault.name, &fault.arguments)).collect())
    }
}
