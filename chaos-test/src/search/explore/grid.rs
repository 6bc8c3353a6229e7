//! Draws the grid of calls by faults, and keeps the run behind each of its cells.

use std::collections::{BTreeMap, HashMap};

use super::Explorer;
use super::trial::Trial;
use crate::log::Log;
use crate::report::exploration::CELLS_FOLDER;
use crate::report::exploration::cell::{self, CellRun};
use crate::report::exploration::columns::call_labels;
use crate::report::exploration::rows::{CellRow, Grid, GridRow, Mark};

impl Explorer<'_> {
    /// What is kept of a single's run, since the logs of all the runs would not fit in memory.
    pub(super) fn cell_run(&self, trial: &Trial) -> CellRun {
        let logs = self.baselines.iter().chain([&trial.log]);
        let mut secrets: Vec<_> = logs.flat_map(|log| log.secrets.iter().cloned()).collect();
        secrets.extend_from_slice(&trial.log.command_secrets);
        CellRun {
            timeline: cell::timeline(&trial.whole_report()),
            output: trial.capture.output(&trial.log, &secrets),
            messages: trial.capture.take_messages(),
        }
    }

    /// `marks` and `runs` go by the index of a single.
    pub(super) fn grid(
        &self,
        baseline: &Log,
        marks: &[Mark],
        mut runs: BTreeMap<usize, CellRun>,
    ) -> (Grid, Vec<CellRow>) {
        let calls: Vec<_> = self.in_scope(baseline).collect();
        let singles: HashMap<_, _> =
            self.singles.iter().map(|step| (step.attempt, step.candidate)).zip(0..).collect();
        let (mut rows, mut cells) = (Vec::new(), Vec::new());
        for (index, candidate) in self.catalogue.iter().enumerate() {
            let own: Vec<Option<usize>> =
                calls.iter().map(|call| singles.get(&(*call, index)).copied()).collect();
            if own.iter().all(Option::is_none) {
                continue;
            }
            let marks = own.iter().map(|single| Some(marks[(*single)?])).collect();
            rows.push(GridRow { fault: candidate.label(), marks });
            let (row, name) = (rows.len(), candidate.fault.name());
            for (call, single) in (1..).zip(own) {
                let Some(run) = single.and_then(|single| runs.remove(&single)) else { continue };
                let file = format!("{CELLS_FOLDER}/{call}-{row}-{name}.txt");
                let CellRun { timeline, output, messages } = run;
                cells.push(CellRow {
                    call,
                    row,
                    file,
                    timeline,
                    output,
                    messages: messages.into(),
                });
            }
        }
        (Grid { calls: call_labels(self.plan(), baseline, &calls), rows }, cells)
    }
}
