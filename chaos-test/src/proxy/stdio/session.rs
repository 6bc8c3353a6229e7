//! One start of a stdio server, from the bridge's connect to its exit.

use std::fs::File;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use tokio::net::UnixStream;
use tokio::sync::oneshot;

use super::bridge::BridgeProcess;
use super::calls::{Answer, Stage};
use super::exchange::Line;
use super::pipe::{Lines, Pipe, TooLong};
use super::server::{self, Output, ServerEnd};
use super::shared::{End, Shared};
use crate::log::AppliedFaultId;
use crate::plan::Reason;
use crate::protocol::stdio::Message;
use crate::proxy::recorder::Busy;
use crate::proxy::tasks::spawn;
use crate::proxy::{Recorder, StdioServer};
use crate::tolerances::{TIME_TO_DIE, TIME_TO_SHUT_DOWN};

/// The exit code of a server that fails.
const FAILURE: u8 = 1;

pub(super) fn serve(
    recorder: &Arc<Recorder>,
    dependency: usize,
    server: &Arc<StdioServer>,
    socket: UnixStream,
) -> impl Future<Output = ()> + use<> {
    let (recorder, server, busy) = (Arc::clone(recorder), Arc::clone(server), recorder.busy());
    async move {
        let bridge = BridgeProcess(socket);
        match bridge.streams().await {
            Ok(Some(streams)) => run(recorder, dependency, &server, &bridge, streams, busy).await,
            Ok(None) => {}
            Err(cause) => {
                let message = format!("a stdio bridge could not hand its pipes over: {cause}");
                recorder.lock().fail(Reason::InternalError, message);
            }
        }
    }
}

async fn run(
    recorder: Arc<Recorder>,
    dependency: usize,
    server: &Arc<StdioServer>,
    bridge: &BridgeProcess,
    [stdin, stdout, stderr]: [File; 3],
    busy: Busy,
) {
    let Some((input, output, pid)) = server::start(server, &stderr) else { return };
    let session = Shared::new(
        recorder,
        dependency,
        Arc::clone(server),
        [stdout, stderr].map(Pipe::for_writing),
        input,
    );
    let mut requests = Lines::of(stdin);
    drop(busy);
    let end = tokio::select! {
        biased;
        end = session.ended() => end,
        end = from_client(&session, &mut requests) => end,
        end = from_server(&session, output) => end,
        () = bridge.gone() => End::Killed,
    };
    session.end(end);
    // The client may start the next server as soon as this one has exited.
    if let (StdioServer::Program(program, _), Some(pid)) = (&**server, pid) {
        let program = Arc::clone(program);
        let grace = if matches!(end, End::Crash(_)) { Duration::ZERO } else { TIME_TO_SHUT_DOWN };
        let stopping = tokio::task::spawn_blocking(move || program.stop(pid, grace));
        _ = session.recorder.clock.hold_during(stopping).await;
    }
    let (code, by) = match end {
        End::Exit(code) => (code, None),
        End::Crash(by) => (FAILURE, Some(by)),
        End::Killed => (FAILURE, None),
    };
    bridge.exit_with(code).await;
    bridge.gone().await;
    log_unread(&session, requests, by);
}

/// It closes stdin while stdout is still open, so no request is written unseen after the client
/// has heard of the exit.
fn log_unread(session: &Shared, mut requests: Lines, by: Option<AppliedFaultId>) {
    while let Ok(Some(line)) = requests.next_if_ready() {
        if matches!(Message::of(&line), Message::Request(_) | Message::Other) {
            Line::read(session, line).lose(session, by);
        }
    }
}

async fn from_client(session: &Arc<Shared>, requests: &mut Lines) -> End {
    loop {
        match requests.next().await {
            Ok(Some(line)) => take(session, line).await,
            Ok(None) => break,
            Err(TooLong) => {
                Line::read(session, Bytes::new()).refuse(session);
                return End::Exit(FAILURE);
            }
        }
    }
    let Recorder { clock, .. } = &*session.recorder;
    let waited = |id| clock.elapsed() - session.recorder.read(|log| log.attempt(id).began().at);
    session.change(|calls| {
        calls
            .abandon(|call| call.silence.is_some_and(|it| it.ends_with_stdin(waited(call.attempt))))
    });
    session.until(|calls| !calls.awaited().any(|call| matches!(call.stage, Stage::NotSent))).await;
    session.input.lock().await.take();
    session.change(|calls| calls.server_input_is_closed = true);
    // The client is likely to wait for the exit, with a timeout.
    let hold = clock.hold_at_most(TIME_TO_DIE);
    session.until(|calls| calls.server_has_ended).await;
    drop(hold);
    pending().await
}

async fn take(session: &Arc<Shared>, line: Bytes) {
    match Message::of(&line) {
        Message::Request(id) => {
            let Some(work) = Line::read(session, line).admit(session, id) else { return };
            // Its first step is taken here, so that the server gets the lines in their order.
            let mut work = Box::pin(work);
            if poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await.is_pending() {
                spawn(&session.recorder, work);
            }
            return;
        }
        Message::Other => return Line::read(session, line).pass_on(session).await,
        Message::Response(ids) => {
            session.change(|calls| calls.asked.retain(|id| !ids.contains(id)))
        }
        Message::Cancellation(id) => session.change(|calls| calls.abandon(|call| call.id == id)),
        Message::Upkeep => {}
    }
    session.send_to_server(&line).await;
}

async fn from_server(session: &Shared, mut output: Output) -> End {
    let end = loop {
        match output.next(&session.recorder.clock).await {
            Ok(line) => give(session, line).await,
            Err(end) => break end,
        }
    };
    let (code, problem) = match end {
        ServerEnd::Broken(problem) => (FAILURE, Some(problem)),
        ServerEnd::Exited(exit) => {
            let was_told_to = session.calls.borrow().server_input_is_closed;
            // Whether a clean exit was too early shows in what the client does next.
            if exit.code == 0 {
                session.until(|calls| calls.server_input_is_closed || calls.has_unanswered()).await;
            }
            let (crashed, owed) = (exit.code != 0, session.calls.borrow().has_unanswered());
            let is_a_failure = if was_told_to { crashed && owed } else { crashed || owed };
            (exit.code, is_a_failure.then_some(exit.words))
        }
    };
    if let (StdioServer::Program(program, _), Some(problem)) = (&*session.server, problem) {
        program.fail(&problem);
        return End::Exit(code);
    }
    session.change(|calls| calls.end_server());
    session.until(|calls| calls.awaited().next().is_none()).await;
    End::Exit(code)
}

async fn give(session: &Shared, line: Bytes) {
    match Message::of(&line) {
        Message::Response(ids) => {
            if let Some(waiter) = session.change(|calls| calls.take_waiter(&ids)) {
                let (turn, is_over) = oneshot::channel();
                _ = waiter.send(Answer { line, turn });
                _ = is_over.await;
                return;
            }
        }
        Message::Request(id) => session.change(|calls| calls.asked.push(id)),
        Message::Cancellation(id) => session.change(|calls| calls.asked.retain(|it| *it != id)),
        Message::Upkeep | Message::Other => {}
    }
    session.send_to_client(&line).await;
}
