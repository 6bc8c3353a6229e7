//! What fails an exploration as a whole, though no one run of it has failed.

use std::time::Duration;

use super::rows::KnownRow;
use crate::judge::MissingEvidence;
use crate::plan::{Brief, Check, MustSurvive, Reason, Redaction};
use crate::report::{Finding, printable};

pub(crate) enum Objection<'a> {
    Gone(&'a KnownRow),
    /// The budget ran out before enough had been tried.
    OutOfTime(Duration),
    /// No run put the check to the test.
    NeverTested(&'a Check),
    NeverDemanded(&'a MustSurvive),
    /// Some run may have had a finding, and its traffic does not tell.
    InDoubt(MissingEvidence),
}

impl Objection<'_> {
    pub(super) fn finding(&self, redact: &Redaction) -> Finding {
        let (reason, (message, help)) = match self {
            Self::Gone(known) => (Reason::KnownFindingGone, gone(known)),
            Self::OutOfTime(budget) => (Reason::CheckInconclusive, out_of_time(*budget)),
            Self::NeverTested(check) => (Reason::CheckInconclusive, never_tested(check)),
            Self::NeverDemanded(demand) => (Reason::CheckInconclusive, never_demanded(demand)),
            Self::InDoubt(MissingEvidence { what, help }) => {
                (Reason::CheckInconclusive, (what.clone(), *help))
            }
        };
        let (message, help) = (printable(&redact.text(&message)), vec![help.to_owned()]);
        Finding { reason, message, help, attempts: Vec::new() }
    }
}

fn gone(known: &KnownRow) -> (String, &'static str) {
    let message = format!("the known {} no longer occurs", known.subject());
    (message, "remove its `known` entry, so that the finding fails the test if it comes back")
}

fn out_of_time(budget: Duration) -> (String, &'static str) {
    let message = format!("the budget of {} ran out before enough had been tried", Brief(budget));
    (message, "raise the budget, or run less: narrow `target`, or use `skip`, `without` or shards")
}

fn never_tested(check: &Check) -> (String, &'static str) {
    let missing = match check {
        Check::MinAttempts(least) => format!("no transient fault called for {least} attempts"),
        Check::FallsBackTo(_) => "no outage left a call failed".to_owned(),
        Check::ErrorContains(_) => "the workload never reported a failure".to_owned(),
        _ => "no run gave it enough to judge".to_owned(),
    };
    let help = "add an outage to `faults`, such as rate_limit_storm(100), or raise max_runs";
    (format!("{} could not be judged: {missing}", check.key()), help)
}

fn never_demanded(demand: &MustSurvive) -> (String, &'static str) {
    let message = format!("must_survive could not be judged: no run had {demand}");
    (message, "raise max_runs, or name a fault that applies to these calls")
}
