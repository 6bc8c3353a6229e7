//! The verdicts on logs that simulated clients leave.

mod baseline;
mod breaker;
mod effects;
mod identical_callers;
mod load;
mod models;
mod order;
mod outcomes;
mod pacing;
mod properties;
mod retries;
mod schedules;
mod workload;

use super::{Judgement, Violation, judge};
use crate::log::WorkloadEnd;
use crate::log::tests::{Request, Script, request, throttled, unavailable};
use crate::plan::{Clock, Expect, Fault, Plan, Reason, Verdict, millis, secs};

/// A violation's reason, and words that its message and its note must hold.
#[derive(Clone, Debug)]
struct Problem {
    reason: Reason,
    message: String,
    note: String,
}

/// A problem, and the rows of the timeline that show it.
type Finding = (Problem, Vec<usize>);

impl PartialEq<Finding> for Violation {
    fn eq(&self, (problem, rows): &Finding) -> bool {
        self.reason() == problem.reason
            && self.message.contains(&problem.message)
            && self.note.contains(&problem.note)
            && self.attempts.iter().map(|id| id.number()).eq(rows.iter().copied())
    }
}

impl Script {
    /// Unless the script says otherwise, the workload returns `Ok` now.
    fn judge(&self, expect: Expect) -> Judgement {
        self.judge_against(expect, &[])
    }

    fn judge_against(&self, expect: Expect, baselines: &[&Script]) -> Judgement {
        let ended = |script: &Script| match script.log.workload {
            Some(_) => script.log.clone(),
            None => script.clone().finish(returned("()")).log.clone(),
        };
        let baselines: Vec<_> = baselines.iter().map(|script| ended(script).into()).collect();
        judge(&Plan { expect, ..self.plan.clone() }, &ended(self), &baselines)
    }

    fn findings(&self, expect: Expect) -> Vec<Violation> {
        self.judge(expect).violations
    }

    fn reasons(&self, expect: Expect) -> Vec<Reason> {
        self.judge(expect).violations.iter().map(Violation::reason).collect()
    }

    #[track_caller]
    fn passes(&self, expect: Expect) {
        let judgement = self.judge(expect);
        assert!(judgement.expectation_met, "{:?}", judgement.violations);
    }

    /// The problem is the only finding, at these rows.
    #[track_caller]
    fn fails(&self, expect: Expect, problem: Problem, rows: impl IntoIterator<Item = usize>) {
        let judgement = self.judge(expect);
        assert_eq!(judgement.violations, [(problem, rows.into_iter().collect())]);
        assert_eq!((judgement.verdict, judgement.expectation_met), (Verdict::Failed, false));
    }

    /// The first check has too little to judge.
    #[track_caller]
    fn lacks(&self, expect: Expect, what: &str) {
        let problem = inconclusive(expect.checks[0].key(), what);
        self.fails(expect, problem, []);
    }
}

fn says(reason: Reason, message: impl Into<String>, note: impl Into<String>) -> Problem {
    Problem { reason, message: message.into(), note: note.into() }
}

fn inconclusive(check: &str, what: &str) -> Problem {
    says(Reason::CheckInconclusive, format!("{check} could not be judged: {what}"), "")
}

fn unrecovered() -> Problem {
    says(Reason::RecoveryNotObserved, "the workload succeeded, but", "never succeeded")
}

fn unexpected_recovery() -> Problem {
    says(Reason::UnexpectedOutcome, "but the workload recovered", "")
}

fn too_many(request: &str, made: u64, limit: u64) -> Problem {
    let message = format!("{request} was attempted {made} times, more than {limit}");
    says(Reason::TooManyAttempts, message, format!("attempt {made}, of {limit} allowed"))
}

const UNREADABLE: &str = "a request's body was too large, compressed, unfinished or not quite JSON, so it could not be read";

fn returned(output: &str) -> WorkloadEnd {
    WorkloadEnd::Returned { output: output.into() }
}

fn failed(error: &str) -> WorkloadEnd {
    WorkloadEnd::Failed { error: error.into() }
}

fn exited(code: i32, stderr: &str) -> WorkloadEnd {
    WorkloadEnd::Exited { code, stdout: String::new(), stderr: stderr.into() }
}

fn panicked() -> WorkloadEnd {
    WorkloadEnd::Panicked { message: String::new() }
}

/// One call that fails that many times.
fn failing(times: usize) -> Script {
    let mut script = Script::new();
    (0..times).for_each(|_| _ = script.send("/a", unavailable()));
    script
}

/// One call that fails that many times, and then succeeds.
fn recovering(times: usize) -> Script {
    failing(times).send("/a", 200).clone()
}

/// A request that a fault acts on, and that succeeds all the same.
fn degraded(fault: Fault) -> Script {
    let mut script = Script::new();
    let id = script.begin("/a");
    script.fire(id, fault);
    script.end(id, 200).clone()
}
