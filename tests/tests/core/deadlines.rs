//! A workload that will not end still gets its verdict.

use std::sync::{Mutex, mpsc};

use chaos_test::prelude::*;
use chaos_test_e2e::assert_findings;

const TIMED_OUT: &[Reason] = &[Reason::WorkloadTimedOut];

fn hurried(clock: Clock) -> Experiment {
    Experiment::new().clock(clock).timeout(millis(50))
}

#[test]
fn an_async_workload_that_hangs_is_dropped() {
    for clock in [Clock::Real, Clock::Virtual] {
        let (alive, dropped) = mpsc::channel::<()>();
        let alive = Mutex::new(Some(alive));
        let report = hurried(clock).run(async move |_: Chaos| {
            let _alive = alive.lock().unwrap().take();
            loop {
                tokio::time::sleep(secs(1)).await;
            }
            #[allow(unreachable_code)]
            ()
        });
        assert_findings(&report.unwrap(), TIMED_OUT);
        assert_eq!(dropped.recv(), Err(mpsc::RecvError));
    }
}

/// Each thread is released only after its verdict, so a harness that waited for it would hang.
#[test]
fn a_workload_that_blocks_its_thread_is_left_behind() {
    let (release, released) = mpsc::channel::<()>();
    let released = std::sync::Arc::new(Mutex::new(released));
    let block = move || _ = released.lock().unwrap().recv();
    for experiment in
        [hurried(Clock::Real), hurried(Clock::Virtual), hurried(Clock::Real).worker_threads(2)]
    {
        let block = block.clone();
        assert_findings(&experiment.run(async move |_: Chaos| block()).unwrap(), TIMED_OUT);
    }
    assert_findings(&hurried(Clock::Real).run_blocking(move |_| block()).unwrap(), TIMED_OUT);
    drop(release);
}

#[test]
fn a_stuck_blocking_task_does_not_hold_up_a_workload_that_has_ended() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(Some(released));
    let report = Experiment::new().run(async move |_: Chaos| {
        let released = released.lock().unwrap().take().unwrap();
        tokio::task::spawn_blocking(move || released.recv());
    });
    report.unwrap().assert();
    drop(release);
}

#[test]
fn a_panic_is_a_verdict_with_its_message() {
    let crash = || -> Result<(), ()> { panic!("out of {}", "range") };
    for report in [
        Experiment::new().run(async move |_: Chaos| crash()),
        Experiment::new().run_blocking(move |_| crash()),
    ] {
        let report = report.unwrap();
        assert_findings(&report, &[Reason::WorkloadPanicked]);
        assert!(report.to_string().contains("workload  panicked: out of range"), "{report}");
    }
}

#[chaos_test(fault = Fault::http_error(503))]
async fn a_blocking_client_in_an_async_workload_cannot_starve_the_proxy(chaos: Chaos) {
    let mut peer = chaos_test_e2e::raw::Peer::connect(chaos.addr());
    assert_eq!([peer.get("/").reply().status(), peer.get("/").reply().status()], [503, 200]);
}
