//! What holds for any traffic.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::plan::Rule;
use crate::seeded;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    Success,
    Injected,
    UpstreamError,
}

fn traffic() -> impl Strategy<Value = Vec<(u8, Answer)>> {
    let answer =
        prop::sample::select(&[Answer::Success, Answer::Injected, Answer::UpstreamError][..]);
    vec((0..3u8, answer), 0..14)
}

fn script_of(traffic: &[(u8, Answer)]) -> Script {
    let mut script = Script::new();
    script.add_rule(Rule::new(unavailable()).schedule(1..));
    for (call, answer) in traffic {
        let call = request(&format!("/{call}"));
        match answer {
            Answer::Success => script.send(call, 200),
            Answer::Injected => script.send(call, unavailable()),
            Answer::UpstreamError => script.send(call, 500),
        };
    }
    script
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_run_is_green_exactly_when_each_injected_failure_has_a_later_success(traffic in traffic()) {
        let mut injected = traffic.iter().enumerate().filter(|(_, (_, answer))| *answer == Answer::Injected).peekable();
        let fired = injected.peek().is_some();
        let recovered = injected.all(|(index, (call, _))| traffic[index..].contains(&(*call, Answer::Success)));
        let judgement = script_of(&traffic).judge(Expect::survives());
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
        prop_assert_eq!(outcomes.into_iter().filter(|expect| script.judge(expect.clone()).expectation_met).count(), 1);
    }

    #[test]
    fn no_outcome_forgives_a_crash_or_a_hang(traffic in traffic()) {
        let mut script = script_of(&traffic);
        for end in [WorkloadEnd::TimedOut, panicked(), WorkloadEnd::Signalled { signal: 9 }] {
            script.finish(end);
            for expect in [Expect::survives(), Expect::gives_up(), Expect::carries_on(), Expect::ends_safely()] {
                prop_assert_eq!(script.judge(expect).verdict, Verdict::Failed);
            }
        }
    }

    #[test]
    fn the_stricter_pairing_never_passes_what_the_usual_one_fails(traffic in traffic()) {
        let script = script_of(&traffic);
        let strict = script.judge(Expect::survives().pair_each_failure());
        prop_assert!(!strict.expectation_met || script.judge(Expect::survives()).expectation_met);
        let failures = traffic.iter().filter(|(_, answer)| *answer == Answer::Injected).count();
        prop_assert_eq!(strict.recoveries.len(), failures);
    }

    #[test]
    fn a_hint_is_obeyed_from_twenty_milliseconds_before_it_passes(hint in 21..3000u64, wait in 0..3000u64) {
        for wait in [wait, hint - 20, hint - 21] {
            let mut script = Script::new();
            script.send("/a", throttled(millis(hint))).wait(millis(wait)).send("/a", 200);
            prop_assert_eq!(script.judge(Expect::survives()).has(Reason::RetryAfterIgnored), wait + 20 < hint);
        }
    }
}
