//! Applies a rule's schedule to each of its matches.

use std::collections::HashMap;
use std::time::Duration;

use crate::log::Digest;
use crate::plan::{Schedule, ScheduleKind, millionths};

/// A schedule, and what it must remember of earlier matches.
pub(crate) struct Selector {
    kind: ScheduleKind,
    seed: u64,
    first_match: Option<Duration>,
    attempts_of_call: HashMap<Digest, u64>,
}

impl Selector {
    pub(crate) fn new(schedule: &Schedule, test_seed: u64, rule: usize) -> Self {
        let seed = schedule.seed_in(test_seed, rule);
        Self {
            kind: schedule.kind.clone(),
            seed,
            first_match: None,
            attempts_of_call: HashMap::new(),
        }
    }

    /// To be asked once for each match, in order.
    pub(crate) fn selects(&mut self, occurrence: u64, now: Duration, call: Option<Digest>) -> bool {
        let selects = self.would_select(occurrence, now, call);
        self.first_match.get_or_insert(now);
        if let ScheduleKind::FirstAttempts(_) = self.kind {
            *self.attempts_of_call.entry(call.unwrap_or_default()).or_default() += 1;
        }
        selects
    }

    /// The same for a match that has yet to be counted.
    pub(super) fn would_select(
        &self,
        occurrence: u64,
        now: Duration,
        call: Option<Digest>,
    ) -> bool {
        let since_first_match = now.saturating_sub(self.first_match.unwrap_or(now));
        match &self.kind {
            ScheduleKind::Occurrences(list) => list.binary_search(&occurrence).is_ok(),
            ScheduleKind::Range { from, to } => {
                (*from..=to.unwrap_or(u64::MAX)).contains(&occurrence)
            }
            ScheduleKind::Every(n) => occurrence.is_multiple_of(*n),
            ScheduleKind::FirstAttempts(count) => {
                self.attempts_of_call.get(&call.unwrap_or_default()).is_none_or(|made| made < count)
            }
            ScheduleKind::During(span) => span.contains(&since_first_match),
            ScheduleKind::Probability { probability, window, .. } => {
                window.as_ref().is_none_or(|window| window.contains(&occurrence))
                    && draws(millionths(*probability), self.seed, occurrence)
            }
        }
    }
}

/// Agent Chaos's rule: the hash, as a big-endian integer, is below millionths × 2^256 / 10^6.
fn draws(millionths: u64, seed: u64, occurrence: u64) -> bool {
    const MILLION: u64 = 1_000_000;
    let mut remainder = millionths;
    let threshold = [(); 32].map(|()| {
        let dividend = remainder * 256;
        remainder = dividend % MILLION;
        (dividend / MILLION) as u8
    });
    millionths >= MILLION
        || Digest::of(format!("agentchaos-probability-v1:{seed}:{occurrence}")).0 < threshold
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::plan::millis;
    use crate::seeded;

    /// The selections among `count` matches that come 10 ms apart.
    fn selected(schedule: impl Into<Schedule>, count: u64) -> Vec<u64> {
        let mut selector = Selector::new(&schedule.into(), 0, 0);
        (1..=count).filter(|n| selector.selects(*n, millis(990 + n * 10), None)).collect()
    }

    #[test]
    fn a_probability_picks_what_agent_chaos_picks() {
        assert_eq!(selected(Schedule::probability(0.5).seed(10), 6), [2, 4]);
        assert_eq!(selected(Schedule::probability(1.0).window(2..=4), 6), [2, 3, 4]);
    }

    #[test]
    fn a_probability_counts_to_its_sixth_decimal() {
        // The hash for seed 10 and match 1 is 0.83150509 of 2^256.
        let picks = |probability| selected(Schedule::probability(probability).seed(10), 1).len();
        assert_eq!((picks(0.831_505), picks(0.831_506)), (0, 1));
    }

    #[test]
    fn an_outage_is_timed_from_the_first_match_and_excludes_its_end() {
        assert_eq!(selected(Schedule::during(millis(10)..millis(40)), 9), [2, 3, 4]);
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_list_selects_itself(list in btree_set(1..40u64, 1..8)) {
            let list: Vec<_> = list.into_iter().collect();
            prop_assert_eq!(selected(list.clone(), 50), list);
        }

        #[test]
        fn ranges_and_strides_select_their_members(from in 1..20u64, length in 0..20u64) {
            let to = from + length;
            prop_assert_eq!(selected(from..=to, 50), (from..=to).collect::<Vec<_>>());
            prop_assert_eq!(selected(from..to + 1, 50), (from..=to).collect::<Vec<_>>());
            prop_assert_eq!(selected(from.., 50), (from..=50).collect::<Vec<_>>());
            prop_assert_eq!(selected(Schedule::every(from), 50), (from..=50).step_by(from as usize).collect::<Vec<_>>());
        }

        #[test]
        fn first_attempts_ignores_the_interleaving(calls in vec(0..5u8, 0..40), count in 1..4u64) {
            let mut selector = Selector::new(&Schedule::first_attempts(count), 0, 0);
            for (index, call) in calls.iter().enumerate() {
                let earlier = calls[..index].iter().filter(|other| *other == call).count() as u64;
                let picked = selector.selects(index as u64 + 1, millis(0), Some(Digest::of([*call])));
                prop_assert_eq!(picked, earlier < count);
            }
        }

        #[test]
        fn a_higher_probability_picks_more_at_about_its_rate(seed: u64, percent in 1..90u32) {
            let picks = |percent| selected(Schedule::probability(f64::from(percent) / 100.0).seed(seed), 400);
            let (fewer, more) = (picks(percent), picks(percent + 10));
            prop_assert!(fewer.iter().all(|n| more.contains(n)));
            prop_assert!(fewer.len().abs_diff(percent as usize * 4) < 50);
        }
    }
}
