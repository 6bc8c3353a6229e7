//! Properties of the judge, on logs that simulated clients leave.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;

use super::{Judgement, judge};
use crate::log::{
    Arrival, AttemptId, AttemptRecord, Ending, Failure, FailureKind, Firing, Hint, Identity, Log,
    Moment, RequestFacts, RuleRecord, Touch, WorkloadEnd,
};
use crate::plan::{Expect, Fault, Plan, Reason, Rule, Verdict, millis, secs};
use crate::seeded;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    Success,
    Injected,
    UpstreamError,
}

struct Script {
    log: Log,
    now: Moment,
}

impl Script {
    fn new() -> Self {
        let rule = Rule::new(Fault::http_error(503)).schedule(1..);
        Self {
            log: Log { rules: vec![RuleRecord { rule, matches: 0 }], ..Log::default() },
            now: Moment::default(),
        }
    }

    fn tick(&mut self) -> Moment {
        self.now.tick += 1;
        self.now
    }

    fn begin(&mut self, call: u8) -> AttemptId {
        let request = RequestFacts {
            identity: Identity::of_name("test", &call.to_string()),
            ..RequestFacts::default()
        };
        let arrival = Arrival { began: self.tick(), ..Arrival::default() };
        self.log.attempts.push(AttemptRecord { request, arrival, ..AttemptRecord::default() });
        AttemptId(self.log.attempts.len() - 1)
    }

    fn end(&mut self, id: AttemptId, answer: Answer, hint: Option<Duration>) {
        let hint = hint.map(|wait| Hint { wait, as_date: false });
        let failure = match answer {
            Answer::Success => None,
            Answer::UpstreamError => Some(Failure::of_upstream(FailureKind::UpstreamError, hint)),
            Answer::Injected => {
                let touch = Touch {
                    rule: 0,
                    occurrence: 1,
                    stage: 0,
                    attempt: Some(id),
                    firing: Firing::Fired,
                };
                Some(Failure::injected(self.log.add_touch(touch), hint))
            }
        };
        self.log.attempt_mut(id).ending =
            Some(Ending { moment: self.tick(), client_left: false, failure });
    }

    fn request(&mut self, call: u8, answer: Answer, hint: Option<Duration>) {
        let id = self.begin(call);
        self.end(id, answer, hint);
    }

    fn judge(&self, end: WorkloadEnd, expect: Expect) -> Judgement {
        let log = Log { workload: Some((self.now, end)), ..self.log.clone() };
        judge(&Plan { expect, ..Plan::default() }, &log, &[])
    }
}

fn ok() -> WorkloadEnd {
    WorkloadEnd::Returned { output: "()".into() }
}

fn traffic() -> impl Strategy<Value = Vec<(u8, Answer)>> {
    let answer =
        prop::sample::select(&[Answer::Success, Answer::Injected, Answer::UpstreamError][..]);
    vec((0..3u8, answer), 0..14)
}

fn script_of(traffic: &[(u8, Answer)]) -> Script {
    let mut script = Script::new();
    traffic.iter().for_each(|(call, answer)| script.request(*call, *answer, None));
    script
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_run_is_green_exactly_when_each_injected_failure_has_a_later_success(traffic in traffic()) {
        let mut injected = traffic.iter().enumerate().filter(|(_, (_, answer))| *answer == Answer::Injected).peekable();
        let fired = injected.peek().is_some();
        let recovered = injected.all(|(index, (call, _))| traffic[index..].contains(&(*call, Answer::Success)));
        let judgement = script_of(&traffic).judge(ok(), Expect::survives());
        prop_assert_eq!(judgement.expectation_met, fired && recovered);
        prop_assert_eq!(judgement.verdict == Verdict::Recovered, fired && recovered);
        prop_assert_eq!(judgement.has(Reason::FaultNotTriggered), !fired);
        prop_assert_eq!(judgement.has(Reason::RecoveryNotObserved), !recovered);
    }

    #[test]
    fn exactly_one_plain_outcome_fits_a_run_whose_fault_fired(traffic in traffic()) {
        prop_assume!(traffic.iter().any(|(_, answer)| *answer == Answer::Injected));
        let script = script_of(&traffic);
        let outcomes = [Expect::recovers(), Expect::tolerates(), Expect::gives_up(), Expect::carries_on()];
        prop_assert_eq!(outcomes.into_iter().filter(|expect| script.judge(ok(), expect.clone()).expectation_met).count(), 1);
    }

    #[test]
    fn no_outcome_forgives_a_crash_or_a_hang(traffic in traffic()) {
        let script = script_of(&traffic);
        for end in [WorkloadEnd::TimedOut, WorkloadEnd::Panicked { message: String::new() }, WorkloadEnd::Signalled { signal: 9 }] {
            for expect in [Expect::survives(), Expect::gives_up(), Expect::carries_on(), Expect::ends_safely()] {
                prop_assert_eq!(script.judge(end.clone(), expect).verdict, Verdict::Failed);
            }
        }
    }

    #[test]
    fn the_stricter_pairing_never_passes_what_the_usual_one_fails(traffic in traffic()) {
        let script = script_of(&traffic);
        let strict = script.judge(ok(), Expect::survives().pair_each_failure());
        prop_assert!(!strict.expectation_met || script.judge(ok(), Expect::survives()).expectation_met);
        let failures = traffic.iter().filter(|(_, answer)| *answer == Answer::Injected).count();
        prop_assert_eq!(strict.recoveries.len(), failures);
    }

    #[test]
    fn a_hint_is_obeyed_from_twenty_milliseconds_before_it_passes(hint in 21..3000u64, wait in 0..3000u64) {
        for wait in [wait, hint - 20, hint - 21] {
            let mut script = Script::new();
            script.request(0, Answer::Injected, Some(millis(hint)));
            script.now.at += millis(wait);
            script.request(0, Answer::Success, None);
            prop_assert_eq!(script.judge(ok(), Expect::survives()).has(Reason::RetryAfterIgnored), wait + 20 < hint);
        }
    }

    /// Identical callers connect together, and are throttled one by one. Waiting clears them, and
    /// not waiting does not.
    #[test]
    fn identical_callers_are_not_blamed_for_each_others_requests(callers in 2..12usize, obedient: bool) {
        let mut script = Script::new();
        (0..callers).for_each(|_| script.request(0, Answer::Injected, Some(secs(5))));
        script.log.attempts.iter_mut().for_each(|attempt| attempt.arrival.connected = Some(0));
        script.now.at += if obedient { secs(5) } else { secs(1) };
        (0..callers).for_each(|_| script.request(0, Answer::Success, None));
        let judgement = script.judge(ok(), Expect::recovers().max_attempts(2));
        prop_assert!(judgement.pairing.doubtful);
        prop_assert_eq!(judgement.expectation_met, obedient);
    }
}

#[test]
fn a_twin_that_was_already_under_way_is_no_retry() {
    let mut script = Script::new();
    let (first, twin) = (script.begin(0), script.begin(0));
    script.end(first, Answer::Injected, None);
    script.end(twin, Answer::Success, None);
    assert_eq!(script.judge(ok(), Expect::survives()).reason, Reason::RecoveryNotObserved);
}

#[test]
fn a_negative_control_is_not_met_by_an_experiment_that_never_happened() {
    let failed = || WorkloadEnd::Failed { error: "boom".into() };
    let control = || Expect::fails_with(Reason::WorkloadFailed);
    assert!(script_of(&[(0, Answer::Injected)]).judge(failed(), control()).expectation_met);
    assert!(!script_of(&[(0, Answer::UpstreamError)]).judge(failed(), control()).expectation_met);

    let recovered = script_of(&[(0, Answer::Injected), (0, Answer::Success)]);
    for control in [control(), Expect::fails_with(Reason::UnexpectedOutcome)] {
        let judgement = recovered.judge(ok(), control);
        assert_eq!(
            (judgement.reason, judgement.expectation_met),
            (Reason::UnexpectedOutcome, false)
        );
    }
}

#[test]
fn identical_callers_share_their_attempts_evenly_and_no_further() {
    let (callers, failed) = (8, || WorkloadEnd::Failed { error: "gave up".into() });
    let mut script = Script::new();
    (0..callers * 3).for_each(|_| script.request(0, Answer::Injected, None));
    script.log.attempts[..callers]
        .iter_mut()
        .for_each(|attempt| attempt.arrival.connected = Some(0));
    assert!(
        script.judge(failed(), Expect::gives_up().max_attempts(3).min_attempts(3)).expectation_met
    );
    script.request(0, Answer::Injected, None);
    assert_eq!(
        script.judge(failed(), Expect::gives_up().max_attempts(3)).reason,
        Reason::TooManyAttempts
    );
}
