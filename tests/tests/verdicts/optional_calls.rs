//! `may_fail`, `polls` and `output_contains`.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, virtually};
use tokio::time::{Instant, sleep};

use crate::{assert_says, failures, get, send};

fn exploring(expect: Expect) -> Experiment {
    let faults = [Fault::http_reset(), Fault::http_rate_limit(secs(30))];
    virtually().explore(Explore::standard().faults(faults)).expect(expect)
}

#[test]
fn may_fail_excuses_its_targets_and_their_output_and_no_other_call() -> Result<()> {
    let careless = async |chaos: Chaos| {
        let title = send(get(chaos.url() + "/title")).await.is_ok();
        anyhow::Ok((title, send(get(chaos.url() + "/price")).await.is_ok()))
    };
    let report = exploring(Expect::ends_safely().may_fail("/title")).run(careless)?;
    assert_eq!(failures(&report), [Reason::RecoveryNotObserved]);
    assert_says(report.exploration().unwrap().failures()[0].paste(), "GET /price");
    assert_says(report, "name it in may_fail");
    let both = Expect::ends_safely().may_fail("/title").may_fail("/price");
    exploring(both).run(careless)?.assert();
    Ok(())
}

#[test]
fn may_fail_lifts_no_check_on_retries() -> Result<()> {
    let hasty = Policy { obeys_hints: false, ..Policy::SOUND };
    let report = exploring(Expect::ends_safely().may_fail("/customer/*")).run(hasty.workload())?;
    assert_eq!(failures(&report), [Reason::RetryAfterIgnored]);
    Ok(())
}

#[test]
fn a_poll_may_succeed_less_often_after_a_wait() -> Result<()> {
    let waits_for_a_job = async |chaos: Chaos| {
        let done = Instant::now() + secs(5);
        loop {
            Policy::SOUND.send(|| get(chaos.url() + "/job")).await?;
            if Instant::now() >= done {
                return anyhow::Ok(());
            }
            sleep(secs(2)).await;
        }
    };
    let report = exploring(Expect::ends_safely()).run(waits_for_a_job)?;
    assert_eq!(failures(&report), [Reason::RecoveryNotObserved]);
    assert_says(report, "name it in polls");
    exploring(Expect::ends_safely().polls("/job")).run(waits_for_a_job)?.assert();
    Ok(())
}

#[test]
fn output_contains_judges_a_success_and_leaves_giving_up_to_the_outcome() -> Result<()> {
    let run = |text, times| {
        let experiment = virtually().fault(Fault::http_reset()).schedule(Schedule::first(times));
        let workload = async |chaos| lookup(chaos).await.map(|_| "said \"yes\"");
        experiment.expect(Expect::ends_safely().output_contains(text)).run(workload)
    };
    run("said \"yes\"", 1)?.assert();
    assert_findings(&run("no", 1)?, &[Reason::OutputMismatch]);
    assert_eq!(run("no", 4)?.reason(), Reason::GaveUp);
    Ok(())
}
