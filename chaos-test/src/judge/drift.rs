//! Signs that a workload has changed since it was recorded, though the recording still answers it.

use super::checks::writes_in;
use super::{counted, quote, request_label};
use crate::log::{Conclusion, Log};
use crate::plan::Plan;

/// A sentence for each. A fault would explain any of them, so a run with one has none.
pub(crate) fn drift_notes(plan: &Plan, log: &Log) -> Vec<String> {
    let end = log.workload_end().map(|end| end.conclusion(plan));
    if plan.recording.is_none()
        || log.faults_fired() > 0
        || !log.interception.misses.is_empty()
        || !matches!(end, Some(Conclusion::Success { .. }))
    {
        return Vec::new();
    }
    let (usage, label) = (&log.interception.usage, |id| request_label(plan, log.attempt(id)));
    let drift = usage.drift.as_ref().map(|(id, fields)| {
        let fields = quote(fields, &log.secrets);
        format!("{} differs from the recorded call that answered it, in {fields}", label(*id))
    });
    let repeat = writes_in(log, &usage.repeats).next();
    let repeat = repeat.map(|id| format!("{} was sent more often than it was recorded", label(id)));
    let unused = (usage.unused > 0).then(|| {
        format!(
            "{} never asked for",
            counted(usage.unused, "recorded call was", "recorded calls were")
        )
    });
    [drift, repeat, unused].into_iter().flatten().collect()
}
