//! Ids and times that differ from run to run, or from attempt to attempt.

use std::hash::{BuildHasher, RandomState};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};
use reqwest::RequestBuilder;

use crate::{assert_says, failures, get, post, send};

pub fn fresh_id() -> String {
    format!("{:016x}0", RandomState::new().hash_one(0))
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn exploring() -> Experiment {
    let faults = [Fault::http_error(503), Fault::http_lost_response()];
    virtually().explore(Explore::standard().faults(faults))
}

type Shape = fn(String, &str) -> RequestBuilder;

const SHAPES: [(Shape, &str); 5] = [
    (|url, id| post(url, json!({ "input": [{ "id": id }] })), "/input/*/id"),
    (|url, id| post(url, json!({ "log": format!("Chunk ID: {id}\nok") })), "part of /log"),
    (|url, id| get(format!("{url}/a?nonce={id}")), "?nonce"),
    (|url, id| get(format!("{url}/jobs/{id}")), "part of the path"),
    (
        |url, id| {
            let form = reqwest::Client::new().post(url).body(format!("nonce={id}&cents=5"));
            form.header("content-type", "application/x-www-form-urlencoded")
        },
        "/nonce",
    ),
];

#[test]
fn an_id_is_learnt_wherever_it_stands_and_a_careless_client_still_fails() -> Result<()> {
    for (shape, name) in SHAPES {
        let careful = exploring().run(async move |chaos: Chaos| {
            Policy::SOUND.send(|| shape(chaos.url(), &fresh_id())).await
        })?;
        careful.assert();
        assert_says(careful, &format!("were left out: {name}"));
        let careless = exploring()
            .run(async move |chaos: Chaos| _ = send(shape(chaos.url(), &fresh_id())).await)?;
        assert_eq!(failures(&careless), [Reason::RecoveryNotObserved], "{careless}");
        assert!(!careless.exploration().unwrap().failures()[0].is_flaky(), "{careless}");
    }
    Ok(())
}

#[test]
fn a_single_test_learns_if_it_takes_a_baseline() -> Result<()> {
    for (shape, name) in SHAPES {
        let run = |expect| {
            virtually().fault(Fault::http_error(503)).expect(expect).run(
                async move |chaos: Chaos| {
                    Policy::SOUND.send(|| shape(chaos.url(), &fresh_id())).await
                },
            )
        };
        run(Expect::recovers().matches_baseline())?.assert();
        let alone = run(Expect::recovers())?;
        assert_findings(&alone, &[Reason::RecoveryNotObserved]);
        let field = name.trim_start_matches("part of ");
        assert_says(alone, &format!("#2 differs from it only in ids or times ({field})"));
    }
    Ok(())
}

#[test]
fn two_orders_that_differ_only_by_id_stay_two_calls() -> Result<()> {
    let explore = |policy: Policy| {
        exploring().run(async move |chaos: Chaos| {
            for id in [fresh_id(), fresh_id()] {
                _ = policy.send(|| post(chaos.url() + "/orders", json!({ "id": id }))).await;
            }
        })
    };
    explore(Policy::SOUND)?.assert();
    let report = explore(Policy::attempts(1))?;
    assert_eq!(report.exploration().unwrap().failed(), 4, "{report}");
    Ok(())
}

#[test]
fn a_payment_that_is_sent_again_with_a_new_id_is_never_green() -> Result<()> {
    let pays = async |chaos: Chaos| {
        Policy::SOUND.send(|| post(chaos.url() + "/pay", json!({ "id": fresh_id() }))).await
    };
    let once = Expect::carries_on().at_most_once("POST /pay");
    let alone = virtually().fault(Fault::http_lost_response()).expect(once.clone()).run(pays)?;
    assert_findings(&alone, &[Reason::CheckInconclusive]);
    assert_says(alone, "only in ids or times (/id)");
    assert_eq!(failures(&exploring().expect(once).run(pays)?), [Reason::DuplicateEffect]);
    Ok(())
}

#[test]
fn wildcards_and_paths_do_by_hand_what_is_learnt() -> Result<()> {
    let rules = [SameCall::new().ignore("/*/*/id"), SameCall::new().path("/jobs/*")];
    for ((shape, _), rule) in [SHAPES[0], SHAPES[3]].into_iter().zip(rules) {
        let experiment = virtually().fault(Fault::http_error(503)).same_call(rule);
        let workload =
            async move |chaos: Chaos| Policy::SOUND.send(|| shape(chaos.url(), &fresh_id())).await;
        experiment.expect(Expect::recovers()).run(workload)?.assert();
    }
    Ok(())
}

#[test]
fn an_id_in_the_output_is_left_out_and_the_rest_is_compared() -> Result<()> {
    let explore = |counts_attempts: bool| {
        exploring().run(async move |chaos: Chaos| {
            Policy::SOUND.send(|| get(chaos.url())).await?;
            let paid = if counts_attempts { chaos.calls()[0].attempts().len() } else { 1 };
            anyhow::Ok(format!("Run {} paid {paid}", fresh_id()))
        })
    };
    explore(false)?.assert();
    assert_eq!(failures(&explore(true)?), [Reason::OutputChanged]);
    Ok(())
}

/// The second ticks over after each number of runs in turn, and in between by itself.
#[test]
fn the_time_in_seconds_explores_200_times_with_one_verdict() -> Result<()> {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    for round in 0..200 {
        let runs = AtomicU64::new(0);
        let experiment = virtually().explore(Explore::standard().faults([Fault::http_error(503)]));
        let report = experiment.run(async move |chaos: Chaos| {
            let at = now() + u64::from(runs.fetch_add(1, Relaxed) > round % 8);
            Policy::SOUND.send(|| post(chaos.url() + "/log", json!({ "at": at }))).await
        })?;
        report.assert();
        assert_eq!(report.exploration().unwrap().not_applied(), 0, "{report}");
    }
    Ok(())
}

#[test]
fn what_cannot_be_learnt_is_refused_by_call_and_field() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    let runs = AtomicUsize::new(0);
    let refusal = exploring().run(async move |chaos: Chaos| {
        let items = vec!["hush"; 1 + runs.fetch_add(1, Relaxed)];
        send(post(chaos.url() + "/cart", json!({ "items": items }))).await
    });
    let refusal = refusal.unwrap_err().to_string();
    assert_says(&refusal, "POST /cart differed in /items/*, in a way that cannot be learnt");
    assert!(!refusal.contains("hush"));
}

#[test]
fn a_plan_whose_call_never_comes_is_run_again_and_never_passes_untried() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    // The first two runs are the baselines.
    let explore = |odd_runs: std::ops::Range<usize>| {
        let runs = AtomicUsize::new(0);
        exploring().run(async move |chaos: Chaos| {
            let is_odd = odd_runs.contains(&runs.fetch_add(1, Relaxed));
            Policy::SOUND.send(|| post(chaos.url() + "/a", json!({ "mood": is_odd }))).await
        })
    };
    assert_eq!(explore(2..3).unwrap().exploration().unwrap().not_applied(), 0);
    assert_says(explore(2..6).unwrap_err(), "POST /a differed in /mood");
}

#[test]
fn what_a_bug_leaves_in_place_of_an_id_is_no_id() -> Result<()> {
    for lost in ["None", "undefined", "0", "1970-01-01T00:00:00Z"] {
        let report = exploring()
            .expect(Expect::ends_safely().same_writes())
            .target("GET /cart")
            .run(async move |chaos: Chaos| {
                Policy::SOUND.send(|| get(chaos.url() + "/cart")).await?;
                let cart = if chaos.calls()[0].attempts().len() > 1 {
                    lost.to_owned()
                } else {
                    fresh_id()
                };
                send(post(chaos.url() + "/pay", json!({ "cart": cart }))).await
            })?;
        assert_eq!(failures(&report), [Reason::WriteChanged], "{lost}");
    }
    Ok(())
}

#[test]
fn two_orders_with_keys_of_their_own_are_each_made_once() -> Result<()> {
    let report = exploring().expect(Expect::ends_safely().at_most_once("/orders")).run(
        async |chaos: Chaos| {
            for id in [fresh_id(), fresh_id()] {
                let order = || post(chaos.url() + "/orders", json!({ "id": id }));
                Policy::SOUND.send(|| order().header("idempotency-key", &id)).await?;
            }
            anyhow::Ok(())
        },
    )?;
    report.assert();
    Ok(())
}

#[test]
fn a_put_may_repeat_only_at_the_same_path() -> Result<()> {
    let explore = |keeps_its_id: bool| {
        exploring().expect(Expect::ends_safely().same_writes()).run(async move |chaos: Chaos| {
            let kept = fresh_id();
            let id = || if keeps_its_id { kept.clone() } else { fresh_id() };
            Policy::SOUND
                .send(|| reqwest::Client::new().put(format!("{}/pay/{}", chaos.url(), id())))
                .await
        })
    };
    explore(true)?.assert();
    assert_eq!(failures(&explore(false)?), [Reason::DuplicateEffect]);
    Ok(())
}

#[test]
fn a_dropped_call_fails_the_test_even_if_the_run_after_learning_retries_it() -> Result<()> {
    let has_slipped = std::sync::atomic::AtomicBool::new(false);
    let experiment = virtually().fault(Fault::http_error(503));
    let report = experiment.expect(Expect::recovers().matches_baseline()).run(
        async move |chaos: Chaos| {
            let pay = || send(post(chaos.url() + "/pay", json!({ "id": fresh_id() })));
            if pay().await.is_err() && has_slipped.swap(true, std::sync::atomic::Ordering::Relaxed)
            {
                _ = pay().await;
            }
        },
    )?;
    assert_findings(&report, &[Reason::RecoveryNotObserved]);
    Ok(())
}
