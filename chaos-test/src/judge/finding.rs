//! What the judge can find. Whatever finds something also words it.

use std::time::Duration;

use crate::log::AttemptId;
use crate::plan::Reason;

/// One thing that is wrong with a run. A report merges like ones into one finding.
#[derive(Clone, Debug)]
pub(crate) struct Violation {
    reason: Reason,
    pub(crate) message: String,
    /// What to change.
    pub(crate) help: Vec<String>,
    /// The workload's own words, which a terminal shows and no report holds.
    pub(crate) excerpt: Vec<(&'static str, String)>,
    /// The attempts that show it, the worst last.
    pub(crate) attempts: Vec<AttemptId>,
    /// Shown in the timeline, beside the last of them.
    pub(crate) note: String,
    /// Keeps apart violations that have one reason and must not be merged.
    pub(crate) kind: String,
    /// A limit of the virtual clock that could have caused it.
    pub(crate) clock_hint: Option<&'static str>,
}

pub(super) fn violation(reason: Reason, message: impl Into<String>, help: &str) -> Violation {
    let (message, help) = (message.into(), vec![help.to_owned()]);
    let (excerpt, attempts, note, kind) = Default::default();
    Violation { reason, message, help, excerpt, attempts, note, kind, clock_hint: None }
}

impl Violation {
    pub(crate) fn reason(&self) -> Reason {
        self.reason
    }

    pub(super) fn at(
        self,
        attempts: impl IntoIterator<Item = AttemptId>,
        note: impl Into<String>,
    ) -> Self {
        Self { attempts: attempts.into_iter().collect(), note: note.into(), ..self }
    }

    pub(super) fn kind(self, kind: impl ToString) -> Self {
        Self { kind: kind.to_string(), ..self }
    }

    /// For a wait that was too short.
    pub(super) fn after_waiting(self, wait: Duration) -> Self {
        let hint = "if the client does wait: std::thread::sleep takes no time on the virtual clock, so use tokio::time::sleep";
        Self { clock_hint: wait.is_zero().then_some(hint), ..self }
    }

    /// For a workload that went on until it was stopped.
    pub(super) fn endless(self) -> Self {
        let hint = "std::time::Instant and SystemTime stay real on the virtual clock, so a time budget built on them \
                    hardly runs down: use tokio::time::Instant, or limit the attempts";
        Self { clock_hint: Some(hint), ..self }
    }
}

/// Why a check could not be judged, and what would give it enough.
#[derive(Clone, Debug)]
pub(crate) struct MissingEvidence {
    pub(crate) what: String,
    pub(crate) help: &'static str,
}

pub(super) fn missing(what: impl Into<String>, help: &'static str) -> MissingEvidence {
    MissingEvidence { what: what.into(), help }
}

pub(super) fn unreadable_body() -> MissingEvidence {
    missing(
        "a request's body was too large, compressed, unfinished or not quite JSON, so it could not be read",
        "target the request by its path or headers, or send plain JSON",
    )
}
