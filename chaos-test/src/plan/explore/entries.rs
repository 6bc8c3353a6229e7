//! What an exploration is told about particular faults at particular calls.

use std::fmt;

use crate::plan::error::{Error, require};
use crate::plan::label::{fault_label, listed};
use crate::plan::{Class, Fault, Reason, Target};

/// One fault, or every fault of one type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FaultPattern {
    Exactly(Fault),
    #[cfg_attr(not(feature = "scenarios"), expect(dead_code, reason = "only YAML names a type"))]
    OfType(&'static str),
}

/// A finding that is shown, and does not fail the test.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Known {
    pub(crate) reason: Reason,
    pub(crate) target: Target,
    /// None for every fault.
    pub(crate) faults: Option<Vec<FaultPattern>>,
    pub(crate) why: String,
}

/// Faults on which the workload may not give up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MustSurvive {
    pub(crate) target: Target,
    /// Empty for every transient fault.
    pub(crate) faults: Vec<FaultPattern>,
}

impl FaultPattern {
    pub(crate) fn each_of(faults: impl IntoIterator<Item = Fault>) -> Vec<Self> {
        faults.into_iter().map(Self::Exactly).collect()
    }

    pub(crate) fn matches(&self, fault: &Fault) -> bool {
        match self {
            Self::Exactly(own) => own == fault,
            Self::OfType(name) => *name == fault.name(),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Exactly(fault) => fault.validate(),
            Self::OfType(_) => Ok(()),
        }
    }
}

impl Known {
    /// Whether the reason can be held against the workload, and is not about the experiment.
    pub(crate) fn can_name(reason: Reason) -> bool {
        reason.is_finding()
            && !reason.voids_the_experiment()
            && !matches!(
                reason,
                Reason::FaultScheduleIncomplete
                    | Reason::TriggerWindowIncomplete
                    | Reason::KnownFindingGone
                    | Reason::CheckInconclusive
                    | Reason::UnexpectedOutcome
            )
    }

    pub(crate) fn holds_under(&self, fault: &Fault) -> bool {
        self.faults.as_ref().is_none_or(|named| named.iter().any(|it| it.matches(fault)))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let problem = format!("{} is not a finding about the workload", self.reason);
        require(Self::can_name(self.reason), "known", &problem)?;
        let problem = "a `known` entry must say why its finding is accepted";
        require(!self.why.trim().is_empty(), "why", problem)?;
        let problem = "must name at least one fault; `known` accepts a finding under every fault";
        require(self.faults != Some(Vec::new()), "known_under", problem)?;
        self.faults.iter().flatten().try_for_each(FaultPattern::validate)
    }
}

impl MustSurvive {
    /// A named fault hits one attempt, as in `faults`: no retry could outlast its outage.
    pub(crate) fn demands(&self, fault: &Fault, is_an_outage: bool) -> bool {
        match self.faults.as_slice() {
            [] => {
                fault.class() == Class::Transient
                    && fault.stages().iter().all(|stage| stage.class() != Class::Permanent)
            }
            named => !is_an_outage && named.iter().any(|it| it.matches(fault)),
        }
    }
}

impl fmt::Display for FaultPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(fault) => f.write_str(&fault_label(fault)),
            Self::OfType(name) => f.write_str(name),
        }
    }
}

/// `http_reset at GET /a`
impl fmt::Display for MustSurvive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.faults.as_slice() {
            [] => write!(f, "a transient fault at {}", self.target),
            named => write!(f, "{} at {}", listed(named), self.target),
        }
    }
}
