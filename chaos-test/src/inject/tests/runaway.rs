//! Stopping an endless chain, and never one that is within the cap.

use super::*;
use crate::inject::Runaway;
use crate::plan::Dialect;

const CAP: u64 = 3;

struct Watch {
    script: Script,
    runaway: Runaway,
    /// The row of the first attempt that went past the cap.
    stopped_at: Option<usize>,
}

impl Watch {
    fn new() -> Self {
        Self { script: Script::new(), runaway: Runaway::default(), stopped_at: None }
    }

    fn begin(&mut self, request: impl Into<Request>) -> AttemptId {
        let id = self.script.begin(request);
        if self.runaway.is_past(CAP, &self.script.log, id) {
            self.stopped_at.get_or_insert(id.number());
        }
        id
    }

    fn end(&mut self, id: AttemptId, how: impl FnOnce(&mut Script) -> &mut Script) -> &mut Self {
        self.runaway.ended(&how(&mut self.script).log, id);
        self
    }

    fn fail(&mut self, request: impl Into<Request>, times: usize) -> &mut Self {
        let request = request.into();
        for _ in 0..times {
            let id = self.begin(&request);
            self.end(id, |script| script.end(id, unavailable()));
        }
        self
    }

    fn answer(&mut self, request: impl Into<Request>, status: u16) -> &mut Self {
        let id = self.begin(request);
        self.end(id, |script| script.end(id, status))
    }
}

/// A request on one of two connections that were opened before anything failed.
fn twin() -> Request {
    request("/a").connected(0).among_peers(2)
}

#[test]
fn the_attempt_after_the_cap_is_stopped() {
    assert_eq!(Watch::new().fail("/a", 9).stopped_at, Some(4));
}

#[test]
fn each_call_has_a_chain_of_its_own_and_a_success_ends_it() {
    assert_eq!(Watch::new().fail("/a", 3).fail("/b", 3).stopped_at, None);
    assert_eq!(Watch::new().fail("/a", 2).answer("/a", 200).fail("/a", 9).stopped_at, Some(7));
}

#[test]
fn the_upstreams_own_errors_lengthen_a_chain_and_open_none() {
    let after = |injected| {
        let mut watch = Watch::new();
        watch.fail("/a", injected);
        (0..9).for_each(|_| _ = watch.answer("/a", 500));
        watch.stopped_at
    };
    assert_eq!((after(0), after(1)), (None, Some(4)));
}

#[test]
fn callers_that_overlapped_may_each_reach_the_cap() {
    assert_eq!(Watch::new().fail(twin(), 2).fail("/a", 9).stopped_at, Some(7));
}

#[test]
fn idle_connections_do_not_raise_the_cap() {
    assert_eq!(Watch::new().fail(request("/a").among_peers(8), 9).stopped_at, Some(4));
}

#[test]
fn one_callers_success_does_not_lower_the_cap_for_the_others() {
    let mut watch = Watch::new();
    // One failure is left open, and five more use up the attempts of both callers.
    assert_eq!(watch.fail(twin(), 2).answer("/a", 200).fail("/a", 9).stopped_at, Some(9));
}

#[test]
fn one_callers_success_does_not_end_anothers_chain() {
    let mut watch = Watch::new();
    let slow = watch.begin("/a");
    watch.fail("/a", 3).end(slow, |script| script.end(slow, 200));
    // The three failures stay open, and three more use up the attempts of both callers.
    assert_eq!(watch.fail("/a", 9).stopped_at, Some(8));
}

#[test]
fn a_connection_opened_before_a_hang_up_was_seen_is_no_other_caller() {
    let mut watch = Watch::new();
    let mut connected = 0;
    for _ in 0..9 {
        let id = watch.begin(request("/a").connected(connected).among_peers(2));
        watch.script.hold(id, Fault::http_hang());
        connected = watch.script.tick().tick;
        watch.end(id, |script| script.leave(id));
    }
    assert_eq!(watch.stopped_at, Some(4));
}

#[test]
fn one_good_connection_ends_the_chains_of_all_broken_ones() {
    let connection = request("").dialect(Dialect::Tcp);
    let mut watch = Watch::new();
    let good = watch.begin(&connection);
    watch.fail(&connection, 3).end(good, |script| script.end(good, 200));
    assert_eq!(watch.fail(&connection, 3).stopped_at, None);
}
