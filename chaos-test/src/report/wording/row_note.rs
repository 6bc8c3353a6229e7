//! The remarks in a timeline's margin.

use crate::judge::{Offence, Problem};
use crate::plan::Brief;

/// What to write beside the last row of an offence.
pub(in crate::report) fn row_note(offence: &Offence) -> String {
    let first = offence.attempts.first().map_or(0, |id| id.number());
    match &offence.problem {
        Problem::HintIgnored { waited, asked } => {
            format!("waited {}, was asked for {}", Brief(*waited), Brief(*asked))
        }
        Problem::WithinCooldown { waited, .. } => {
            format!("{} after the breaker opened at #{first}", Brief(*waited))
        }
        Problem::TooManyAttempts { made, limit } => format!("attempt {made}, of {limit} allowed"),
        Problem::TooFewAttempts { made, least } => format!("attempt {made}, of {least} required"),
        Problem::NoTimeout { limit } => format!("held for {}", Brief(*limit)),
        Problem::NoBackoff { wait, .. } | Problem::NoJitter { wait, .. } => {
            format!("each waited {}", Brief(*wait))
        }
        Problem::RetryStorm { retries, .. } => format!("retry {retries} since #{first}"),
        Problem::TooManyInFlight { open, .. } => format!("{open} open"),
        Problem::DuplicateEffect { .. } => format!("repeats #{first}"),
        Problem::ErrorPageLeaked => format!("holds the page of #{first}"),
        Problem::ExtraProbe => format!("the probe #{first} was still open"),
        Problem::RetriedPermanentError => format!("#{first} was permanent"),
        Problem::KeyChanged => format!("another key than #{first}"),
        Problem::Unrecovered
        | Problem::WorkloadFailed
        | Problem::ExitCode(_)
        | Problem::Crashed => "never succeeded".to_owned(),
        Problem::Unpaired | Problem::FewerSuccesses { .. } => "not made up for".to_owned(),
        Problem::BrokenBodyAccepted => "taken as whole".to_owned(),
        Problem::TimedOut => "no timeout".to_owned(),
        Problem::Runaway { .. } => "stopped here".to_owned(),
        Problem::Forbidden { .. } => "forbidden".to_owned(),
        Problem::NoFallback { .. } => "no fallback followed".to_owned(),
        Problem::Orphaned(_) => "broken history".to_owned(),
        Problem::TooManyTokens { .. } | Problem::TooCostly { .. } => {
            "over budget from here".to_owned()
        }
        _ => "selected here".to_owned(),
    }
}
