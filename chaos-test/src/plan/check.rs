use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::error::{Error, at_least_one, positive_duration, require};
use super::{Call, Target};

/// A check that a test asked for.
#[derive(Clone, Debug)]
pub(crate) enum Check {
    MaxAttempts(u64),
    MinAttempts(u64),
    ErrorContains(String),
    FallsBackTo(Target),
    Backoff,
    Jitter,
    MaxRetryRate { count: u64, per: Duration },
    MaxInFlight(u64),
    CircuitBreaker { failures: u64, cooldown: Duration },
    HangsUpWithin(Duration),
    FinishesWithin(Duration),
    AtMostOnce(Target),
    NeverCalls(Target),
    MaxTokens(u64),
    MaxCostUsd { limit: f64, per_call: f64 },
    MatchesBaseline,
    Custom(CustomCheck),
}

type CheckFunction = dyn Fn(&[Call]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct CustomCheck {
    pub(crate) name: String,
    pub(crate) run: Arc<CheckFunction>,
}

impl fmt::Debug for CustomCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl Check {
    /// Its `Expect` method, which is also its YAML key.
    pub(crate) fn key(&self) -> &'static str {
        match self {
            Self::MaxAttempts(_) => "max_attempts",
            Self::MinAttempts(_) => "min_attempts",
            Self::ErrorContains(_) => "error_contains",
            Self::FallsBackTo(_) => "falls_back_to",
            Self::Backoff => "backoff",
            Self::Jitter => "jitter",
            Self::MaxRetryRate { .. } => "max_retry_rate",
            Self::MaxInFlight(_) => "max_in_flight",
            Self::CircuitBreaker { .. } => "circuit_breaker",
            Self::HangsUpWithin(_) => "hangs_up_within",
            Self::FinishesWithin(_) => "finishes_within",
            Self::AtMostOnce(_) => "at_most_once",
            Self::NeverCalls(_) => "never_calls",
            Self::MaxTokens(_) => "max_tokens",
            Self::MaxCostUsd { .. } => "max_cost_usd",
            Self::MatchesBaseline => "matches_baseline",
            Self::Custom(_) => "check",
        }
    }

    pub(crate) fn target(&self) -> Option<&Target> {
        match self {
            Self::FallsBackTo(target) | Self::AtMostOnce(target) | Self::NeverCalls(target) => {
                Some(target)
            }
            _ => None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let key = self.key();
        match self {
            Self::MaxAttempts(count)
            | Self::MinAttempts(count)
            | Self::MaxInFlight(count)
            | Self::MaxTokens(count) => at_least_one(key, *count),
            Self::ErrorContains(text) => require(!text.is_empty(), key, "must not be empty"),
            Self::MaxRetryRate { per, .. } => positive_duration(key, *per),
            Self::CircuitBreaker { failures, cooldown } => {
                at_least_one(key, *failures)?;
                positive_duration(key, *cooldown)
            }
            Self::HangsUpWithin(limit) | Self::FinishesWithin(limit) => {
                positive_duration(key, *limit)
            }
            Self::MaxCostUsd { limit, per_call } => require(
                limit.is_finite() && *limit >= 0.0 && per_call.is_finite() && *per_call > 0.0,
                key,
                "`limit` must be 0 or more, `per_call` above 0, and both finite",
            ),
            Self::FallsBackTo(target) | Self::AtMostOnce(target) | Self::NeverCalls(target) => {
                target.validate()
            }
            Self::Backoff | Self::Jitter | Self::MatchesBaseline | Self::Custom(_) => Ok(()),
        }
    }
}
