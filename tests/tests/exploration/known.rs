//! `known`: what an entry accepts, what it must not hide, and when it is gone.

use chaos_test::prelude::*;
use chaos_test_e2e::{Policy, assert_findings, virtually};

use crate::fixture::{assert_says, found, get_each, only};

const DEAF: Policy = Policy { obeys_hints: false, ..Policy::SOUND };
const IGNORED: Reason = Reason::RetryAfterIgnored;

fn rate_limit() -> Fault {
    Fault::http_rate_limit(secs(60))
}

fn explore(explore: Explore, policy: Policy, paths: &'static [&'static str]) -> Report {
    virtually().explore(explore).run(move |chaos| get_each(chaos, policy, paths)).unwrap()
}

/// `/a` and `/b` ignore Retry-After, and `/c` swallows its failure.
async fn three_bugs(chaos: Chaos) -> anyhow::Result<()> {
    get_each(chaos.clone(), DEAF, &["/a", "/b"]).await?;
    _ = get_each(chaos, Policy::attempts(1), &["/c"]).await;
    Ok(())
}

#[test]
fn a_known_finding_passes_and_is_still_shown() {
    let report = explore(only([rate_limit()]).known(IGNORED, "/a", "the SDK's bug"), DEAF, &["/a"]);
    report.assert();
    assert_findings(&report, &[]);
    let counts = (found(&report).runs(), found(&report).known(), found(&report).failed());
    assert_eq!(counts, (1, 1, 0));
    assert_says(&report, "1 run at depth 1: 1 with a known finding");
    assert_says(&report, "http_rate_limit 60s  K1");
    assert_says(&report, "K1: RETRY_AFTER_IGNORED at /a\n  found by 1 plan: retried before");
    assert_says(&report, "why: the SDK's bug");
}

#[test]
fn it_hides_nothing_at_another_call() {
    let known = only([rate_limit()]).known(IGNORED, "/a", "old");
    let report = virtually().explore(known).run(three_bugs).unwrap();
    assert_findings(&report, &[Reason::RecoveryNotObserved, IGNORED]);
    assert_eq!((found(&report).known(), found(&report).failed()), (1, 2));
    assert_says(found(&report).failures()[1].paste(), "GET /b");
}

#[test]
fn it_hides_nothing_at_another_call_of_the_same_route() {
    let known = only([rate_limit()]).known(IGNORED, "/customer/7", "old");
    let report = explore(known, DEAF, &["/customer/7", "/customer/8"]);
    assert_findings(&report, &[IGNORED]);
    assert_says(found(&report).failures()[0].known_entry(), "\"GET /customer/8\"");
}

#[test]
fn it_hides_nothing_under_another_fault() {
    let faults = only([rate_limit(), Fault::http_error(503).retry_after(secs(9))]);
    let report = explore(faults.known_under(IGNORED, "/a", [rate_limit()], "old"), DEAF, &["/a"]);
    assert_findings(&report, &[IGNORED]);
    assert_says(found(&report).failures()[0].paste(), "Fault::http_error(503)");
}

#[test]
fn it_hides_no_other_finding_of_the_same_run() {
    let workload = async |chaos: Chaos| {
        get_each(chaos.clone(), DEAF, &["/a"]).await?;
        anyhow::Ok(chaos.calls()[0].attempts().len())
    };
    let known = only([rate_limit()]).known(IGNORED, "/a", "old");
    let report = virtually().explore(known).run(workload).unwrap();
    assert_findings(&report, &[Reason::OutputChanged]);
    assert_says(&report, "F1: the workload's output differs");
    assert_says(&report, "found by 1 plan; this is the smallest, and it repeats");
    assert_says(&report, "K1: RETRY_AFTER_IGNORED at /a\n  found by 1 plan");
}

#[test]
fn a_finding_that_one_fault_causes_at_two_calls_needs_both_entries() {
    // A failure of the second write starts both again.
    let workload = async |chaos: Chaos| {
        let client = reqwest::Client::new();
        let both = async || {
            for path in ["/pay/1", "/pay/2"] {
                client.post(chaos.url() + path).send().await?;
            }
            Ok::<_, reqwest::Error>(())
        };
        if both().await.is_err() { both().await } else { Ok(()) }
    };
    let run = |explore| {
        let experiment = virtually().expect(Expect::ends_safely().at_most_once("POST /*"));
        experiment.target("/pay/2").explore(explore).run(workload).unwrap()
    };
    let one = only([Fault::http_lost_response()]).known(Reason::DuplicateEffect, "/pay/2", "old");
    let report = run(one.clone());
    assert_findings(&report, &[Reason::DuplicateEffect]);
    assert_says(report.findings()[0].message(), "POST /pay/1");
    let entry = found(&report).failures()[0].known_entry();
    assert!(entry.contains("\"POST /pay/1\"") && !entry.contains("/pay/2"), "{entry}");
    run(one.known(Reason::DuplicateEffect, "/pay/1", "old")).assert();
}

#[test]
fn a_second_fault_is_neither_blamed_for_a_known_finding_nor_excused_by_it() {
    // The answer tells whether /a failed. With `crashes`, failures at both calls end in a panic.
    let run = |crashes: bool| {
        let known = only([Fault::http_error(503)]).known(Reason::OutputChanged, "/a", "old");
        let workload = move |chaos: Chaos| async move {
            get_each(chaos.clone(), Policy::SOUND, &["/a", "/b"]).await?;
            let failed = [0, 1].map(|call| chaos.calls()[call].attempts().len() > 1);
            assert!(!(crashes && failed == [true, true]));
            anyhow::Ok(failed[0])
        };
        virtually().explore(known.depth(2)).run(workload).unwrap()
    };
    let report = run(false);
    report.assert();
    assert_eq!((found(&report).runs(), found(&report).known()), (5, 3));
    assert_findings(&run(true), &[Reason::WorkloadPanicked]);
}

#[test]
fn a_first_fault_excuses_only_what_it_causes_alone() {
    // The answer changes on a reset of /a, or else only if both calls fail.
    let workload = async |chaos: Chaos| {
        get_each(chaos.clone(), Policy::SOUND, &["/a", "/b"]).await?;
        let was_reset =
            chaos.calls()[0].attempts().iter().any(|it| it.fault() == Some("http_reset"));
        let failed = |call: usize| chaos.calls()[call].attempts().len() > 1;
        anyhow::Ok(was_reset || failed(0) && failed(1))
    };
    let faults = only([Fault::http_error(503), Fault::http_reset()]).depth(2);
    let known = faults.known(Reason::OutputChanged, "/a", "on a reset");
    let report = virtually().explore(known).run(workload).unwrap();
    assert_findings(&report, &[Reason::OutputChanged]);
    assert_eq!(found(&report).failed(), 2);
    assert_says(found(&report).failures()[0].known_entry(), "\"GET /b\"");
}

#[test]
fn shrinking_does_not_end_at_a_plan_that_is_known() {
    // It ignores a hint at /b only after /a has failed.
    let workload = async |chaos: Chaos| {
        let policy = |failed| if failed { DEAF } else { Policy::SOUND };
        get_each(chaos.clone(), DEAF, &["/a"]).await?;
        get_each(chaos.clone(), policy(chaos.calls()[0].attempts().len() > 1), &["/b"]).await
    };
    let known = only([rate_limit()]).depth(2).known(IGNORED, "/a", "old");
    let report = virtually().explore(known).run(workload).unwrap();
    assert_findings(&report, &[IGNORED]);
    let failure = &found(&report).failures()[0];
    assert_eq!((failure.paste().matches("rule =").count(), failure.is_flaky()), (2, false));
}

#[test]
fn the_printed_entry_names_every_fault_and_makes_the_test_pass() {
    let careless = Policy { retries_permanent_errors: true, ..Policy::SOUND };
    let faults = || only([Fault::http_error(400), Fault::http_error(503), Fault::http_error(404)]);
    let report = explore(faults(), careless, &["/a"]);
    macro_rules! pasted {
        ($($entry:tt)*) => { (faults()$($entry)*, stringify!($($entry)*)) };
    }
    let (known, source) = pasted!(.known_under(
        Reason::RetriedPermanentError,
        "GET /a",
        [Fault::http_error(400), Fault::http_error(404)],
        "TODO: say why this is accepted",
    ));
    let bare = |text: &str| text.split_whitespace().collect::<String>();
    assert_says(bare(found(&report).failures()[0].known_entry()), &bare(source));
    assert_says(&report, "  .known_under(\n");
    explore(known, careless, &["/a"]).assert();
}

#[test]
fn a_printed_entry_has_a_star_for_many_ids_and_no_secret() {
    let paths = &["/customer/1", "/customer/2", "/customer/3", "/customer/4"];
    let fault = Fault::http_error(503).retry_after(secs(9)).body("hush");
    let report = explore(only([fault]), DEAF, paths);
    let entry = found(&report).failures()[0].known_entry();
    assert_says(entry, "\"GET /customer/*\"");
    assert_says(entry, "// Add your `body` to the 503.");
    assert!(!entry.contains("hush") && entry.matches("known_under").count() == 1, "{entry}");
}

#[test]
fn a_mended_finding_is_gone() {
    let known = || only([rate_limit()]).known(IGNORED, "/a", "old");
    let report = explore(known(), Policy::SOUND, &["/a"]);
    assert_findings(&report, &[Reason::KnownFindingGone]);
    assert!(!report.expectation_met());
    assert_says(&report, "the known RETRY_AFTER_IGNORED at /a no longer occurs");
    assert_says(&report, "remove its `known` entry");

    let control = virtually().expect(Expect::fails_with(Reason::KnownFindingGone));
    let mended = |chaos| get_each(chaos, Policy::SOUND, &["/a"]);
    control.explore(known()).run(mended).unwrap().assert();
}

#[test]
fn it_is_gone_beside_another_failure_too() {
    let workload = async |chaos: Chaos| {
        get_each(chaos.clone(), Policy::SOUND, &["/a"]).await?;
        get_each(chaos, DEAF, &["/b"]).await
    };
    let known = only([rate_limit()]).known(IGNORED, "/a", "old");
    let report = virtually().explore(known).run(workload).unwrap();
    assert_findings(&report, &[IGNORED, Reason::KnownFindingGone]);
    assert_says(&report, "no longer occurs [KNOWN_FINDING_GONE]");
}

#[test]
fn it_is_not_gone_where_it_was_not_tried() {
    let known = only([rate_limit()]).known(IGNORED, "/elsewhere", "old");
    let report = explore(known, Policy::SOUND, &["/a"]);
    report.assert();
    assert_says(report, "not tried");

    let faults = || only([rate_limit(), Fault::http_reset()]).known(IGNORED, "/a", "old");
    let sample = |seed| {
        let experiment = virtually().seed(seed).explore(faults().max_runs(1));
        let report = experiment.run(|chaos| get_each(chaos, DEAF, &["/a"])).unwrap();
        report.assert();
        found(&report).known()
    };
    assert!((0..8).map(sample).any(|known| known == 0));
}

#[test]
fn shards_agree_with_the_whole_on_whether_it_is_gone() {
    let faults = only([rate_limit(), Fault::http_reset(), Fault::http_error(503)]);
    let known = faults.known(IGNORED, "/a", "old");
    let shards = |policy| {
        (1..=6)
            .map(|index| explore(known.clone().shard(index, 6), policy, &["/a"]))
            .collect::<Vec<_>>()
    };
    assert!(shards(DEAF).iter().all(Report::expectation_met));
    assert!(shards(Policy::SOUND).iter().any(|it| it.reason() == Reason::KnownFindingGone));
}

#[test]
fn a_known_finding_does_not_make_an_unjudged_check_pass() {
    let run = |expect: Expect, fault| {
        let known = only([fault]).known(IGNORED, "/a", "old");
        let policy = Policy { attempts: 8, ..DEAF };
        let experiment = virtually().expect(expect).explore(known);
        experiment.run(move |chaos| get_each(chaos, policy, &["/a"])).unwrap()
    };
    let report = run(Expect::ends_safely().backoff(), rate_limit());
    assert_findings(&report, &[Reason::CheckInconclusive]);
    assert_says(report, "backoff could not be judged");
    run(Expect::ends_safely().at_most_once("/a").min_attempts(2), rate_limit()).assert();
    let stages = [rate_limit()].into_iter().chain(vec![Fault::http_error(503); 5]);
    run(Expect::ends_safely().backoff(), Fault::cascade(stages)).assert();
}

#[test]
fn a_check_whose_own_finding_is_known_has_been_judged() {
    let known = only([Fault::http_reset()]).known(Reason::TooFewAttempts, "/a", "no retries yet");
    let experiment = virtually().expect(Expect::ends_safely().min_attempts(2)).explore(known);
    experiment.run(|chaos| get_each(chaos, Policy::attempts(1), &["/a"])).unwrap().assert();

    let known = only([Fault::http_hang()]).known(Reason::NoTimeout, "/a", "no deadline yet");
    let expect = Expect::ends_safely().hangs_up_within(secs(5)).at_most_once("/a");
    let patient = Policy { timeout: None, ..Policy::SOUND };
    let experiment = virtually().expect(expect).explore(known);
    experiment.run(move |chaos| get_each(chaos, patient, &["/a"])).unwrap().assert();
}

#[test]
fn a_bad_entry_names_its_key() {
    let standard = Explore::standard;
    for (explore, problem) in [
        (standard().known(IGNORED, "/a", " "), "`why`: a `known` entry must say why"),
        (standard().known(Reason::GaveUp, "/a", "old"), "`known`: GAVE_UP is not a finding about"),
        (standard().known(Reason::BaselineFailed, "/a", "old"), "`known`: BASELINE_FAILED is not"),
        (standard().known(IGNORED, "a", "old"), "`known`: must be `[METHOD] /path`"),
        (standard().known(IGNORED, Target::any().dependency("x"), "old"), "`known`: no dependency"),
        (standard().known_under(IGNORED, "/a", [], "old"), "`known_under`: must name at least one"),
    ] {
        assert_says(virtually().explore(explore).run(three_bugs).unwrap_err(), problem);
    }
}
