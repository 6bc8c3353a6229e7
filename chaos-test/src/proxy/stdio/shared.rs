//! What a session and the tasks of its requests share.

use std::sync::Arc;

use tokio::sync::{Mutex, watch};

use super::calls::OpenCalls;
use super::pipe::Pipe;
use super::server::Input;
use crate::log::{AppliedFaultId, AttemptEvent};
use crate::proxy::peers::Peers;
use crate::proxy::{Recorder, StdioServer};

/// Why a session is over.
#[derive(Clone, Copy)]
pub(super) enum End {
    /// The client has killed the bridge.
    Killed,
    /// The bridge is to exit with this code.
    Exit(u8),
    /// This fault makes it exit.
    Crash(AppliedFaultId),
}

pub(super) struct Shared {
    pub(super) recorder: Arc<Recorder>,
    pub(super) dependency: usize,
    pub(super) server: Arc<StdioServer>,
    /// The client's pipes. Writers take turns in the order in which they asked.
    pub(super) stdout: Mutex<Pipe>,
    pub(super) stderr: Pipe,
    /// None once it is closed.
    pub(super) input: Mutex<Option<Input>>,
    pub(super) calls: watch::Sender<OpenCalls>,
    pub(super) peers: Peers,
    end: watch::Sender<Option<End>>,
}

impl Shared {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        dependency: usize,
        server: Arc<StdioServer>,
        [stdout, stderr]: [Pipe; 2],
        input: Input,
    ) -> Arc<Self> {
        Arc::new(Self {
            calls: watch::Sender::new(OpenCalls::new(Arc::clone(&recorder))),
            recorder,
            dependency,
            server,
            stdout: stdout.into(),
            stderr,
            input: Some(input).into(),
            peers: Peers::default(),
            end: watch::Sender::new(None),
        })
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut OpenCalls) -> T) -> T {
        let mut result = None;
        self.calls.send_modify(|calls| {
            result = Some(change(calls));
            calls.update_holds();
        });
        result.expect("`send_modify` calls its function")
    }

    pub(super) async fn until(&self, holds: impl Fn(&OpenCalls) -> bool) {
        _ = self.calls.subscribe().wait_for(holds).await;
    }

    pub(super) async fn send_to_server(&self, line: &[u8]) {
        if let Some(input) = &mut *self.input.lock().await {
            input.send(line, &self.recorder.clock).await;
        }
    }

    /// A client that has closed its end loses nothing that it wanted.
    pub(super) async fn send_to_client(&self, line: &[u8]) {
        _ = self.stdout.lock().await.write_all(line, &self.recorder.clock).await;
    }

    /// The first end stands. A crash takes every open call with it.
    pub(super) fn end(&self, end: End) {
        if self.end.borrow().is_some() {
            return;
        }
        if let End::Crash(by) = end {
            for call in self.calls.borrow().awaited() {
                let mut log = self.recorder.lock();
                log.report(call.attempt, AttemptEvent::FaultApplied(by));
                log.report(
                    call.attempt,
                    AttemptEvent::Cut { by, head_withheld: true, client_left: false },
                );
            }
        }
        self.end.send_replace(Some(end));
    }

    pub(super) async fn ended(&self) -> End {
        let end = self.end.subscribe().wait_for(Option::is_some).await.ok().and_then(|end| *end);
        end.expect("the sender is a field of `self`")
    }
}
