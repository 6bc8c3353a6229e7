//! Backoff and jitter. Both must accept every honest policy, so they fire only on waits that are
//! too alike to be chance. Waits that differ by no more than a busy machine explains are
//! inconclusive.

use std::collections::HashSet;
use std::time::Duration;

use super::Checked;
use crate::judge::{Case, Violation, missing, violation};
use crate::log::Chain;
use crate::plan::{Brief, Reason, Timing, millis};
use crate::tolerances::{
    FAILED_TOGETHER, NO_WAIT, QUEUEING, VIRTUAL_WAIT_NOISE, WAIT_NOISE, WAKE_UPS_IN_A_WAIT,
};

const WAITS_NEEDED: usize = 5;
/// Most SDKs make three attempts.
const FEWEST_WAITS: usize = 2;
const CALLS_NEEDED: usize = 10;

/// How far two equal waits may seem to differ.
fn noise(timing: Timing) -> Duration {
    match timing {
        Timing::Paused => VIRTUAL_WAIT_NOISE,
        Timing::Real | Timing::Traced => WAIT_NOISE,
    }
}

/// How much longer the machine's load may have made any one wait.
fn load(case: &Case<'_>) -> Duration {
    case.log.lag * WAKE_UPS_IN_A_WAIT
}

/// A wait no longer than this counts as no wait.
fn instant(timing: Timing) -> Duration {
    noise(timing).max(NO_WAIT)
}

/// The waits that the client chose itself.
fn own_waits(case: &Case<'_>, chain: &Chain) -> Vec<Duration> {
    let own = chain.waits(case.log).filter_map(|(failed, wait, _)| {
        failed.failure()?.hint.is_none_or(|hint| hint.wait.is_zero()).then_some(wait)
    });
    own.collect()
}

pub(super) fn backoff(case: &Case<'_>) -> Checked {
    let mut most = 0;
    let (mut found, mut in_doubt) = (Vec::new(), false);
    for chain in &case.pairing.chains {
        let waits = own_waits(case, chain);
        most = most.max(waits.len());
        if waits.len() < WAITS_NEEDED {
            continue;
        }
        in_doubt |= constant_wait(&waits, case.plan.timing(), load(case)).is_some();
        let wait = constant_wait(&waits, case.plan.timing(), Duration::ZERO);
        found.extend(wait.map(|wait| no_backoff(case, chain, wait)));
    }
    if in_doubt && found.is_empty() {
        let what = "the waits differ by no more than this busy machine may have delayed them";
        let help = match case.plan.timing() {
            Timing::Traced => "use longer waits, or fail more attempts",
            _ => "use Clock::Virtual, or longer waits, or fail more attempts",
        };
        return Err(missing(what, help));
    }
    if most >= WAITS_NEEDED {
        return Ok(found);
    }
    backoff_in_short_chains(case).ok_or_else(|| {
        let what = format!(
            "it needs {WAITS_NEEDED} waits in one call that the server did not dictate, or \
             {FEWEST_WAITS} that clearly grow or clearly do not, and saw {most}"
        );
        missing(what, "fail one call five times in a row with no hint, as in http_error(503) with schedule 1..=5")
    })
}

/// A few random waits can be alike by chance, so a route is blamed only if all its chains agree.
fn backoff_in_short_chains(case: &Case<'_>) -> Option<Vec<Violation>> {
    let (noise, instant) = (noise(case.plan.timing()), instant(case.plan.timing()));
    let short = case.pairing.chains.iter().map(|chain| (chain, own_waits(case, chain)));
    let short: Vec<_> = short.filter(|(_, waits)| waits.len() >= FEWEST_WAITS).collect();
    let steady_wait = |waits: &[Duration]| steady_wait(waits, case.plan.timing(), load(case));
    let route = |chain: &Chain| case.log.attempt(chain.first()).request.route();
    let unsteady = short.iter().filter(|(_, waits)| steady_wait(waits).is_none());
    let spared: HashSet<_> = unsteady.map(|(chain, _)| route(chain)).collect();
    // The waits may grow later, as Fibonacci's do. An exploration's outage will show that.
    let may_go_on = |chain: &Chain| case.plan.expect.explored && chain.closed;
    let blamed =
        short.iter().filter(|(chain, _)| !spared.contains(&route(chain)) && !may_go_on(chain));
    let found: Vec<_> = blamed
        .filter_map(|(chain, waits)| Some(no_backoff(case, chain, steady_wait(waits)?)))
        .collect();
    let grows = |waits: &[Duration]| {
        // A first retry that comes at once says nothing of the rest.
        let rest =
            if waits[0] <= instant && waits.len() > FEWEST_WAITS { &waits[1..] } else { waits };
        rest.windows(2).all(|pair| pair[1] + noise >= pair[0])
            && rest[rest.len() - 1] > rest[0] * 5 / 4 + noise + load(case)
    };
    (!found.is_empty() || short.iter().any(|(_, waits)| grows(waits))).then_some(found)
}

/// The wait, if a few are clearly the same. Two are so only at a round length, such as someone would
/// write down and a random draw seldom gives.
fn steady_wait(waits: &[Duration], timing: Timing, load: Duration) -> Option<Duration> {
    const ROUND_MILLIS: [u64; 11] = [10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90];
    let (least, most) = (*waits.iter().min()?, *waits.iter().max()?);
    let is_near = |wait: Duration| wait <= least && most <= wait + noise(timing) + wait / 100;
    let mut round = (0..6).flat_map(|zeros| ROUND_MILLIS.map(|it| millis(it * 10u64.pow(zeros))));
    let is_steady = if waits.len() > FEWEST_WAITS { is_near(least) } else { round.any(is_near) };
    // A busy machine can stretch a wait until it is as long as the next.
    (most <= instant(timing) || is_steady && load * 4 < least).then_some(least)
}

fn no_backoff(case: &Case<'_>, chain: &Chain, wait: Duration) -> Violation {
    let request = case.request(chain.last());
    let message = match wait <= instant(case.plan.timing()) {
        true => format!("{request} was retried with no wait"),
        false => format!("{request} was retried every {}", Brief(wait)),
    };
    let help = "make each wait longer than the last, for example by doubling it";
    let constant = violation(Reason::NoBackoff, message, help).after_waiting(wait);
    constant.at(chain.attempts.clone(), format!("each waited {}", Brief(wait)))
}

/// The wait, if the client keeps to one. One wait that differs does not make a backoff.
fn constant_wait(waits: &[Duration], timing: Timing, load: Duration) -> Option<Duration> {
    let (noise, instant) = (noise(timing) + load, instant(timing) + load);
    let sorted = |waits: &[Duration]| {
        let mut sorted = waits.to_vec();
        sorted.sort_unstable();
        sorted
    };
    let alike =
        |sorted: &[Duration]| sorted[sorted.len() - 1] - sorted[0] <= noise + sorted[0] / 50;
    let (all, later) = (sorted(waits), sorted(&waits[1..]));
    let most = &all[..all.len() - all.len() / 5];
    let grew_once = waits[0] > instant && waits[0] + load < later[0];
    if most[most.len() - 1] <= instant {
        Some(all[0])
    } else if alike(&later) && !grew_once {
        Some(later[0])
    } else {
        // Load only lengthens a wait, so on the real clock the longest fifth are left out.
        alike(if timing == Timing::Paused { &all } else { most }).then_some(all[0])
    }
}

pub(super) fn jitter(case: &Case<'_>) -> Checked {
    let mut first_waits: Vec<_> = (case.pairing.chains.iter())
        .filter_map(|chain| {
            let (failed, wait, retry) = chain.waits(case.log).next()?;
            Some((failed.ended()?.at, wait, retry))
        })
        .collect();
    first_waits.sort_unstable();
    let mut most = 0;
    let mut found = Vec::new();
    let mut in_doubt = false;
    let mut rest = first_waits.as_slice();
    while let Some((start, ..)) = rest.first() {
        let size = rest.partition_point(|(failed_at, ..)| *failed_at <= *start + FAILED_TOGETHER);
        most = most.max(size);
        if size < CALLS_NEEDED {
            rest = &rest[1..];
            continue;
        }
        let (group, later) = rest.split_at(size);
        rest = later;
        let waits: Vec<_> = group.iter().map(|(_, wait, _)| *wait).collect();
        let retries = group.iter().map(|(.., retry)| *retry);
        if let Some(wait) = shared_wait(&waits, case.plan.timing(), Duration::ZERO) {
            let after = Brief(wait);
            let message =
                format!("{size} calls that failed together retried together, after {after}");
            let in_step = violation(Reason::NoJitter, message, "add a random part to each wait");
            found.push(in_step.after_waiting(wait).at(retries, format!("each waited {after}")));
        } else if case.plan.timing() != Timing::Paused {
            // Retries that set off together still queue up, in the client and at the proxy.
            let width = QUEUEING * size as u32 + load(case);
            in_doubt |= shared_wait(&waits, case.plan.timing(), width).is_some();
        }
    }
    if in_doubt && found.is_empty() {
        let what = "the waits differ by no more than it takes to handle that many requests";
        let help = match case.plan.timing() {
            Timing::Traced => "spread the waits more widely",
            _ => "use Clock::Virtual, or spread the waits more widely",
        };
        return Err(missing(what, help));
    }
    if most < CALLS_NEEDED {
        return Err(missing(
            format!(
                "it needs {CALLS_NEEDED} calls that fail within a second and retry, and saw {most}"
            ),
            "start ten distinct calls at once, under Schedule::first_attempts(1)",
        ));
    }
    Ok(found)
}

/// The wait, if nearly all the calls chose the same one.
fn shared_wait(waits: &[Duration], timing: Timing, least_width: Duration) -> Option<Duration> {
    let mut sorted = waits.to_vec();
    sorted.sort_unstable();
    let (nearly_all, width) = match timing {
        Timing::Paused => (sorted.len() - sorted.len() / 10, noise(timing)),
        Timing::Real | Timing::Traced => {
            (sorted.len() - sorted.len() / 5, noise(timing) + sorted[0] / 50)
        }
    };
    sorted
        .windows(nearly_all)
        .find(|band| band[nearly_all - 1] - band[0] <= width.max(least_width))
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
        for (timing, base) in [(Timing::Paused, 20.0), (Timing::Real, 100.0)] {
            for (name, policy) in JITTERED.into_iter().chain(PLAIN) {
                let alarms = (0..RUNS).filter_map(|_| {
                    constant_wait(&waits(policy, base, 5, random), timing, Duration::ZERO)
                });
                assert!(alarms.count() < RUNS / 10_000, "{name} on {timing:?}");
            }
        }
    }

    #[test]
    fn a_short_chain_of_honest_waits_raises_under_one_alarm_in_a_thousand() {
        let random = &mut ChaCha8Rng::seed_from_u64(3);
        for (timing, base) in [(Timing::Paused, 500.0), (Timing::Real, 1000.0)] {
            for ((name, policy), count) in JITTERED.into_iter().flat_map(|it| [(it, 2), (it, 3)]) {
                let alarms = (0..RUNS).filter_map(|_| {
                    steady_wait(&waits(policy, base, count, random), timing, Duration::ZERO)
                });
                let alarms = alarms.count();
                assert!(alarms < RUNS / 1000, "{alarms} for {count} of {name} on {timing:?}");
            }
        }
    }

    #[test]
    fn a_short_wait_that_the_load_may_have_stretched_is_not_steady() {
        let waits = [20, 21].map(millis);
        assert_eq!(steady_wait(&waits, Timing::Real, millis(4)), Some(millis(20)));
        assert_eq!(steady_wait(&waits, Timing::Real, millis(10)), None);
    }

    #[test]
    fn honest_jitter_raises_under_one_alarm_in_ten_thousand() {
        let random = &mut ChaCha8Rng::seed_from_u64(2);
        for (timing, base) in [(Timing::Paused, 50.0), (Timing::Real, 500.0)] {
            for (name, policy) in JITTERED {
                let mut herd =
                    || (0..10).map(|_| waits(policy, base, 1, random)[0]).collect::<Vec<_>>();
                let alarms = (0..RUNS).filter_map(|_| {
                    shared_wait(
                        &herd(),
                        timing,
                        if timing == Timing::Real { QUEUEING * 10 } else { Duration::ZERO },
                    )
                });
                assert!(alarms.count() < RUNS / 10_000, "{name} on {timing:?}");
            }
        }
    }

    #[test]
    fn one_odd_wait_is_no_backoff() {
        for waits in [
            [1000, 0, 0, 0, 0],
            [0, 1000, 1000, 1000, 1000],
            [0, 2, 0, 1, 2],
            [900, 50, 50, 50, 50],
        ] {
            assert!(
                constant_wait(&waits.map(millis), Timing::Paused, Duration::ZERO).is_some(),
                "{waits:?}"
            );
        }
        let long_at_its_cap = [vec![millis(100), millis(200)], vec![millis(400); 40]].concat();
        assert_eq!(constant_wait(&long_at_its_cap, Timing::Real, Duration::ZERO), None);
    }

    #[test]
    fn a_stall_does_not_pass_for_backoff_or_jitter_on_the_real_clock() {
        let stalled = [101, 102, 240, 100, 103].map(millis);
        assert_eq!(constant_wait(&stalled, Timing::Real, Duration::ZERO), Some(millis(100)));
        assert_eq!(
            shared_wait(&[stalled, stalled].concat(), Timing::Real, Duration::ZERO),
            Some(millis(100))
        );
    }
}
