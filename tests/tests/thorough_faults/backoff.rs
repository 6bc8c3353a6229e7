//! `backoff` on chains of three or four attempts.

use backon::{BackoffBuilder, ExponentialBuilder, FibonacciBuilder, Retryable};
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, customer_url, virtually};

const NO_BACKOFF: &[Reason] = &[Reason::NoBackoff];
const INCONCLUSIVE: &[Reason] = &[Reason::CheckInconclusive];

/// A call for each list, which fails once before each of its waits, in milliseconds.
fn waiting(calls: &[&[u64]]) -> Report {
    let failures = Schedule::first_attempts(calls[0].len() as u64);
    let experiment = virtually().fault(Fault::http_error(503)).schedule(failures);
    let calls = Vec::from_iter(calls.iter().map(|waits| waits.to_vec()));
    let report = experiment.expect(Expect::recovers().backoff()).run(async move |chaos: Chaos| {
        for (id, waits) in (1..).zip(&calls) {
            for wait in waits {
                reqwest::get(customer_url(&chaos, id)).await?;
                tokio::time::sleep(millis(*wait)).await;
            }
            reqwest::get(customer_url(&chaos, id)).await?.error_for_status()?;
        }
        anyhow::Ok(())
    });
    report.unwrap()
}

#[test]
fn a_few_waits_are_judged_if_they_clearly_grow_or_clearly_do_not() {
    for (waits, findings) in [
        (&[1000, 1000][..], NO_BACKOFF),
        (&[250, 250], NO_BACKOFF),
        (&[0, 0], NO_BACKOFF),
        (&[1234, 1234, 1234], NO_BACKOFF),
        (&[500, 1000], &[]),
        (&[470, 810], &[]),
        (&[1000, 2000, 3000], &[]),
        (&[0, 2000, 4000], &[]),
        (&[1000, 1000, 2000], &[]),
        (&[1000], INCONCLUSIVE),
        (&[0, 1000, 1000], INCONCLUSIVE),
    ] {
        assert_findings(&waiting(&[waits]), findings);
    }
}

#[test]
fn full_jitter_is_not_blamed_for_waits_that_fall_or_happen_to_agree() {
    for waits in [&[430, 120][..], &[377, 377], &[377, 379], &[430, 20, 900], &[300, 900, 300]] {
        assert_findings(&waiting(&[waits]), INCONCLUSIVE);
    }
    assert_findings(&waiting(&[&[300, 300], &[120, 870]]), &[]);
}

fn explored(policy: impl BackoffBuilder + Copy + 'static) -> Report {
    let faults = [Fault::rate_limit_storm(2), Fault::rate_limit_storm(6)];
    let experiment = virtually().explore(Explore::standard().faults(faults));
    let report =
        experiment.expect(Expect::ends_safely().backoff()).run(async move |chaos: Chaos| {
            let once = async || reqwest::get(chaos.url()).await?.error_for_status().map(drop);
            once.retry(policy).await
        });
    report.unwrap()
}

#[test]
fn an_exploration_does_not_blame_the_equal_first_waits_of_a_backoff() {
    explored(FibonacciBuilder::new().with_max_times(8)).assert();
    explored(ExponentialBuilder::new().with_max_times(8).with_jitter()).assert();
    explored(ExponentialBuilder::new().with_max_times(2)).assert();
    let constant = explored(backon::ConstantBuilder::new().with_max_times(2));
    assert_eq!(constant.reason(), Reason::NoBackoff, "{constant}");
}
