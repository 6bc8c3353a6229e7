//! Logs the connects that a port leaves unanswered, each as an attempt.
//!
//! The kernel drops them before we could accept them, so they show only in its list of sockets.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use super::Recorder;
use super::listener::PausableListener;
use super::recorder::{AttemptGuard, NewAttempt};
use super::tasks::spawn;
use crate::log::{AppliedFaultId, AttemptId};
use crate::network::Network;
use crate::network::socket_list::{SocketState, sockets};

/// Follows one port for the rest of the run. `count` counts a connect against the rules, and gives
/// the fault that hangs it.
pub(super) async fn watch(
    recorder: Arc<Recorder>,
    dependency: usize,
    listener: Weak<PausableListener>,
    count: impl Fn(AttemptId) -> Option<AppliedFaultId>,
) {
    // An attempt ends when its sender is dropped.
    let mut hung = HashMap::<u16, oneshot::Sender<()>>::new();
    loop {
        let (port, network) = (listener.clone(), recorder.network.clone());
        let clients =
            recorder.clock.until(move || changed_connects(&network, &*port.upgrade()?)).await;
        let Some(listener) = listener.upgrade() else { return };
        _ = listener.ignore(|ignored| ignored.ports.clone_from(&clients));
        hung.retain(|client, _| clients.contains(client));
        for client in clients {
            hung.entry(client).or_insert_with(|| {
                let (sender, has_left) = oneshot::channel();
                let new = NewAttempt::of_connection(&recorder, dependency, 1);
                if let Ok(attempt) = recorder.admit_without_rules(new)
                    && let Some(by) = count(attempt.id)
                {
                    hold(attempt, by, has_left);
                }
                sender
            });
        }
    }
}

fn hold(mut attempt: AttemptGuard, by: AppliedFaultId, has_left: oneshot::Receiver<()>) {
    attempt.fire(by);
    let hold = attempt.hold(by, None);
    spawn(&Arc::clone(&attempt.recorder), async move {
        tokio::select! { biased; _ = has_left => {} () = hold => {} }
        drop(attempt);
    });
}

/// The ports of the clients whose connects hang, if those are not the ones that are known.
fn changed_connects(network: &Network, listener: &PausableListener) -> Option<BTreeSet<u16>> {
    let known = listener.ignored();
    if !known.all && known.ports.is_empty() {
        return None;
    }
    let list = || {
        let own = sockets(network, SocketState::Connecting).into_iter().filter(|(client, port)| {
            *port == listener.address.port() && (known.all || known.ports.contains(client))
        });
        own.map(|(client, _)| client)
    };
    let mut clients = BTreeSet::from_iter(list());
    // The list can skip a socket while others come and go.
    if !clients.is_superset(&known.ports) {
        clients.extend(list());
    }
    (clients != known.ports).then_some(clients)
}
