//! A fault to try, which is one row of the grid.

use std::time::Duration;

use super::call_kinds::{has_body, is_model, is_tcp};
use crate::inject::{Fit, fit};
use crate::log::{AttemptId, AttemptRecord, Log};
use crate::plan::label::fault_label;
use crate::plan::{Brief, Class, ConnectionFault, Dialect, Fault, FaultKind, ReplyEdit};

#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) fault: Fault,
    pub(super) span: Span,
    reach: Reach,
    tried_at: CallFilter,
    /// A fault that is as hard. A workload that comes through that one must come through this.
    pub(super) control: Option<Fault>,
    /// It is not tried at the calls of a command that the model ran in a shell.
    pub(super) spares_shells: bool,
}

/// Which of the matches get the fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Span {
    Once,
    /// One and every later one.
    Outage,
    /// All in that time from the first.
    During(Duration),
}

/// What its rule matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Call,
    /// Every call with its method and path, which the request's head alone tells.
    Route,
    Dependency,
}

type CallFilter = fn(&AttemptRecord) -> bool;

pub(super) fn once(fault: Fault, tried_at: CallFilter) -> Candidate {
    Candidate {
        fault,
        span: Span::Once,
        reach: Reach::Call,
        tried_at,
        control: None,
        spares_shells: false,
    }
}

pub(super) fn outage(fault: Fault, tried_at: CallFilter) -> Candidate {
    Candidate { span: Span::Outage, ..once(fault, tried_at) }
}

pub(super) fn during(time: Duration, fault: Fault, tried_at: CallFilter) -> Candidate {
    Candidate { span: Span::During(time), ..once(fault, tried_at) }
}

impl Candidate {
    pub(super) fn reaching(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub(super) fn no_harder_than(self, control: Fault) -> Self {
        Self { control: Some(control), ..self }
    }

    /// Whether it is what a test gets by naming its fault.
    pub(super) fn is_plain(&self) -> bool {
        self.span == Span::Once && self.reach == Reach::Call
    }

    pub(super) fn reach(&self) -> Reach {
        if self.fault.acts_on_connections() {
            Reach::Dependency
        } else if self.fault.stages().iter().any(|stage| stage.upload_limit().is_some()) {
            Reach::Route
        } else {
            self.reach
        }
    }

    /// Whether retries may not outlast it, while a fallback is spared.
    pub(super) fn calls_for_a_fallback(&self) -> bool {
        let breaks_every_stage =
            self.fault.stages().iter().all(|it| !matches!(it.kind, FaultKind::WrongRange { .. }));
        self.span == Span::Outage && self.fault.class() == Class::Transient
            || self.fault.is_sequence() && breaks_every_stage
    }

    pub(super) fn label(&self) -> String {
        let label = fault_label(&self.fault);
        match (self.span, self.reach) {
            (Span::Outage, _) => format!("{label}, every attempt"),
            (Span::During(time), _) => format!("{label}, for {}", Brief(time)),
            (Span::Once, Reach::Dependency) => format!("{label}, for all calls"),
            (Span::Once, _) => label,
        }
    }

    pub(super) fn suits(&self, log: &Log, id: AttemptId) -> bool {
        let (fault, call) = (&self.fault, log.attempt(id));
        let possible = match (&fault.kind, call.request.dialect) {
            (_, Dialect::Future) => fault.applies_to_futures(),
            // The forward proxy's port serves every host, so it cannot refuse or ignore one.
            (
                FaultKind::Connection { fault: ConnectionFault::Down, .. } | FaultKind::ConnectHang,
                _,
            ) if call.request.content.is_intercepted => false,
            _ if fault.acts_on_connections() => self.counts(call),
            (FaultKind::Stream(_), _) => call.streamed,
            // In any other reply the client could not tell.
            (FaultKind::MalformedJson, _)
                if !(call.reply.is_json && has_body(call) || call.streamed) =>
            {
                false
            }
            (FaultKind::Edit(ReplyEdit::ToolLoop), _) => brings_results_from_the_wire(log, id),
            _ => fit(fault, &call.request) == Fit::Applies,
        };
        possible && (self.tried_at)(call) && !(self.spares_shells && is_made_by_a_shell(log, id))
    }

    /// Whether a rule with this fault counts the attempt among its matches.
    pub(super) fn counts(&self, call: &AttemptRecord) -> bool {
        match self.fault.acts_on_connections() {
            true => is_tcp(call) || call.arrival.connected.is_some(),
            false => {
                !call.request.content.is_of_the_set_up
                    && fit(&self.fault, &call.request) != Fit::NoMatch
            }
        }
    }
}

/// Whether it is a plain call in a turn whose tools were all shells.
fn is_made_by_a_shell(log: &Log, id: AttemptId) -> bool {
    let next = log.attempts[id.0..].iter().find(|it| is_model(it));
    let conversation = next.and_then(|it| it.request.content.conversation.as_ref());
    let results = conversation.map_or(&[][..], |it| &it.results);
    log.attempt(id).request.dialect == Dialect::Http
        && !results.is_empty()
        && results.iter().all(|it| it.is_from_a_shell)
}

/// Whether each tool that a model request brings a result of has made a call that we saw. Any other
/// may be a shell, which must not be run hundreds of times, whatever it calls.
fn brings_results_from_the_wire(log: &Log, id: AttemptId) -> bool {
    let conversation = log.attempt(id).request.content.conversation.as_ref();
    let results = conversation.map_or(&[][..], |it| &it.results);
    let since_the_model = log.attempts[..id.0].iter().rev().take_while(|it| !is_model(it));
    let is_a_tools = |it: &&AttemptRecord| {
        it.request.dialect != Dialect::Mcp || !it.request.content.tools.is_empty()
    };
    !results.is_empty()
        && !results.iter().any(|it| it.is_from_a_shell)
        && since_the_model.filter(is_a_tools).count() >= results.len()
}
