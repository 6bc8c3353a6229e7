//! The front end for an HTTP dependency, in HTTP/1 or in HTTP/2 with prior knowledge.
//!
//! hyper parses and writes. `exchange` hands each request to the executor, and `state` follows its
//! reply through the connection's bytes, since an attempt succeeds only once that is delivered.

mod capture;
mod connection;
mod departure;
mod exchange;
mod faulted_connection;
mod frames;
#[cfg(all(fuzzing, feature = "cli"))]
pub(super) mod fuzzing;
mod lenient;
mod links;
mod mentions;
mod refusal;
mod reply;
mod request_line;
mod request_state;
mod socket;
mod state;
mod tunnel;
mod upload;
mod websocket;

use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;

use super::backend::{HTTP2_CONNECTION_WINDOW, LARGEST_HTTP2_HEAD, MOST_HEADERS};
use super::client::ClientSocket;
use super::context::ProxyContext;
use super::executor::HangUp;
use super::link::FaultyStream;
use super::tasks::Spawner;
use crate::lock::lock;
use crate::log::Arrival;
use crate::tls::ClientStream;
use connection::Connection;
use lenient::LenientSocket;
use refusal::Refusal;
use socket::Socket;
use state::SharedState;

/// Counts the connection at once, and gives the work of serving it.
pub(super) fn serve(
    context: &Arc<ProxyContext>,
    stream: Box<dyn ClientStream>,
) -> impl Future<Output = ()> + use<> {
    let (recorder, state) = (
        Arc::clone(&context.recorder),
        SharedState::new(&context.recorder, context.route.dependency),
    );
    let hearer = state.clone();
    let on_read = Box::new(move |bytes: &[u8]| hearer.lock().client_sent(bytes));
    let client = ClientSocket::new(stream, recorder.clock.clone(), on_read);
    let (registration, changes) =
        context.connections.register(context.route.dependency, None, client.probe());
    let socket = Socket::new(
        FaultyStream::new(client.clone(), changes, recorder.clock.clone()),
        state.clone(),
    );
    let serving = Box::pin(run_hyper(Connection::new(context, state), socket.clone()));
    faulted_connection::run(recorder, client, socket, registration, serving)
}

/// A malformed request is answered by hyper and logged here. A hang-up is logged by the attempt's guard.
async fn run_hyper(connection: Arc<Connection>, mut socket: Socket) {
    let Ok(is_http2) = socket.opens_with_http2().await else { return };
    let service = service_fn(|mut request| {
        let route = connection.context.route_of(&mut request);
        let answer = route.map(|route| exchange::answer(Arc::clone(&connection), route, request));
        if answer.is_none() {
            connection.state.lock().hang_up(HangUp::Close, None);
        }
        async move {
            match answer {
                Some(answer) => answer.await,
                None => std::future::pending().await,
            }
        }
    });
    let (state, hung_up) = (&connection.state, Arc::clone(&connection.state.lock().hung_up));
    if is_http2 {
        let serving = http2::Builder::new(Spawner(Arc::clone(&connection.context.recorder)))
            .auto_date_header(false)
            .max_concurrent_streams(None)
            .max_pending_accept_reset_streams(usize::MAX)
            .max_header_list_size(LARGEST_HTTP2_HEAD)
            .initial_connection_window_size(HTTP2_CONNECTION_WINDOW)
            .serve_connection(TokioIo::new(&mut socket), service);
        tokio::select! { biased; _ = Box::pin(serving) => {} () = hung_up.notified() => {} }
        let last_stream = state.lock().go_away_after();
        if let Some(last_stream) = last_stream {
            _ = socket.write_all(&frames::go_away(last_stream)).await;
        }
        return;
    }
    let socket = LenientSocket::new(socket, Arc::clone(&connection.scanner));
    let serving = http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_headers(MOST_HEADERS)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades();
    let error = tokio::select! {
        biased;
        served = Box::pin(serving) => served.err(),
        () = hung_up.notified() => None,
    };
    if let Some(refusal) = error.and_then(|it| Refusal::on_http1(&it, connection.take_line())) {
        let ProxyContext { recorder, route, .. } = &*connection.context;
        let (began, connected) = (recorder.clock.now(), connection.first_use());
        let arrival = Arrival { began, connected, peers: route.peers.count() };
        refusal.log(recorder, route.dependency, arrival);
    }
    let tunnel = lock(&connection.tunnel).take();
    if let Some(tunnel) = tunnel {
        Box::pin(tunnel.relay(state)).await;
    }
}
