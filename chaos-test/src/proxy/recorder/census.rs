//! Counts the clients' open connections, for `max_open_connections`.
//!
//! They are counted as an attempt gets its answer. By then a client that has moved on to a new
//! connection has closed the old one, even if another task does that for it.

use std::time::Instant;

use crate::log::{AttemptEvent, AttemptId, Log};
use crate::plan::{Check, Plan};
use crate::proxy::client::Probe;

/// None if the plan does not ask.
pub(super) struct Census(Option<Vec<Probe>>);

impl Census {
    pub(super) fn new(plan: &Plan) -> Self {
        Self(plan.expect.has(|check| matches!(check, Check::MaxOpenConnections(_))).then(Vec::new))
    }

    pub(super) fn add(&mut self, client: &Probe) {
        if let Some(clients) = &mut self.0 {
            clients.push(client.clone());
        }
    }

    pub(super) fn take(&mut self, log: &mut Log, id: AttemptId, event: &AttemptEvent) {
        let Some(clients) = &mut self.0 else { return };
        let most = log.most_connections.map_or(0, |(most, _)| most);
        let is_an_answer = matches!(event, AttemptEvent::Head { .. } | AttemptEvent::TwoWay(true));
        if is_an_answer && clients.len() > most {
            clients.retain(|client| !client.has_left(Instant::now()));
            // The one that is being answered counts, even if its client has finished sending.
            if clients.len().max(1) > most {
                log.most_connections = Some((clients.len().max(1), id));
            }
        }
    }
}
