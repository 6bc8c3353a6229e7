//! Turns the tally into the report: merges and confirms the failures, and settles the verdict.

use super::Explorer;
use super::output::FAILURES_FOLDER;
use super::replay::{Addressing, Replay};
use super::tally::{Group, Tally};
use super::trial::{EarlyStop, Trial};
use crate::judge::{MissingEvidence, doubt_about_bans, drift_notes, unserved_notes};
use crate::plan::{Error, Outcome};
use crate::report::Report;
use crate::report::exploration::rows::{Confirmation, KnownStatus, Mark};
use crate::report::exploration::{Exploration, ExploredFailure, Note, Objection, paste};
use crate::report::wording::{bypass_note, varying_note};

impl Explorer<'_> {
    /// After an early stop nothing more is run, and what has been found is kept.
    pub(super) fn conclude(
        &self,
        baseline: &Trial,
        mut tally: Tally,
        mut stop: Option<EarlyStop>,
    ) -> Result<Report, Error> {
        for group in &mut tally.groups {
            stop = stop.or_else(|| self.shrink(group).err());
        }
        let (groups, numbers) = merge(std::mem::take(&mut tally.groups));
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
        let bypass = bypass_note(self.plan(), &baseline.log).or(tally.bypass.take());
        notes.extend(bypass.map(Note::Bypass));
        // A reply with a condition may be meant for a fault.
        let unserved = unserved_notes(self.plan(), &baseline.log, |reply| !reply.is_conditional);
        notes.extend(unserved.into_iter().map(Note::Unserved));
        notes.extend(drift_notes(self.plan(), &baseline.log).into_iter().map(Note::Unserved));
        notes.extend((tally.unasked_crashes > 0).then_some(Note::Crashes(tally.unasked_crashes)));
        notes.extend(tally.obstacle_to_jumps.take().map(Note::NoJumps));
        if stop.is_some() {
            tally.known_outcomes.doubt_all();
        }
        let mut known = tally.known_outcomes.rows();
        for row in &mut known {
            row.target = self.plan().redact.text(&row.target);
            row.message = row.message.as_ref().map(|message| self.plan().redact.text(message));
        }
        let gone = known.iter().filter(|row| row.status == KnownStatus::Gone);
        let mut objections: Vec<_> = gone.map(Objection::Gone).collect();
        let decisive = match (stop, decisive) {
            (Some(EarlyStop::Error(error)), None) => return Err(error),
            (Some(EarlyStop::Error(error)), Some(trial)) => {
                notes.extend([Note::EndedEarly, Note::Error(error)]);
                trial
            }
            (Some(EarlyStop::Run(trial)), _) => {
                notes.push(Note::EndedEarly);
                *trial
            }
            (None, Some(trial)) => trial,
            (None, None) => self.without_a_failure(baseline, &tally, &mut notes, &mut objections),
        };
        let marks = tally.marks.iter().map(|mark| match *mark {
            Mark::Failed(group) => Mark::Failed(numbers[group]),
            Mark::FailedInPair(group) => Mark::FailedInPair(numbers[group]),
            mark => mark,
        });
        let (grid, cells) = self.grid(&baseline.log, &marks.collect::<Vec<_>>(), tally.cells);
        let wanted = match self.plan().expect.outcome {
            Outcome::FailsWith(reason) => Some(reason),
            _ => None,
        };
        let (coverage, known) = (tally.coverage, known.clone());
        let exploration = Exploration { coverage, grid, cells, failures, known, notes, wanted };
        Ok(self.report(&decisive).explored(exploration, &objections))
    }

    /// The run that stands for an exploration in which none failed. That is a pass only if enough
    /// was tried.
    fn without_a_failure<'a>(
        &'a self,
        baseline: &Trial,
        tally: &Tally,
        notes: &mut Vec<Note>,
        objections: &mut Vec<Objection<'a>>,
    ) -> Trial {
        let (explore, checks) = (&self.search.explore, &self.plan().expect.checks);
        let is_short = !tally.is_conclusive() || tally.coverage.unmet > Some(0);
        let spent = explore.budget.filter(|_| tally.ran_out_of_time && is_short);
        objections.extend(spent.map(Objection::OutOfTime));
        // A tool call that is never served shows only in a run where nothing fails.
        let of_baseline =
            doubt_about_bans(&baseline.plan, &baseline.log).map(|doubt| MissingEvidence {
                what: format!("never_calls could not be judged: {}", doubt.what),
                ..doubt
            });
        if let Some(doubt) =
            of_baseline.as_ref().or(tally.doubt.as_ref()).filter(|_| tally.is_conclusive())
        {
            objections.push(Objection::InDoubt(doubt.clone()));
        }
        let safe =
            tally.best_safe_run.as_ref().filter(|_| spent.is_none() && !tally.is_conclusive());
        let Some(safe) = safe else { return self.with_only(baseline, &[]) };
        if !safe.applied() {
            notes.push(Note::NeverApplied);
            return self.with_only(safe, &tally.undecided);
        }
        notes.push(Note::NeverJudged);
        // A run with a known finding cannot show that a check is inconclusive.
        let can_show_it = safe.accepted.is_empty() && !tally.undecided.is_empty();
        let untested =
            tally.undecided.iter().filter(|it| !can_show_it || self.passed_untested(safe, **it));
        objections.extend(untested.map(|index| Objection::NeverTested(&checks[*index])));
        let undemanded = tally.undemanded.iter().map(|index| &explore.must_survive[*index]);
        objections.extend(undemanded.map(Objection::NeverDemanded));
        match can_show_it {
            true => self.with_only(safe, &tally.undecided),
            false => self.with_only(baseline, &[]),
        }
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
            paste: group.trial.plan.redact.text(&paste),
            known_entry: paste::known(self.entries_for(&group.sightings, group.reason), writer),
            scenario: writer.map(|_| format!("{FAILURES_FOLDER}/{number}-{name}.yaml")),
            rules,
            expect,
            report: self.report(&group.trial),
        }
    }

    fn notes(&self) -> Vec<Note> {
        let (search, explore, singles) = (self.search, &self.search.explore, &self.singles);
        let mut notes = Vec::from_iter(varying_note(self.plan()).map(Note::Varying));
        let is_own = |fault| explore.faults.is_some() || explore.with.contains(fault);
        let unused = self.catalogue.iter().enumerate().filter(|(index, candidate)| {
            is_own(&candidate.fault) && singles.iter().all(|step| step.candidate != *index)
        });
        notes.extend(unused.map(|(_, candidate)| Note::SuitsNoCall(candidate.label())));
        if explore.faults.is_none() && self.plan().hang_cap().is_none() {
            notes.push(Note::NoHangs);
        }
        if explore.depth > 1 && singles.len() as u64 > explore.max_runs {
            notes.push(Note::NoPairs);
        }
        if search.saves_bodies {
            notes.push(Note::BodiesSaved);
        }
        if search.jobs() < explore.jobs {
            notes.push(Note::SharedUpstream);
        }
        notes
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
            Some(last) if last.cause() == group.cause() => last.absorb(group),
            _ => merged.push(group),
        }
        numbers[index] = merged.len();
    }
    (merged, numbers)
}
