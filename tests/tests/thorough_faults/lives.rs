//! Killing and cancelling a workload that is an async function.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, lookup, virtually};

use crate::wire::{fetch, requests_to};
use crate::{CLOCKS, assert_ends};

async fn post(chaos: &Chaos, path: &str, key: Option<&str>) -> Result<()> {
    let request = reqwest::Client::new().post(chaos.url() + path);
    key.into_iter().fold(request, |it, key| it.header("idempotency-key", key)).send().await?;
    Ok(())
}

/// Gives the report, and how many requests reached a real upstream.
fn struck<O: chaos_test::WorkloadOutput>(
    experiment: Experiment,
    workload: impl AsyncFn(Chaos) -> O + Send + Sync + 'static,
) -> (Report, usize) {
    let server = Experiment::new().start().unwrap();
    let report = experiment.upstream(server.url()).run(workload).unwrap();
    (report, requests_to(server))
}

fn killed(clock: Clock) -> Experiment {
    let experiment = Experiment::new().clock(clock).fault(Fault::workload_killed());
    experiment.target("POST /charge").expect(Expect::recovers().at_most_once("POST /charge"))
}

#[test]
fn a_killed_workload_never_sees_the_answer_and_pays_again() {
    for clock in CLOCKS {
        let lives = AtomicUsize::new(0);
        let (report, reached) = struck(killed(clock), async move |chaos: Chaos| {
            let life = lives.fetch_add(1, Ordering::SeqCst) + 1;
            post(&chaos, "/charge", None).await.map(|()| assert_eq!(life, 2))
        });
        assert_findings(&report, &[Reason::DuplicateEffect]);
        assert_eq!(reached, 2);
    }
}

#[test]
fn a_key_or_a_journal_that_outlives_the_workload_pays_once() {
    for clock in CLOCKS {
        let keyed = async |chaos: Chaos| post(&chaos, "/charge", Some("order-7")).await;
        assert_ends(&struck(killed(clock), keyed).0, Reason::RecoveryObserved, "");
        let journal = Mutex::new(HashSet::new());
        let (report, reached) = struck(killed(clock), async move |chaos: Chaos| {
            for step in ["/mail", "/charge", "/ship"] {
                if journal.lock().unwrap().insert(step) {
                    post(&chaos, step, None).await?;
                }
            }
            anyhow::Ok(())
        });
        report.assert();
        assert_eq!(reached, 3);
    }
}

#[test]
fn a_key_that_each_life_makes_anew_is_found() {
    let lives = AtomicUsize::new(0);
    let report = killed(Clock::Virtual).run(async move |chaos: Chaos| {
        post(&chaos, "/charge", Some(&format!("life-{}", lives.fetch_add(1, Ordering::SeqCst))))
            .await
    });
    assert_findings(&report.unwrap(), &[Reason::IdempotencyKeyChanged, Reason::DuplicateEffect]);
}

#[test]
fn a_workload_that_is_killed_in_every_life_is_stopped() {
    let experiment = virtually().fault(Fault::workload_killed()).schedule(Schedule::always());
    assert_ends(&experiment.run(lookup).unwrap(), Reason::TooManyAttempts, "100 times");
}

fn cancelled(clock: Clock) -> Experiment {
    Experiment::new().clock(clock).fault(Fault::workload_cancelled()).expect(Expect::gives_up())
}

#[test]
fn a_cancelled_request_reaches_no_upstream() {
    for clock in CLOCKS {
        let (report, reached) = struck(cancelled(clock), lookup);
        assert_ends(&report, Reason::GaveUp, "");
        assert_eq!(reached, 0);
    }
}

#[test]
fn a_task_that_outlives_the_cancellation_must_not_retry() {
    let in_a_task = |policy: Policy| {
        cancelled(Clock::Virtual).run(async move |chaos: Chaos| {
            tokio::spawn(async move { policy.get(&reqwest::Client::new(), &chaos.url()).await })
                .await?
        })
    };
    assert_ends(
        &in_a_task(Policy::SOUND).unwrap(),
        Reason::RetriedAfterCancel,
        "any task that it spawned",
    );
    in_a_task(Policy::attempts(1)).unwrap().assert();

    let in_a_set = cancelled(Clock::Virtual).run(async |chaos: Chaos| {
        let mut tasks = tokio::task::JoinSet::new();
        tasks.spawn(async move { Policy::SOUND.get(&reqwest::Client::new(), &chaos.url()).await });
        tasks.join_all().await.remove(0)
    });
    in_a_set.unwrap().assert();
}

#[test]
fn a_cancelled_workload_may_clean_up() {
    let report = cancelled(Clock::Virtual).run(async |chaos: Chaos| {
        let (_alive, dropped) = tokio::sync::oneshot::channel::<()>();
        let own = chaos.clone();
        tokio::spawn(async move {
            _ = dropped.await;
            post(&own, "/unlock", None).await
        });
        post(&chaos, "/charge", None).await
    });
    let report = report.unwrap();
    report.assert();
    assert_eq!(report.calls()[1].path(), "/unlock");
}

#[test]
fn nothing_stops_a_blocking_function_or_a_session() {
    for fault in [Fault::workload_killed(), Fault::workload_cancelled()] {
        let experiment = || Experiment::new().fault(fault.clone());
        let session = experiment().start().unwrap();
        assert_eq!(fetch(&session, "GET /").status(), 200);
        let blocking = experiment()
            .run_blocking(|chaos| assert_eq!(fetch(&chaos, "GET /").status(), 200))
            .unwrap();
        for report in [session.finish(()), blocking] {
            assert_ends(&report, Reason::FaultNotApplicable, "only a command or an async function");
        }
    }
}
