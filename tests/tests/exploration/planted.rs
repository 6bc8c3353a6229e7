//! Each planted bug is caught with no fault written by hand, and what is handed back fails alike.

use std::process::Command;

use chaos_test::prelude::*;
use chaos_test_e2e::virtually;

use crate::agent::{Bug, answer, model, shop};
use crate::fixture::{Folder, printed};

// Each bug is looked for on one route, only to keep these tests quick.
const MODEL: &str = "POST /v1/chat/completions";
const LOOKUP: &str = "GET /customer/7";
const REFUND: &str = "POST /refunds";

macro_rules! planted {
    ($($bug:ident: $route:ident, $depth:literal => [$($reason:ident),+];)+) => {$(
        #[test]
        fn $bug() {
            let reasons = [$(Reason::$reason),+];
            caught_in_rust(stringify!($bug), $route, $depth, &reasons);
            caught_in_a_scenario(stringify!($bug), $route, $depth, &reasons);
        }
    )+};
}

planted! {
    ignores_retry_after: LOOKUP, 1 => [RetryAfterIgnored];
    retries_an_empty_account: MODEL, 1 => [RetriedPermanentError];
    retries_a_bad_request: LOOKUP, 1 => [RetriedPermanentError];
    chokes_on_an_error_page: LOOKUP, 1 => [TooFewAttempts];
    stacks_two_retry_layers: LOOKUP, 1 => [TooManyAttempts];
    retries_only_the_headers: LOOKUP, 1 => [TooFewAttempts];
    refunds_without_a_key: REFUND, 1 => [DuplicateEffect];
    makes_a_fresh_key_each_attempt: REFUND, 1 => [IdempotencyKeyChanged];
    loses_a_call_to_a_closed_connection: REFUND, 1 => [TooFewAttempts];
    takes_a_short_stream_as_whole: MODEL, 1 => [TruncatedStreamAccepted, TooFewAttempts];
    misses_an_error_in_the_stream: MODEL, 1 => [TruncatedStreamAccepted];
    has_no_timeout: LOOKUP, 1 => [NoTimeout];
    decodes_each_chunk_alone: MODEL, 1 => [OutputChanged];
    shows_the_model_an_error_page: LOOKUP, 1 => [ErrorPageLeaked];
    leaves_a_tool_call_unanswered: LOOKUP, 1 => [OrphanedToolCall];
    heeds_only_the_first_hint: LOOKUP, 2 => [RetryAfterIgnored];
}

pub fn explore(bug: Bug, target: impl Into<Target>, explore: Explore) -> Report {
    let expect = Expect::ends_safely().min_attempts(2).max_attempts(4).at_most_once(REFUND);
    let experiment = virtually().dependency(model()).dependency(shop()).expect(expect);
    experiment.target(target).explore(explore).run(move |chaos| answer(chaos, bug)).unwrap()
}

fn caught_in_rust(name: &str, route: &str, depth: u64, reasons: &[Reason]) {
    let bug = serde_json::from_value(json!(name)).unwrap();
    let report = explore(bug, route, Explore::standard().depth(depth));
    let failures = report.exploration().unwrap().failures();
    assert!(!report.expectation_met());
    assert_eq!(Vec::from_iter(failures.iter().map(|found| found.reason())), reasons, "{report}");
    for (number, failure) in (1..).zip(failures) {
        assert!(!failure.is_flaky(), "{report}");
        let keep = "// Keep your mock, upstream, dependency and same_call keys.";
        let attribute =
            failure.paste().replace(keep, "dependency = model(),\n    dependency = shop(),");
        let item = format!("{attribute}\n#[ignore = \"it fails\"]\nasync fn {name}_{number}(");
        assert!(include_str!("pasted.rs").contains(&item), "pasted.rs lacks\n{item}");

        let mut this_binary = Command::new(std::env::current_exe().unwrap());
        let test = format!("pasted::{name}_{number}");
        let (status, text) = printed(this_binary.args(["--ignored", "--exact", &test]));
        assert_eq!(status, 101, "{text}");
        assert!(text.contains(&format!("[{}]", failure.reason())), "{text}");
    }
}

fn caught_in_a_scenario(name: &str, route: &str, depth: u64, reasons: &[Reason]) {
    let folder = Folder::new();
    let keys = format!("params: {name}\nexplore: {{ depth: {depth}, target: {route} }}\n");
    folder.write(&format!("{name}.yaml"), &(keys + include_str!("agent.yaml")));
    let (status, text) = printed(&mut folder.suite("."));
    assert_eq!(status, 101, "{text}");
    let saved: Vec<_> =
        text.lines().filter_map(|line| line.trim().strip_prefix("saved ")).collect();
    assert_eq!(saved.len(), reasons.len(), "{text}");
    for (path, reason) in saved.into_iter().zip(reasons) {
        let (failures, file) = path.trim().rsplit_once('/').unwrap();
        let test = file.strip_suffix(".yaml").unwrap();
        let (status, text) = printed(folder.suite(failures).args(["--exact", test]));
        assert_eq!(status, 101, "{text}");
        assert!(text.contains(&format!("[{reason}]")), "{text}");
    }
}

#[test]
fn with_no_bug_it_explores_clean() {
    let report = explore(Bug::None, Target::any(), Explore::standard());
    report.assert();
    let text = report.to_string();
    insta::assert_snapshot!(text.split_once("\n\n").unwrap().1);
}

#[test]
fn the_bug_that_needs_two_faults_hides_from_one() {
    explore(Bug::HeedsOnlyTheFirstHint, LOOKUP, Explore::standard()).assert();
}
