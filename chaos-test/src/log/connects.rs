//! Works out which call a connect that never completed was for, since it carried no request.

use std::collections::HashSet;

use super::{AttemptEvent, AttemptId, AttemptRecord, Digest, Log, Moment, RequestFacts};
use crate::plan::{Dialect, Match, Plan, Transport};

impl Log {
    /// A copy in which each such connect is an attempt of its call. None if there was none.
    pub(crate) fn with_connects_as_calls(
        &self,
        plan: &Plan,
        baseline: Option<&Log>,
    ) -> Option<Log> {
        let is_a_connect = |(_, attempt): &(AttemptId, &AttemptRecord)| {
            let RequestFacts { dialect, dependency, .. } = attempt.request;
            dialect == Dialect::Tcp
                && dependency.is_some_and(|it| plan.dependencies[it].transport == Transport::Http)
        };
        let mut copy = None;
        for (id, _) in self.each_attempt().filter(is_a_connect) {
            let Some((log, call)) = self.call_behind(id, baseline) else { continue };
            let targets = plan.expect.checks.iter().enumerate();
            let watched = targets
                .filter_map(|(index, check)| {
                    Some((index, log.rematch(plan, call, check.target()?)))
                })
                .filter(|(_, answer)| *answer == Match::Yes);
            let request = Box::new(log.attempt(call).request.clone());
            let event = AttemptEvent::RequestRead(request, watched.collect());
            copy.get_or_insert_with(|| self.clone()).apply(id, event, &Moment::default);
        }
        copy
    }

    /// The next request on a new connection is taken for it, unless the baseline shows that a call
    /// went missing.
    fn call_behind<'a>(
        &'a self,
        connect: AttemptId,
        baseline: Option<&'a Log>,
    ) -> Option<(&'a Log, AttemptId)> {
        let dependency = self.attempt(connect).request.dependency;
        let requests = |log: &'a Log| {
            log.each_attempt().filter(move |(_, it)| {
                it.request.dependency == dependency && it.request.dialect != Dialect::Tcp
            })
        };
        let call = |attempt: &AttemptRecord| attempt.request.identity.fingerprint;
        let next = requests(self).find(|(id, it)| *id > connect && it.arrival.connected.is_some());
        let next = next.map(|(id, _)| (self, id));
        let made: HashSet<Digest> = requests(self).map(|(_, attempt)| call(attempt)).collect();
        let missing = baseline.and_then(|log| {
            let (id, _) = requests(log).find(|(_, usual)| !made.contains(&call(usual)))?;
            Some((log, id))
        });
        // Another fault may be why a call is missing.
        if self.rules.len() == 1 { missing.or(next) } else { next.or(missing) }
    }
}
