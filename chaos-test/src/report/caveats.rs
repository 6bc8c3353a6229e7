//! What is said of a run that passes, whose message nobody reads.

use super::exploration::{Exploration, Note};
use super::{Report, printable, wording};

impl Report {
    /// What limits a pass: plans that were not run, `known` entries, or a link past the proxy.
    pub(crate) fn caveat(&self) -> Option<String> {
        let is_qualified = |it: &&Exploration| it.coverage.is_partial() || !it.known.is_empty();
        let summary = self.exploration().filter(is_qualified).map(|it| it.summary_for(self));
        let bypass =
            self.bypass_note().map(|note| format!("{}: {note}", printable(&self.heading.name)));
        let notes: Vec<_> =
            summary.into_iter().chain(bypass).map(|it| format!("note: {it}")).collect();
        (!notes.is_empty() && self.expectation_met()).then(|| notes.join("\n"))
    }

    fn bypass_note(&self) -> Option<String> {
        let Some(found) = self.exploration() else {
            return wording::bypass_note(&self.plan, &self.log);
        };
        found.notes.iter().find(|note| matches!(note, Note::Bypass(_))).map(ToString::to_string)
    }

    /// Whether the workload ran its course, and nothing reached the proxy.
    #[cfg(feature = "cli")]
    pub(crate) fn saw_no_call(&self) -> bool {
        let log = &self.log;
        log.workload_end().is_some_and(|end| *end != crate::log::WorkloadEnd::Interrupted)
            && log.attempts.is_empty()
            && log.applied_faults.is_empty()
    }

    /// What the command line says beside a verdict, since it qualifies a pass too.
    #[cfg(feature = "cli")]
    pub(crate) fn qualification(&self) -> Option<String> {
        use super::notes::{identical_calls, unserved};

        let doubt = identical_calls(self)
            .filter(|_| self.expectation_met() && self.exploration().is_none());
        let mut notes: Vec<_> =
            self.bypass_note().into_iter().chain(doubt.map(str::to_owned)).collect();
        notes.extend(unserved(self).into_iter().filter(|_| self.expectation_met()));
        notes.extend(wording::long_steps_note(self).filter(|_| self.expectation_met()));
        (!notes.is_empty()).then(|| notes.join("; "))
    }
}
