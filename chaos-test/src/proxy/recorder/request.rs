//! What the log keeps of a request.

use serde_json::Value;

use super::Recorder;
use crate::log::{Arrival, Identity, KeptBody, LoggedRequest, Method, RequestFacts};
use crate::plan::{Check, Dialect, JsonBody, Match, Plan};

/// JSON and form bodies are kept until they add up to this.
const KEPT_BODY_BUDGET: usize = 16 * 1024 * 1024;

/// A request, connection or wrapped future that is not in the log yet.
pub(in crate::proxy) struct NewAttempt<'a> {
    pub(in crate::proxy) arrival: Arrival,
    pub(in crate::proxy) facts: RequestFacts,
    pub(in crate::proxy) json: Option<&'a Value>,
}

impl NewAttempt<'_> {
    /// A connection that begins now. `peers` counts those to its dependency, itself included.
    pub(in crate::proxy) fn of_connection(
        recorder: &Recorder,
        dependency: usize,
        peers: usize,
    ) -> Self {
        let facts = RequestFacts {
            dependency: Some(dependency),
            dialect: Dialect::Tcp,
            method: Method::Tcp,
            identity: Identity::of_name("tcp", &recorder.plan.dependencies[dependency].name),
            ..RequestFacts::default()
        };
        let arrival = Arrival { began: recorder.clock.now(), connected: None, peers };
        Self { arrival, facts, json: None }
    }
}

pub(super) fn json_body<'a>(facts: &RequestFacts, json: Option<&'a Value>) -> JsonBody<'a> {
    let unread = matches!(facts.body, KeptBody::Unread);
    json.map_or(if unread { JsonBody::Unread } else { JsonBody::NotJson }, JsonBody::Parsed)
}

#[derive(Default)]
pub(super) struct KeptBodies {
    bytes: usize,
}

impl KeptBodies {
    /// Matches a request against the checks' targets while its body is at hand, and then drops the
    /// body if there is no room for it.
    pub(super) fn keep(
        &mut self,
        plan: &Plan,
        facts: &mut RequestFacts,
        json: Option<&Value>,
    ) -> Vec<(usize, Match)> {
        let (dependency, json) = (facts.dependency_name(plan), json_body(facts, json));
        let request = LoggedRequest { facts, dependency, json };
        let checks = plan.expect.checks.iter().enumerate();
        let answers = checks.filter_map(|(index, check)| match check {
            Check::NeverCalls(target) => Some((index, request.facts.ban(target).matches(&request))),
            _ => Some((index, check.target()?.matches(&request))),
        });
        let watched = answers.filter(|(_, answer)| *answer != Match::No).collect();
        if let KeptBody::Json(bytes) | KeptBody::Form(bytes) = &facts.body {
            self.bytes += bytes.len();
            if self.bytes > KEPT_BODY_BUDGET {
                let is_json = matches!(facts.body, KeptBody::Json(_));
                facts.body = if is_json { KeptBody::Unread } else { KeptBody::NotJson };
            }
        }
        watched
    }
}
