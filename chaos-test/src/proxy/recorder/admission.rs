use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde_json::Value;

use super::{Phase, Recorder, State, Ticket};
use crate::inject::Decision;
use crate::log::{
    Arrival, AttemptId, AttemptRecord, Event, FailureKind, Firing, KeptBody, LoggedRequest,
    RequestFacts, Stop,
};
use crate::plan::{JsonBody, Match};

/// JSON bodies are kept for `Chaos::calls_to` until they add up to this.
const KEPT_BODY_BUDGET: usize = 16 * 1024 * 1024;
const MOST_SECRETS: usize = 64;
/// How long the other connections must be quiet before a failure is delivered, on the real clock.
const SIBLING_LAG: Duration = Duration::from_millis(10);
const MOST_SIBLING_ROUNDS: usize = 5;

impl Recorder {
    /// Logs a request and decides its fate. None if the run is over.
    pub(crate) fn admit(
        self: &Arc<Self>,
        arrival: Arrival,
        facts: RequestFacts,
        json: Option<&Value>,
    ) -> Option<(Ticket, Decision)> {
        let mut guard = self.lock();
        let state = &mut *guard;
        let unread = matches!(facts.body, KeptBody::Unread);
        let id = self.begin(state, arrival, facts, json)?;
        if state.phase == Phase::Draining {
            return Some((Ticket::new(self, id), Decision::default()));
        }
        let known = state.log.applied_faults.len();
        let decision =
            state.injector.decide(&self.plan, &mut state.log, id, json_body(json, unread));
        for applied in (known..state.log.applied_faults.len()).map(crate::log::AppliedFaultId) {
            if state.log.applied_fault(applied).firing == Firing::DryRun {
                self.append(state, Event::Injected(applied));
            }
        }
        Some((Ticket::new(self, id), decision))
    }

    /// Logs an attempt, and stops the run if its chain has no end. None if the run is over.
    pub(super) fn begin(
        &self,
        state: &mut State,
        arrival: Arrival,
        facts: RequestFacts,
        json: Option<&Value>,
    ) -> Option<AttemptId> {
        let id = self.observe(state, arrival, facts, json)?;
        let cap = self.plan.attempt_cap().filter(|_| state.phase == Phase::Running);
        if cap.is_some_and(|cap| state.runaway.began(id, state.log.attempt(id), cap)) {
            self.stop(state, Stop::Attempts(id));
            return None;
        }
        Some(id)
    }

    /// Requests that were sent along with one must be logged before its failure is, or they would
    /// look like retries of it. `peers` counts the open connections.
    pub(crate) async fn let_siblings_arrive(&self, peers: impl Fn() -> usize) {
        let signs = || (peers(), self.read(|log| log.attempts.len()));
        // A client on the proxy's own thread has sent all that it can once the runtime has turned.
        let rounds = if self.clock.is_virtual() { 100 } else { MOST_SIBLING_ROUNDS };
        for _ in 0..rounds {
            let before = signs();
            tokio::task::yield_now().await;
            if peers() > 1 && !self.clock.is_virtual() {
                tokio::time::sleep(SIBLING_LAG).await;
            }
            if signs() == before {
                break;
            }
        }
    }

    /// Logs a request whose sender left before it was admitted. No rule counts it.
    pub(crate) fn admit_aborted(
        &self,
        arrival: Arrival,
        facts: RequestFacts,
        json: Option<&Value>,
    ) {
        self.edit(|state| {
            let id = self.observe(state, arrival, facts, json)?;
            self.depart(state, id, FailureKind::ClientDisconnected);
            Some(())
        });
    }

    /// Replaces what was known of a request, now that its body has ended.
    pub(crate) fn amend(&self, id: AttemptId, facts: RequestFacts, json: Option<&Value>) {
        self.edit(|state| {
            let (request, watched) = self.keep(state, facts, json);
            let attempt = state.log.attempt_mut(id);
            (attempt.request, attempt.watched) = (request, watched);
        });
    }

    /// Remembers a request's credentials and query values, to keep them out of any message.
    pub(crate) fn note_secrets(&self, headers: &HeaderMap, query: Option<&str>) {
        for secret in RequestFacts::secrets(headers, query) {
            self.edit(|state| {
                let secrets = &mut state.log.secrets;
                if !secrets.iter().any(|known| known == secret) {
                    // The newest are the likeliest to be in an error.
                    secrets.truncate(MOST_SECRETS - 1);
                    secrets.insert(0, secret.to_owned());
                }
            });
        }
    }

    /// Logs a request and nothing more. None if the run is over.
    pub(crate) fn observe(
        &self,
        state: &mut State,
        arrival: Arrival,
        facts: RequestFacts,
        json: Option<&Value>,
    ) -> Option<AttemptId> {
        if state.phase == Phase::Running
            && state.log.attempts.len() as u64 >= self.plan.max_requests
        {
            self.stop(state, Stop::RequestBudget);
        }
        if state.phase == Phase::Frozen {
            return None;
        }
        let id = AttemptId(state.log.attempts.len());
        let (request, watched) = self.keep(state, facts, json);
        state.log.attempts.push(AttemptRecord {
            request,
            arrival,
            watched,
            ..AttemptRecord::default()
        });
        self.append(state, Event::Observed(id));
        Some(id)
    }

    /// Matches a request against the checks' targets while its body is still at hand.
    fn keep(
        &self,
        state: &mut State,
        mut facts: RequestFacts,
        json: Option<&Value>,
    ) -> (RequestFacts, Vec<(usize, Match)>) {
        let json = json_body(json, matches!(facts.body, KeptBody::Unread));
        let request =
            LoggedRequest { facts: &facts, dependency: facts.dependency_name(&self.plan), json };
        let checks = self.plan.expect.checks.iter().enumerate();
        let answers =
            checks.filter_map(|(index, check)| Some((index, check.target()?.matches(&request))));
        let watched = answers.filter(|(_, answer)| *answer != Match::No).collect();
        if let KeptBody::Json(bytes) = &facts.body {
            state.kept_body_bytes += bytes.len();
            if state.kept_body_bytes > KEPT_BODY_BUDGET {
                facts.body = KeptBody::Unread;
            }
        }
        (facts, watched)
    }
}

fn json_body(json: Option<&Value>, unread: bool) -> JsonBody<'_> {
    json.map_or(if unread { JsonBody::Unread } else { JsonBody::NotJson }, JsonBody::Parsed)
}
