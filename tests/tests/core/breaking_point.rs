use chaos_test::prelude::*;
use chaos_test::{breaking_point, breaking_point_blocking};
use chaos_test_e2e::{Policy, lookup, virtually};
use wiremock::matchers::any;
use wiremock::{Mock, ResponseTemplate};

fn storm(severity: u64) -> Experiment {
    virtually().fault(Fault::rate_limit_storm(severity))
}

#[test]
fn it_finds_the_least_severity_that_fails_by_halving() {
    let found = breaking_point(1..=20, storm, lookup).unwrap();
    assert_eq!(
        (found.severity, &found.trials[..]),
        (Some(4), &[(10, false), (5, false), (2, true), (3, true), (4, false)][..])
    );
    assert!(found.to_string().starts_with(
        "breaks at severity 4, assuming that recovery is deterministic and monotonic"
    ));
}

#[test]
fn both_ends_of_the_range_count() {
    for attempts in 1..=7 {
        let found = breaking_point(2..=6, storm, Policy::attempts(attempts).workload()).unwrap();
        assert_eq!(found.severity, (attempts <= 6).then_some(u64::from(attempts).max(2)));
    }
    assert_eq!(
        breaking_point(u64::MAX - 1..=u64::MAX, storm, lookup).unwrap().severity,
        Some(u64::MAX - 1)
    );
}

#[test]
fn each_trial_has_fresh_mocks() {
    let once =
        || Mock::given(any()).respond_with(ResponseTemplate::new(200)).up_to_n_times(1).expect(1);
    let experiment =
        |severity| Experiment::new().mock(once()).fault(Fault::rate_limit_storm(severity));
    let persistent =
        |chaos: Chaos| while reqwest::blocking::get(chaos.url()).unwrap().status() == 429 {};
    let found = breaking_point_blocking(1..=7, experiment, persistent).unwrap();
    assert_eq!((found.severity, found.trials.len()), (None, 3));
}

#[test]
fn an_experiment_that_did_not_happen_gives_an_error_and_no_threshold() {
    let error = |experiment: fn(u64) -> Experiment| {
        breaking_point(0..=0, experiment, lookup).unwrap_err().to_string()
    };
    assert!(
        error(|_| storm(1).target("/nowhere"))
            .ends_with("nothing matched its target [FAULT_NOT_TRIGGERED]")
    );
    assert!(
        error(|_| virtually().fault(Fault::http_reset()).schedule([1, 9]))
            .ends_with("[FAULT_SCHEDULE_INCOMPLETE]")
    );
    assert_eq!(error(|_| virtually()), "at severity 0, no fault fired");
    assert_eq!(error(storm), "invalid `burst_count`: must be 1 or more, got 0");
}
