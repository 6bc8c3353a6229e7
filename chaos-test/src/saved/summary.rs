//! A report in a few lines, under the labels that Agent Chaos uses.

use std::fmt;

use super::window_size;
use crate::plan::Verdict;
use crate::report::json::{RecoveryRows, ReportFile, Trigger};
use crate::report::printable;

pub(crate) struct Summary<'a> {
    pub(crate) file: &'a ReportFile,
    pub(crate) reason_code: &'a str,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file;
        writeln!(f, "Scenario: {}", printable(&file.scenario_name))?;
        writeln!(f, "Result: {}\nReason: {}", file.result, self.reason_code)?;
        if file.expectation_met == (file.result == Verdict::Failed) {
            let met = if file.expectation_met { "met" } else { "not met" };
            writeln!(f, "Expectation: {met} (this is a negative control)")?;
        }
        if let Some(exploration) = &file.exploration {
            writeln!(f, "Exploration: {}", exploration.coverage.summary())?;
            for known in &exploration.known {
                writeln!(f, "Known: {}", printable(&known.to_string()))?;
            }
        }
        let mut row = |label: &str, value: &dyn fmt::Display| write!(f, "\n{label:<22} {value}");
        let mut injected = file.faults_injected.to_string();
        // The trigger is the first rule's alone, so with several rules it is no total.
        match file.fault.trigger.as_ref().filter(|_| file.rules.len() <= 1) {
            Some(Trigger::OccurrenceSchedule { scheduled_occurrences, .. }) => {
                injected += &format!("/{}", scheduled_occurrences.len());
            }
            Some(Trigger::SeededProbability {
                window: Some(window),
                evaluated_occurrences,
                ..
            }) => {
                let size = window_size(*window);
                row("Window evaluations:", &format_args!("{evaluated_occurrences}/{size}"))?;
            }
            _ => {}
        }
        let RecoveryRows { successful, required, .. } = file.recovery;
        let ms = file.duration_ms.saturating_add(5);
        row("Faults injected:", &injected)?;
        row("Failed operations:", &file.failed_operations)?;
        row("Retries:", &file.retries_observed)?;
        row("Successful recoveries:", &format_args!("{successful}/{required}"))?;
        row("Duration:", &format_args!("{}.{:02}s", ms / 1000, ms % 1000 / 10))
    }
}
