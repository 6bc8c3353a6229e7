//! How a workload ended, and what that means.

use super::Log;
use crate::plan::Plan;
use crate::plan::varying::Field;

/// How a workload ended. Its texts are the workload's own, and may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WorkloadEnd {
    /// `output` is the `Ok` value, formatted with `Debug`.
    Returned {
        output: String,
    },
    /// `error` is the `Err` value, formatted with `Debug`.
    Failed {
        error: String,
    },
    Panicked {
        message: String,
    },
    Exited {
        code: i32,
        stdout: String,
        stderr: String,
    },
    Signalled {
        signal: i32,
    },
    TimedOut,
    Interrupted,
    /// The harness ended it, for the reason in `Log::stop` or `Log::run_error`.
    Stopped,
}

/// What a workload's end means under a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conclusion<'a> {
    Success {
        output: &'a str,
    },
    /// `Err` or a non-zero exit: the workload knew that it had failed, and said so.
    ReportedFailure {
        error: &'a str,
    },
    Neither,
}

impl WorkloadEnd {
    pub(crate) fn conclusion(&self, plan: &Plan) -> Conclusion<'_> {
        match self {
            Self::Returned { output } => Conclusion::Success { output },
            Self::Failed { error } => Conclusion::ReportedFailure { error },
            Self::Exited { code, stdout, .. } if *code == plan.success_exit_code => {
                Conclusion::Success { output: stdout }
            }
            Self::Exited { code, stderr, .. } if *code != 0 => {
                Conclusion::ReportedFailure { error: stderr }
            }
            _ => Conclusion::Neither,
        }
    }

    /// A signal shows as its negative, and a Rust workload as the status of such a program.
    pub(crate) fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Returned { .. } => Some(0),
            Self::Failed { .. } => Some(1),
            Self::Panicked { .. } => Some(101),
            Self::Exited { code, .. } => Some(*code),
            Self::Signalled { signal } => Some(-signal),
            Self::TimedOut | Self::Interrupted | Self::Stopped => None,
        }
    }
}

impl Log {
    /// A workload that was cancelled has given up, even if it ends with success. Its result counts
    /// for nothing if its service crashed.
    pub(crate) fn conclusion(&self, plan: &Plan) -> Conclusion<'_> {
        let end = self.workload_end().filter(|_| !self.service_crashed());
        let Some(end) = end else { return Conclusion::Neither };
        match (end.conclusion(plan), end) {
            (Conclusion::Success { .. }, WorkloadEnd::Exited { stderr, .. })
                if self.was_cancelled() =>
            {
                Conclusion::ReportedFailure { error: stderr }
            }
            (conclusion, _) => conclusion,
        }
    }

    /// None unless the workload succeeded.
    pub(crate) fn output(&self, plan: &Plan) -> Option<&str> {
        match self.conclusion(plan) {
            Conclusion::Success { output } => Some(output),
            _ => None,
        }
    }

    /// The same without the words that vary from run to run.
    pub(crate) fn comparable_output(&self, plan: &Plan) -> Option<String> {
        let output = self.output(plan)?;
        Some(
            plan.same_call
                .varying
                .mask(&Field::Output, output)
                .unwrap_or_else(|| output.to_owned()),
        )
    }
}
