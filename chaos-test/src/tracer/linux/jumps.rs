//! Decides when the clock jumps, and how far.

use std::time::{Duration, Instant};

use super::tracees::Tracees;
use crate::tolerances::{
    EXACT_JUMPS, EXACT_SHARE_OF_TIMEOUT, LONGEST_SILENCE, MOST_SKIPPED, STEP_SHARE, TIME_TO_SETTLE,
};
use crate::tracer::TracedRun;

/// The time since the last traffic.
#[derive(Default)]
struct Silence {
    traffic: u64,
    since: Duration,
    jumps: u32,
    /// When everything was first found asleep in it.
    idle_at: Option<Instant>,
}

pub(super) struct Jumps<R> {
    run: R,
    silence: Silence,
    /// The programs' activity when the proxy last looked for clients that have left.
    looked_at: Option<(usize, u64)>,
    /// The real time that may still go into exact jumps, beyond the first of each silence.
    allowance: Duration,
    last_jump: Instant,
}

impl<R: TracedRun> Jumps<R> {
    pub(super) fn new(run: R) -> Self {
        let allowance = run.timeout() / EXACT_SHARE_OF_TIMEOUT;
        Self {
            run,
            silence: Silence::default(),
            looked_at: None,
            allowance,
            last_jump: Instant::now(),
        }
    }

    /// Wakes whatever is due, or else jumps if it may. Says whether it did either.
    pub(super) fn advance(&mut self, all: &mut Tracees) -> bool {
        wake_due(all) || self.jump(all).is_some()
    }

    fn jump(&mut self, all: &mut Tracees) -> Option<()> {
        let time = all.time.clone();
        // A socket's timeout counts from the look that finds its wait, so a hold does not put that off.
        if time.is_held() && all.socket_timeouts.is_empty() {
            return None;
        }
        // If `has_slept_since` finds the same activity below, all that is read meanwhile is of one moment.
        let activity = all.activity().filter(|_| !time.is_held())?;
        let (traffic, now) = (self.run.traffic(), time.elapsed());
        if traffic != self.silence.traffic {
            self.silence = Silence { traffic, since: now, ..Silence::default() };
        }
        let limit = Some(self.run.limit()).filter(|limit| *limit > now)?;
        let idle = all.idle_timers();
        self.run.note_obstacle(idle.as_ref().err().cloned());
        let timer_files = idle.ok()?;
        if self.silence.idle_at.get_or_insert_with(Instant::now).elapsed() < TIME_TO_SETTLE
            || all.peers.has_bytes_under_way(*all.threads.keys().next()?)
        {
            return None;
        }
        if self.looked_at.replace(activity.programs) != Some(activity.programs)
            && time.ring(|at| at.is_none())
        {
            return Some(());
        }
        let programs = all.deadlines().chain(timer_files.iter().map(|it| it.deadline)).min();
        let harness = time.next_timer().map_or(limit, |next| next.min(limit));
        let next = programs.map_or(harness, |programs| programs.min(harness));
        let is_exact = next <= now || self.is_exact(now);
        let target = if is_exact { next } else { self.silence.long_step(now, next, harness) };
        if !all.has_slept_since(activity) {
            return None;
        }

        if target > self.silence.since + LONGEST_SILENCE && target < harness
            || target == Duration::MAX
        {
            self.run.is_out_of_timers();
            return None;
        }
        if target > MOST_SKIPPED {
            self.run.note_obstacle(Some("it has skipped as much as it can".to_owned()));
            return None;
        }
        all.jump(target.checked_sub(time.elapsed())?, &timer_files);
        let took = std::mem::replace(&mut self.last_jump, Instant::now()).elapsed();
        if is_exact && self.silence.jumps >= EXACT_JUMPS {
            self.allowance = self.allowance.saturating_sub(took);
        }
        if target > next {
            self.run.note_a_long_step();
        }
        self.silence.jumps += 1;
        wake_due(all);
        Some(())
    }

    /// A jump past a timer stretches a wait that is made of many short ones, so it is a last resort.
    fn is_exact(&self, now: Duration) -> bool {
        self.silence.jumps < EXACT_JUMPS
            || !self.allowance.is_zero() && now - self.silence.since < self.run.exact_for()
    }
}

fn wake_due(all: &mut Tracees) -> bool {
    let now = all.time.elapsed();
    all.wake_due(now) | all.time.ring(|at| at.is_some_and(|at| at <= now))
}

impl Silence {
    /// Where to jump for programs that keep ticking, from the next timer and that of the harness.
    fn long_step(&self, now: Duration, next: Duration, harness: Duration) -> Duration {
        // A client whose timeout ends just before the harness's timer must get to act first.
        let step = ((now - self.since) / STEP_SHARE).min(harness.saturating_sub(now) / 2);
        next.max(now + step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{millis, secs};

    /// The times at which a program that wakes every `tick` is woken, up to the harness's timer.
    fn landings(tick: Duration, harness: Duration) -> Vec<Duration> {
        let (silence, mut all) = (Silence::default(), vec![Duration::ZERO]);
        while let Some(&now) = all.last().filter(|now| **now < harness) {
            all.push(silence.long_step(now, harness.min(now + tick), harness));
        }
        all
    }

    #[test]
    fn an_hour_takes_hundreds_of_steps_that_are_each_at_most_a_hundredth_late() {
        let all = landings(millis(20), secs(3600));
        assert!(all.len() < 1000, "{}", all.len());
        assert!(all.windows(2).all(|it| it[1] - it[0] <= millis(20).max(it[0] / 100)));
    }

    #[test]
    fn the_harness_timer_is_neither_passed_nor_reached_in_a_long_step() {
        let all = landings(millis(20), secs(600));
        let [.., before, last] = all[..] else { panic!() };
        assert_eq!(last, secs(600));
        assert!(last - before <= millis(20));
    }
}
