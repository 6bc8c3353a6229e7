//! Backoff and jitter. Both must accept every honest policy, so they fire only on waits that are
//! too alike to be chance.

use std::time::Duration;

use super::Checked;
use crate::judge::{Case, Lack, Problem};
use crate::log::{AttemptId, Chain};
use crate::plan::{Clock, millis};

const WAITS_NEEDED: usize = 5;
const CALLS_NEEDED: usize = 10;
/// Calls whose first failures fall within this span failed together.
const TOGETHER: Duration = millis(1000);

/// How far two equal waits may seem to differ.
fn noise(clock: Clock) -> Duration {
    match clock {
        Clock::Virtual => millis(1),
        Clock::Real => millis(4),
    }
}

/// The waits that the client chose itself, each with the retry that ended it.
fn own_waits<'a>(
    case: &'a Case<'_>,
    chain: &'a Chain,
) -> impl Iterator<Item = (Duration, AttemptId)> {
    chain.links().filter_map(|(failed, retry)| {
        let failed = case.log.attempt(failed);
        let hinted = failed.failure()?.hint.is_some_and(|hint| !hint.wait.is_zero());
        (!hinted).then(|| (failed.gap_to(case.log.attempt(retry)), retry))
    })
}

pub(super) fn backoff(case: &Case<'_>) -> Checked {
    let mut most = 0;
    let mut found = Vec::new();
    for chain in &case.pairing.chains {
        let waits: Vec<_> = own_waits(case, chain).map(|(wait, _)| wait).collect();
        most = most.max(waits.len());
        if waits.len() >= WAITS_NEEDED
            && let Some(wait) = constant_wait(&waits, case.plan.clock)
        {
            let immediate = wait <= noise(case.plan.clock);
            found.push(Problem::NoBackoff { wait, immediate }.at(chain.attempts.iter().copied()));
        }
    }
    if most < WAITS_NEEDED {
        Err(Lack::Waits { seen: most, needed: WAITS_NEEDED })
    } else {
        Ok(found)
    }
}

/// The wait, if all of them are the same one.
fn constant_wait(waits: &[Duration], clock: Clock) -> Option<Duration> {
    let mut sorted = waits.to_vec();
    sorted.sort_unstable();
    // A busy machine only ever lengthens a wait, so the longest fifth prove nothing.
    let stalls = if clock == Clock::Real { sorted.len() / 5 } else { 0 };
    let (shortest, longest) = (sorted[0], sorted[sorted.len() - 1 - stalls]);
    (longest - shortest <= noise(clock) + shortest / 50).then_some(shortest)
}

pub(super) fn jitter(case: &Case<'_>) -> Checked {
    let mut first_waits: Vec<_> = (case.pairing.chains.iter())
        .filter_map(|chain| {
            let (failed, retry) = chain.links().next()?;
            let failed = case.log.attempt(failed);
            Some((failed.ended()?.at, failed.gap_to(case.log.attempt(retry)), retry))
        })
        .collect();
    first_waits.sort_unstable();
    let mut most = 0;
    let mut found = Vec::new();
    let mut rest = first_waits.as_slice();
    while let Some((start, ..)) = rest.first() {
        let size = rest.partition_point(|(failed_at, ..)| *failed_at <= *start + TOGETHER);
        most = most.max(size);
        if size < CALLS_NEEDED {
            rest = &rest[1..];
            continue;
        }
        let (group, later) = rest.split_at(size);
        rest = later;
        let waits: Vec<_> = group.iter().map(|(_, wait, _)| *wait).collect();
        if let Some(wait) = shared_wait(&waits, case.plan.clock) {
            found.push(
                Problem::NoJitter { calls: size, wait }.at(group.iter().map(|(.., retry)| *retry)),
            );
        }
    }
    if most < CALLS_NEEDED {
        Err(Lack::CallsFailingTogether { seen: most, needed: CALLS_NEEDED })
    } else {
        Ok(found)
    }
}

/// The wait, if nearly all the calls chose the same one.
fn shared_wait(waits: &[Duration], clock: Clock) -> Option<Duration> {
    let mut sorted = waits.to_vec();
    sorted.sort_unstable();
    let (nearly_all, width) = match clock {
        Clock::Virtual => (sorted.len() - sorted.len() / 10, noise(clock)),
        // Retries that set off together still queue up at the proxy.
        Clock::Real => (sorted.len() - sorted.len() / 5, noise(clock) + sorted[0] / 50),
    };
    sorted
        .windows(nearly_all)
        .find(|band| band[nearly_all - 1] - band[0] <= width)
        .map(|band| band[0])
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    const RUNS: usize = 40_000;

    /// The wait in milliseconds, from the base, the number of earlier waits, the last wait, and a
    /// random number from 0 to 1.
    type Policy = fn(f64, i32, f64, f64) -> f64;

    const JITTERED: [(&str, Policy); 5] = [
        ("full jitter", |base, n, _, u| u * base * 2f64.powi(n)),
        ("equal jitter", |base, n, _, u| (1.0 + u) / 2.0 * base * 2f64.powi(n)),
        ("decorrelated", |base, _, last, u| base + u * (last.max(base) * 3.0 - base)),
        ("up to a quarter less", |base, n, _, u| (1.0 - u / 4.0) * base * 2f64.powi(n)),
        ("capped full jitter", |base, n, _, u| u * base * 2f64.powi(n.min(2))),
    ];
    const PLAIN: [(&str, Policy); 3] = [
        ("exponential", |base, n, _, _| base * 2f64.powi(n)),
        ("linear", |base, n, _, _| base * f64::from(n + 1)),
        ("capped after one step", |base, n, _, _| base * 2f64.powi(n.min(1))),
    ];

    fn waits(policy: Policy, base: f64, count: i32, random: &mut ChaCha8Rng) -> Vec<Duration> {
        let mut last = 0.0;
        let next = |n| {
            last = policy(base, n, last, f64::from(random.next_u32()) / f64::from(u32::MAX));
            millis(last.ceil() as u64)
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn honest_backoff_raises_under_one_alarm_in_ten_thousand() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for (clock, base) in [(Clock::Virtual, 20.0), (Clock::Real, 100.0)] {
            for (name, policy) in JITTERED.into_iter().chain(PLAIN) {
                let alarms =
                    (0..RUNS).filter_map(|_| constant_wait(&waits(policy, base, 5, random), clock));
                assert!(alarms.count() < RUNS / 10_000, "{name} on {clock:?}");
            }
        }
    }

    #[test]
    fn honest_jitter_raises_under_one_alarm_in_ten_thousand() {
        let random = &mut ChaCha8Rng::seed_from_u64(2);
        for (clock, base) in [(Clock::Virtual, 50.0), (Clock::Real, 500.0)] {
            for (name, policy) in JITTERED {
                let mut herd =
                    || (0..10).map(|_| waits(policy, base, 1, random)[0]).collect::<Vec<_>>();
                let alarms = (0..RUNS).filter_map(|_| shared_wait(&herd(), clock));
                assert!(alarms.count() < RUNS / 10_000, "{name} on {clock:?}");
            }
        }
    }

    #[test]
    fn a_stall_does_not_pass_for_backoff_or_jitter_on_the_real_clock() {
        let stalled = [101, 102, 240, 100, 103].map(millis);
        assert_eq!(constant_wait(&stalled, Clock::Real), Some(millis(100)));
        assert_eq!(shared_wait(&[stalled, stalled].concat(), Clock::Real), Some(millis(100)));
    }
}
