//! The log as users see it: calls, each with its attempts.

use serde_json::Value;

use super::{AttemptId, KeptBody, Log, LoggedRequest, Pairing};
use crate::plan::{Attempt, Call, Dialect, JsonBody, Match, Plan, Target};

impl Log {
    /// The calls as users see them, in the order of their first attempts.
    pub(crate) fn calls(&self, plan: &Plan, pairing: &Pairing) -> Vec<Call> {
        pairing.calls.iter().map(|attempts| self.call(plan, pairing, attempts)).collect()
    }

    /// The calls with a matching attempt. None if that turns on a body that was not kept.
    pub(crate) fn calls_to(
        &self,
        plan: &Plan,
        pairing: &Pairing,
        target: &Target,
    ) -> Option<Vec<Call>> {
        let mut found = Vec::new();
        for attempts in &pairing.calls {
            let answers: Vec<_> =
                attempts.iter().map(|id| self.rematch(plan, *id, target)).collect();
            if answers.contains(&Match::Yes) {
                found.push(self.call(plan, pairing, attempts));
            } else if answers.contains(&Match::Unknown) {
                return None;
            }
        }
        Some(found)
    }

    pub(crate) fn rematch(&self, plan: &Plan, id: AttemptId, target: &Target) -> Match {
        let facts = &self.attempt(id).request;
        let parsed: Option<Value> = match &facts.body {
            KeptBody::Json(bytes) if !target.json.is_empty() => serde_json::from_slice(bytes).ok(),
            _ => None,
        };
        let json = match (&parsed, &facts.body) {
            (Some(value), _) => JsonBody::Parsed(value),
            (None, KeptBody::Unread) => JsonBody::Unread,
            (None, _) => JsonBody::NotJson,
        };
        target.matches(&LoggedRequest { facts, dependency: facts.dependency_name(plan), json })
    }

    fn call(&self, plan: &Plan, pairing: &Pairing, ids: &[AttemptId]) -> Call {
        // A connect that hung does not show which call it was for.
        let mut requests = ids.iter().map(|id| &self.attempt(*id).request);
        let request = requests.find(|request| request.dialect != Dialect::Tcp);
        let request = request.unwrap_or(&self.attempt(ids[0]).request);
        let view = |id: &AttemptId| {
            let attempt = self.attempt(*id);
            Attempt {
                started: attempt.began().at,
                ended: attempt.ended().map(|moment| moment.at),
                status: attempt.http_status(),
                fault: self.main_fault(attempt).map(|fault| fault.name()),
            }
        };
        let gap =
            |id: &AttemptId| Some(self.attempt(pairing.retry_of(*id)?).gap_to(self.attempt(*id)));
        Call {
            dependency: request.dependency_name(plan).to_owned(),
            method: request.method.to_string(),
            path: request.path.to_string(),
            attempts: ids.iter().map(view).collect(),
            gaps: ids.iter().filter_map(gap).collect(),
        }
    }
}
