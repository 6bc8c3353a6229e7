//! An error that a call gets with no fault too is its answer.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::{answering, assert_passes, assert_says, failures, get, post};

/// Looks for a file that may be absent. With one attempt, it takes any error to mean that.
fn looks_up(attempts: u32) -> impl AsyncFn(Chaos) -> Result<bool> + Send + Sync {
    async move |chaos: Chaos| {
        for _ in 0..attempts {
            match get(chaos.url() + "/config").send().await?.status().as_u16() {
                500.. => {}
                status => return Ok(status == 200),
            }
        }
        Ok(false)
    }
}

fn absent(status: u16) -> Experiment {
    virtually().mock_with(move || answering(status, "/config"))
}

#[test]
fn a_retry_that_gets_the_baselines_404_has_recovered() -> Result<()> {
    let run = |expect, attempts| {
        absent(404).fault(Fault::http_error(503)).expect(expect).run(looks_up(attempts))
    };
    let compared = || Expect::recovers().matches_baseline();
    assert_passes(&run(compared(), 2)?, Reason::RecoveryObserved, "as with no fault");
    assert_findings(&run(compared(), 1)?, &[Reason::RecoveryNotObserved]);
    let alone = run(Expect::recovers(), 2)?;
    assert_findings(&alone, &[Reason::RecoveryNotObserved]);
    assert_says(alone, "add matches_baseline");
    Ok(())
}

#[test]
fn a_method_that_the_server_refuses_anyway_need_not_be_retried() -> Result<()> {
    let explore = |status| {
        absent(status)
            .explore(Explore::standard().faults([Fault::http_error(503)]))
            .run(looks_up(1))
    };
    explore(405)?.assert();
    assert_eq!(failures(&explore(404)?), [Reason::RecoveryNotObserved]);
    Ok(())
}

#[test]
fn a_second_probe_is_a_retry_only_if_the_baseline_lacks_it() -> Result<()> {
    let explore = |always_twice: bool| {
        let faults = [Fault::http_rate_limit(secs(30)), Fault::http_error(400)];
        absent(405).explore(Explore::standard().faults(faults)).run(async move |chaos: Chaos| {
            if get(chaos.url() + "/config").send().await?.status() != 405 || always_twice {
                get(chaos.url() + "/config").send().await?;
            }
            anyhow::Ok(())
        })
    };
    explore(true)?.assert();
    let expected = [Reason::RetryAfterIgnored, Reason::RetriedPermanentError];
    assert_eq!(failures(&explore(false)?), expected);
    Ok(())
}

#[test]
fn a_retry_that_runs_into_its_own_write_is_explained() -> Result<()> {
    let created = answering(201, "/a").up_to_n_times(1);
    let experiment = virtually().mock(created).mock(answering(412, "/a"));
    let experiment = experiment.fault(Fault::http_lost_response()).expect(Expect::ends_safely());
    let report = experiment.run(async |chaos: Chaos| {
        Policy::SOUND.send(|| post(chaos.url() + "/a", json!({}))).await
    })?;
    assert_findings(&report, &[Reason::WorkloadFailed]);
    assert_says(report, "the upstream had accepted the first attempt, and refused its retry");
    Ok(())
}
