//! Runs the plans.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::plans::{Aftermath, Sample, Ticket};
use super::step::Step;
use super::tally::Tally;
use super::trial::{Halt, Trial};
use super::{Explorer, Progress};
use crate::report::exploration::rows::Mark;

pub(super) struct Sweep<'a> {
    explorer: &'a Explorer<'a>,
    singles: &'a [Step],
    tally: Mutex<&'a mut Tally>,
    progress: Progress<'a>,
    done: AtomicU64,
    planned: AtomicU64,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(
        explorer: &'a Explorer<'a>,
        singles: &'a [Step],
        tally: &'a mut Tally,
        progress: Progress<'a>,
    ) -> Self {
        let (done, planned) = Default::default();
        Self { explorer, singles, tally: Mutex::new(tally), progress, done, planned }
    }

    /// Single faults come first, and pairs share what is left of `max_runs`.
    pub(super) fn run(&self) -> Result<(), Halt> {
        let search = self.explorer.search;
        let (explore, seed) = (&search.explore, search.setup.plan.seed);
        let is_own = |ticket: &Ticket| ticket.belongs_to(explore.shard);
        let mut tickets = self.take(Sample::of_singles(seed, explore.max_runs, self.singles));
        let room = explore.max_runs - tickets.len() as u64;
        if explore.depth > 1 && self.singles.len() as u64 <= explore.max_runs {
            // Every shard runs every single, since only that tells it which pairs there are.
            let aftermaths = self.find_aftermaths(&tickets)?;
            tickets = self.take(Sample::of_pairs(seed, room, self.singles, &aftermaths));
        }
        let (own, others): (Vec<_>, Vec<_>) = tickets.into_iter().partition(is_own);
        self.run_all(&own, |_, _| {})?;
        // A check that this shard could not judge is no failure if another shard can.
        for ticket in others.chunks(1) {
            if self.tally().is_conclusive() {
                break;
            }
            self.run_all(ticket, |_, _| {})?;
        }
        Ok(())
    }

    fn take(&self, sample: Sample) -> Vec<Ticket> {
        self.tally().coverage.left_out += sample.left_out;
        sample.into_tickets()
    }

    fn find_aftermaths(&self, tickets: &[Ticket]) -> Result<Vec<Option<Aftermath>>, Halt> {
        let index: HashMap<_, _> = self.singles.iter().map(Step::key).zip(0..).collect();
        let found = Mutex::new(Vec::from_iter(self.singles.iter().map(|_| None)));
        self.run_all(tickets, |ticket, trial| {
            if trial.cause().is_none() && trial.mark() != Mark::NotApplied {
                let is_free = |id| trial.log.attempt(id).applied_faults.is_empty();
                let aftermath = Aftermath::new(self.explorer.steps(&trial.log), &index, is_free);
                lock(&found)[ticket.first] = Some(aftermath);
            }
        })?;
        Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn run_all(
        &self,
        tickets: &[Ticket],
        look: impl Fn(&Ticket, &Trial) + Sync,
    ) -> Result<(), Halt> {
        self.planned.fetch_add(tickets.len() as u64, Ordering::Relaxed);
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(ticket) = tickets.get(next.fetch_add(1, Ordering::Relaxed)) {
                let stop_the_others = |_: &Halt| next.store(tickets.len(), Ordering::Relaxed);
                self.run_one(ticket, &look).inspect_err(stop_the_others)?;
            }
            Ok(())
        };
        let jobs = self.explorer.search.jobs().min(tickets.len() as u64);
        thread::scope(|scope| {
            // A thread that cannot be had only makes it slower.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let workers: Vec<_> = (1..jobs).filter_map(spawn).collect();
            workers.into_iter().fold(work(), |ended, worker| {
                ended.and(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }

    fn run_one(&self, ticket: &Ticket, look: &impl Fn(&Ticket, &Trial)) -> Result<(), Halt> {
        let steps = ticket.steps(self.singles);
        let trial = self.explorer.attempt(&steps)?;
        look(ticket, &trial);
        let mut tally = self.tally();
        tally.learn(self.explorer, &trial);
        if ticket.belongs_to(self.explorer.search.explore.shard) {
            tally.record(ticket, steps, trial);
        }
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        (self.progress)(done, self.planned.load(Ordering::Relaxed), tally.coverage.failed);
        Ok(())
    }

    fn tally(&self) -> MutexGuard<'_, &'a mut Tally> {
        lock(&self.tally)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
