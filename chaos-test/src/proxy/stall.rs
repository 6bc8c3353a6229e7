//! Times how long a connection fault keeps one attempt waiting.

use std::time::Duration;

use super::Recorder;
use super::counters::ActiveFault;
use crate::log::{AttemptEvent, AttemptId, Hold, HoldKind, Layer, Moment};
use crate::plan::ConnectionFault;
use crate::tolerances::SHORTEST_WAIT;

#[derive(Default)]
pub(super) struct StallTimer {
    /// The connection's requests cannot be seen, so only time tells that the client is waiting.
    pub(super) is_opaque: bool,
    /// Not a byte of the reply has reached the client.
    pub(super) head_withheld: bool,
    since: Option<Moment>,
    reported: Option<Hold>,
}

/// When a client that this fault has kept waiting since then has waited for too long, if ever.
pub(super) fn overdue_at(recorder: &Recorder, by: ActiveFault, since: Moment) -> Option<Duration> {
    let limit = match by.fault {
        ConnectionFault::Timeout { timeout: Duration::ZERO }
        | ConnectionFault::Bandwidth { kilobytes_per_second: 0 } => recorder.plan.hang_cap(),
        _ => recorder.plan.expect.hang_limit(),
    };
    Some(since.at + limit? + recorder.clock.hang_up_lag())
}

impl StallTimer {
    /// For a wait that began before its request could be logged.
    pub(super) fn backdate(&mut self, since: Moment) {
        self.since = Some(since);
    }

    /// Logs which fault keeps the attempt waiting, and stops the run if it has waited for too long.
    /// Gives the time at which to call again if nothing changes.
    pub(super) fn update(
        &mut self,
        recorder: &Recorder,
        id: AttemptId,
        by: Option<ActiveFault>,
    ) -> Option<Duration> {
        let clock = &recorder.clock;
        let Some(by) = by else {
            self.since = None;
            self.report(recorder, id, None);
            return None;
        };
        let (since, now) = (*self.since.get_or_insert_with(|| clock.now()), clock.elapsed());
        if self.is_opaque && !by.drops_data() && now < since.at + SHORTEST_WAIT {
            return Some(since.at + SHORTEST_WAIT);
        }
        let kind = HoldKind::Bytes { since: since.tick, head_withheld: self.head_withheld };
        self.report(recorder, id, Some(Hold { by: by.id, kind }));
        let overdue = overdue_at(recorder, by, since)?;
        if now < overdue {
            return Some(overdue);
        }
        recorder.lock().stop_hang(id);
        None
    }

    fn report(&mut self, recorder: &Recorder, id: AttemptId, hold: Option<Hold>) {
        if std::mem::replace(&mut self.reported, hold) != hold {
            let event = hold.map_or(AttemptEvent::Released(Layer::Connection), AttemptEvent::Held);
            recorder.lock().report(id, event);
        }
    }
}
