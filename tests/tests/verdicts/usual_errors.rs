//! An error that a call gets with no fault too is its answer.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{assert_findings, virtually};

use crate::{answering, assert_passes, assert_says, failures, get};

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
