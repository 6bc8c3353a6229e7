//! The words for plans, attempts and findings.

mod attempt;
mod clock;
mod difference;
mod lack;
mod plan;
mod problem;
mod row_note;
mod rule;

use std::mem::discriminant;
use std::sync::Arc;

pub(crate) use attempt::{failure_kind, request_label, result_label};
pub(super) use clock::virtual_clock_hints;
pub(crate) use plan::{fault_label, rule_label, schedule_label, value_label};
pub(super) use problem::ending_label;
pub(super) use row_note::row_note;
pub(super) use rule::{progress_label, replay_hint};

use super::{Finding, Report, printable, redact};
use crate::judge::{Offence, Problem};
use crate::log::{Log, WorkloadEnd};

/// Words each offence, and merges those that differ only in which attempts they are about.
pub(super) fn findings(report: &Report, baselines: &[Arc<Log>]) -> Vec<Finding> {
    let alike = |a: &Offence, b: &Offence| {
        discriminant(&a.problem) == discriminant(&b.problem)
            && !a.attempts.is_empty()
            && !matches!(a.problem, Problem::NotApplicable(_) | Problem::NotTriggered { .. })
    };
    let finding = |group: &[Offence]| {
        let (mut message, help) = problem::explain(report, &group[0], baselines);
        if group.len() > 1 {
            message += &format!(", and {} more like it", group.len() - 1);
        }
        let mut attempts: Vec<_> =
            group.iter().flat_map(|offence| &offence.attempts).copied().collect();
        attempts.sort_unstable();
        attempts.dedup();
        let help = help.iter().map(|line| printable(line)).collect();
        Finding { reason: group[0].reason(), message: printable(&message), help, attempts }
    };
    report.judgement.offences.chunk_by(alike).map(finding).collect()
}

/// How the workload ended, in its own words where it left any.
pub(super) fn workload_label(report: &Report) -> Option<String> {
    let quote = |text: &str| redact::quote(text, &report.log.secrets);
    Some(match report.log.workload_end()? {
        WorkloadEnd::Returned { .. } => "returned Ok".to_owned(),
        WorkloadEnd::Failed { error } => format!("returned Err: {}", quote(error)),
        WorkloadEnd::Panicked { message } => format!("panicked: {}", quote(message)),
        WorkloadEnd::Exited { code, .. } => format!("exited with code {code}"),
        WorkloadEnd::Signalled { signal } => format!("was killed by signal {signal}"),
        WorkloadEnd::TimedOut => "was still running at the deadline".to_owned(),
        WorkloadEnd::Interrupted => "was interrupted".to_owned(),
        WorkloadEnd::Stopped => "was stopped".to_owned(),
    })
}

/// `1 match`, `2 matches`.
pub(crate) fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `1, 2, 5`, cut short when it is long.
fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
