//! Turns the tally into the report: merges and confirms the failures, and draws the grid.

use std::collections::HashMap;

use super::Explorer;
use super::output::FAILURES_FOLDER;
use super::replay::{Addressing, Replay};
use super::tally::{Group, Tally};
use super::trial::{EarlyStop, Trial};
use crate::log::Log;
use crate::plan::{Error, Outcome};
use crate::report::Report;
use crate::report::exploration::rows::{Confirmation, Grid, GridRow, Mark};
use crate::report::exploration::{Exploration, ExploredFailure, Note, paste};
use crate::report::wording::{request_label, varying_note};

impl Explorer<'_> {
    /// After an early stop nothing more is run, and what has been found is kept.
    pub(super) fn conclude(
        &self,
        baseline: &Trial,
        mut tally: Tally,
        mut stop: Option<EarlyStop>,
    ) -> Result<Report, Error> {
        let is_conclusive = tally.is_conclusive();
        for group in &mut tally.groups {
            stop = stop.or_else(|| self.shrink(group).err());
        }
        let (groups, numbers) = merge(tally.groups);
        let mut failures = Vec::new();
        // The run whose verdict becomes the whole exploration's.
        let mut decisive = None;
        for mut group in groups {
            let mut replay = (self.replay(&group, Addressing::Exact), Confirmation::NotTried);
            if stop.is_none() {
                match self.confirm(&mut group) {
                    Ok(confirmed) => replay = confirmed,
                    Err(why) => stop = Some(why),
                }
            }
            failures.push(self.failure(failures.len() + 1, &group, replay));
            decisive.get_or_insert(group.trial);
        }
        let mut notes = self.notes();
        let mut untested = Vec::<usize>::new();
        let decisive = match (stop, decisive, tally.best_safe_run.filter(|_| !is_conclusive)) {
            (Some(EarlyStop::Error(error)), None, _) => return Err(error),
            (Some(EarlyStop::Error(error)), Some(trial), _) => {
                notes.extend([Note::EndedEarly, Note::Error(error)]);
                trial
            }
            (Some(EarlyStop::Run(trial)), ..) => {
                notes.push(Note::EndedEarly);
                *trial
            }
            (None, Some(trial), _) => trial,
            (None, None, Some(safe)) => {
                notes.push(if safe.applied() { Note::NeverJudged } else { Note::NeverApplied });
                untested.extend(&tally.undecided);
                untested.retain(|&index| safe.applied() && self.passed_untested(&safe, index));
                self.with_only(&safe, &tally.undecided)
            }
            (None, None, None) => self.with_only(baseline, &[]),
        };
        let marks = tally.marks.iter().map(|mark| match *mark {
            Mark::Failed(group) => Mark::Failed(numbers[group]),
            Mark::FailedInPair(group) => Mark::FailedInPair(numbers[group]),
            mark => mark,
        });
        let grid = self.grid(&baseline.log, marks);
        let wanted = match self.plan().expect.outcome {
            Outcome::FailsWith(reason) => Some(reason),
            _ => None,
        };
        let exploration = Exploration { coverage: tally.coverage, grid, failures, notes, wanted };
        let untested = untested.into_iter().map(|index| &self.plan().expect.checks[index]);
        Ok(untested.fold(self.report(&decisive), Report::never_tested).explored(exploration))
    }

    fn failure(
        &self,
        number: usize,
        group: &Group,
        (Replay { rules, expect, .. }, confirmation): (Replay, Confirmation),
    ) -> ExploredFailure {
        let writer = self.search.writer.as_deref();
        let paste = match writer {
            Some(write) => paste::scenario_keys(&rules, &expect, group.trial.plan.seed, write),
            None => paste::attribute(&rules, &expect, &group.trial.plan),
        };
        let name = group.reason.code().to_lowercase();
        ExploredFailure {
            reason: group.reason,
            plans: group.plans,
            confirmation,
            paste,
            scenario: writer.map(|_| format!("{FAILURES_FOLDER}/{number}-{name}.yaml")),
            rules,
            expect,
            report: self.report(&group.trial),
        }
    }

    fn notes(&self) -> Vec<Note> {
        let (search, explore, singles) = (self.search, &self.search.explore, &self.singles);
        let mut notes = Vec::from_iter(varying_note(self.plan()).map(Note::Varying));
        if explore.faults.is_some() {
            let unused = (self.catalogue.iter().enumerate())
                .filter(|(index, _)| singles.iter().all(|step| step.candidate != *index));
            notes.extend(unused.map(|(_, candidate)| Note::SuitsNoCall(candidate.label())));
        } else if self.plan().hang_cap().is_none() {
            notes.push(Note::NoHangs);
        }
        if explore.depth > 1 && singles.len() as u64 > explore.max_runs {
            notes.push(Note::NoPairs);
        }
        if search.jobs() < explore.jobs {
            notes.push(Note::SharedUpstream);
        }
        notes
    }

    fn grid(&self, log: &Log, marks: impl Iterator<Item = Mark>) -> Grid {
        let plan = self.plan();
        let calls: Vec<_> = self.in_scope(log).collect();
        let marks: HashMap<_, _> =
            self.singles.iter().map(|step| (step.attempt, step.candidate)).zip(marks).collect();
        let rows = self.catalogue.iter().enumerate().map(|(index, candidate)| GridRow {
            fault: candidate.label(),
            marks: calls.iter().map(|call| marks.get(&(*call, index)).copied()).collect(),
        });
        Grid {
            calls: calls.iter().map(|call| request_label(plan, log.attempt(*call))).collect(),
            rows: rows.filter(|row| row.marks.iter().any(Option::is_some)).collect(),
        }
    }
}

/// Joins the groups that shrank to one cause, gravest first. Gives each old group's new number.
fn merge(groups: Vec<Group>) -> (Vec<Group>, Vec<usize>) {
    let mut numbers = vec![0; groups.len()];
    let mut groups: Vec<_> = groups.into_iter().enumerate().collect();
    groups.sort_by(|(_, a), (_, b)| (a.cause(), a.size()).cmp(&(b.cause(), b.size())));
    let mut merged: Vec<Group> = Vec::new();
    for (index, group) in groups {
        match merged.last_mut() {
            Some(last) if last.cause() == group.cause() => last.plans += group.plans,
            _ => merged.push(group),
        }
        numbers[index] = merged.len();
    }
    (merged, numbers)
}
