//! `max_open_connections`.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, customer_url};
use reqwest::Client;

use crate::{CLOCKS, assert_ends};

fn run(clock: Clock, client: impl AsyncFn(Chaos) -> Result<()> + Send + Sync + 'static) -> Report {
    let experiment = Experiment::new().clock(clock).fault(Fault::http_error(503)).schedule(1..=3);
    experiment.expect(Expect::recovers().max_open_connections(2)).run(client).unwrap()
}

#[test]
fn a_pool_that_is_kept_for_each_attempt_is_a_leak() {
    for clock in CLOCKS {
        let report = run(clock, async |chaos: Chaos| {
            let pools = [(); 4].map(|()| Client::new());
            for pool in &pools {
                pool.get(chaos.url()).send().await?.bytes().await?;
            }
            Ok(())
        });
        assert_ends(
            &report,
            Reason::TooManyConnections,
            "4 connections were open at once, more than 2",
        );
    }
}

#[test]
fn one_pool_or_a_connection_that_is_closed_each_time_passes() {
    for clock in CLOCKS {
        let one_pool = run(clock, async |chaos: Chaos| {
            let client = Client::new();
            for id in 0..5 {
                Policy::SOUND.get(&client, &customer_url(&chaos, id)).await?;
            }
            Ok(())
        });
        let a_pool_each_time = run(clock, async |chaos: Chaos| {
            Policy::SOUND.send(|| Client::new().get(chaos.url())).await.map(drop)
        });
        let http2 = run(clock, async |chaos: Chaos| {
            let client = Client::builder().http2_prior_knowledge().build()?;
            let urls = [1, 2, 3, 4].map(|id| customer_url(&chaos, id));
            let calls = urls.iter().map(|url| Policy::SOUND.get(&client, url));
            // The pool has its connection by the time that they set off.
            Policy::SOUND.get(&client, &chaos.url()).await?;
            futures_util::future::try_join_all(calls).await.map(drop)
        });
        for report in [one_pool, a_pool_each_time, http2] {
            assert_findings(&report, &[]);
        }
    }
}

#[test]
fn max_open_connections_needs_an_answer() {
    let experiment = Experiment::new().expect(Expect::survives().max_open_connections(1));
    let report = experiment.run(async |_: Chaos| {}).unwrap();
    assert_ends(&report, Reason::CheckInconclusive, "no connection got an answer");
}
