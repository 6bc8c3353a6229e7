//! A run passes only if its faults fired as planned.

use super::*;
use crate::log::Firing;
use crate::plan::{Rule, Schedule};

fn incomplete() -> Problem {
    says(Reason::FaultScheduleIncomplete, "fired only in part", "")
}
const FIRED: Option<Firing> = Some(Firing::Fired);

/// One successful request for each match, with what became of it if the rule selected it.
fn matched(schedule: impl Into<Schedule>, matches: &[Option<Firing>]) -> Script {
    let mut script = Script::new();
    let rule = script.add_rule(Rule::new(Fault::http_latency(secs(1))).schedule(schedule));
    for firing in matches {
        let id = script.begin("/a");
        match firing {
            Some(firing) => _ = script.select(rule, 0, id, firing.clone()),
            None => script.log.rules[rule].matches += 1,
        }
        script.end(id, 200);
    }
    script
}

fn staged(fault: Fault, selections: &[(usize, Firing)]) -> Script {
    let mut script = Script::new();
    let rule = script.add_rule(Rule::new(fault));
    for (stage, firing) in selections {
        let id = script.begin("/a");
        script.select(rule, *stage, id, firing.clone());
        script.end(id, 200);
    }
    script
}

#[test]
fn a_rule_that_never_fired_fails_the_run() {
    matched(2, &[None]).fails(
        Expect::survives(),
        says(Reason::FaultNotTriggered, "never fired", ""),
        [],
    );
    for miss in [Firing::Pending, Firing::Hidden { by: 0 }, Firing::Deferred] {
        let script = matched(2.., &[None, Some(miss.clone()), Some(miss)]);
        script.fails(Expect::survives(), says(Reason::FaultNotTriggered, "never fired", ""), [2]);
    }
}

#[test]
fn a_fault_that_could_not_apply_fails_the_run_even_if_it_fired_elsewhere() {
    let script = matched(1..=3, &[FIRED, Some(Firing::NotApplicable("no stream".into()))]);
    script.fails(Expect::survives(), says(Reason::FaultNotApplicable, "could not apply", ""), [2]);
    let script = matched(1.., &[FIRED, Some(Firing::NotApplicable("no stream".into()))]);
    assert!(!script.judge(Expect::survives()).progress[0].completed);
}

#[test]
fn a_schedule_with_a_last_occurrence_must_be_reached_in_full() {
    matched([1, 3], &[FIRED, None]).fails(Expect::survives(), incomplete(), []);
    matched([1, 3], &[FIRED, None, FIRED]).passes(Expect::survives());
    matched(1..=2, &[FIRED]).fails(Expect::survives(), incomplete(), []);
    matched(1..=2, &[FIRED, FIRED, None]).passes(Expect::survives());
}

#[test]
fn a_selection_that_came_to_nothing_counts_only_against_a_schedule_with_an_end() {
    let matches = [FIRED, Some(Firing::Hidden { by: 0 })];
    matched(1..=2, &matches).fails(Expect::survives(), incomplete(), []);
    matched(1.., &matches).passes(Expect::survives());
}

#[test]
fn a_probability_must_see_the_end_of_its_window() {
    let window = || Schedule::probability(0.5).window(1..=3);
    let unreached = says(Reason::TriggerWindowIncomplete, "fired only in part", "");
    matched(window(), &[FIRED, None]).fails(Expect::survives(), unreached, []);
    matched(window(), &[FIRED, None, None]).passes(Expect::survives());
    let missed = matched(window(), &[FIRED, None, Some(Firing::Pending)]);
    missed.fails(Expect::survives(), incomplete(), []);
}

#[test]
fn a_storm_must_be_spent() {
    let storm = |fired| staged(Fault::rate_limit_storm(3), &vec![(0, Firing::Fired); fired]);
    storm(2).fails(Expect::survives(), incomplete(), []);
    storm(3).passes(Expect::survives());
}

#[test]
fn each_stage_of_a_cascade_must_fire_though_it_may_wait_for_another_request() {
    let cascade = || Fault::cascade([unavailable(), Fault::stream_cut(1)]);
    let selections = [(0, Firing::Fired), (1, Firing::Deferred), (1, Firing::Fired)];
    let waiting = staged(cascade(), &selections[..2]);
    waiting.fails(Expect::survives(), incomplete(), []);
    assert_eq!(waiting.judge(Expect::survives()).progress[0].unspent_stage, Some(1));
    staged(cascade(), &selections).passes(Expect::survives());
}

#[test]
fn once_is_enough_for_a_workload_that_gave_up_or_carried_on() {
    let mut script = Script::new();
    script.add_rule(Rule::new(unavailable()).schedule(1..=5));
    script.send("/a", unavailable()).passes(Expect::carries_on());
    script.finish(failed("gave up")).passes(Expect::gives_up());
}

#[test]
fn a_dry_run_lists_what_would_have_fired_and_is_judged_as_a_baseline() {
    let mut script = matched([2, 5], &[None, Some(Firing::DryRun)]);
    script.plan.dry_run = true;
    let judgement = script.judge(Expect::survives());
    assert_eq!((judgement.reason, judgement.expectation_met), (Reason::BaselineSucceeded, true));
    let progress = &judgement.progress[0];
    assert_eq!((&progress.rehearsed[..], &progress.fired[..]), (&[2][..], &[][..]));
}
