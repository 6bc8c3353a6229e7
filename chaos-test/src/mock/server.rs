//! Serves one dependency's handlers from a wiremock server.

use std::cell::Cell;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, Once, mpsc};

use bytes::Bytes;
use futures_executor::block_on;
use http::{Request, Response};
use socket2::SockRef;
use tokio::runtime::{Builder, Runtime};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::handlers::{Handler, Handlers, request_target};
use crate::lock::lock;
use crate::protocol::responder::{Responder, StandIn};

/// A wiremock server of this run's own. A pooled one could get an earlier test's requests.
pub(crate) struct MockHost {
    server: Option<MockServer>,
    load: Arc<Load>,
    /// Answers as the server would, and from the same state.
    in_process: Option<Arc<dyn Responder>>,
}

/// wiremock keeps every request, and each request to a model holds all the turns before it.
const MOST_KEPT: usize = 64 * 1024 * 1024;

/// wiremock sleeps on tokio's timer if a busy machine delays its first connect.
static TIMER: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread().enable_time().build().expect("a timer needs no resource")
});

#[derive(Default)]
struct Load {
    /// The bodies of the requests that responders have answered.
    bytes: AtomicUsize,
    /// The test has the server, and may mount mocks on it or read its requests.
    is_shared: AtomicBool,
}

impl MockHost {
    pub(crate) fn start(handlers: Handlers) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // Accepted sockets inherit TCP_NODELAY. A burst of connections needs the longer backlog.
        SockRef::from(&listener).set_tcp_nodelay(true)?;
        SockRef::from(&listener).listen(4096)?;
        let load = Arc::new(Load::default());
        let in_process = handlers.in_process().filter(|_| !handlers.models.is_empty());
        let fallback = |responder| mock_for(responder, &load).with_priority(u8::MAX - 1);
        let fallbacks = Vec::from_iter(handlers.fallbacks().map(fallback));
        let declared = handlers.declared.into_iter().map(|handler| match handler {
            Handler::Wiremock(mock) => *mock,
            Handler::Responder(responder) => mock_for(responder, &load),
        });
        let catch_all = Mock::given(matchers::any()).respond_with(template(handlers.catch_all));
        let start = || {
            let server = TIMER.block_on(MockServer::builder().listener(listener).start());
            for mock in declared.chain(fallbacks).chain([catch_all.with_priority(u8::MAX)]) {
                block_on(server.register(mock));
            }
            server
        };
        let server = Some(outside_any_runtime(start));
        Ok(Self { server, load, in_process })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        *self.server().address()
    }

    /// The server, for the test's own use. From now on it gets every request.
    pub(crate) fn share(&self) -> &MockServer {
        self.load.is_shared.store(true, Relaxed);
        self.server()
    }

    /// Takes the server's place once that is full, unless the test has asked for it.
    pub(crate) fn stand_in(&self) -> StandIn {
        let (load, in_process) = (Arc::clone(&self.load), self.in_process.clone());
        let is_due = move || load.bytes.load(Relaxed) > MOST_KEPT && !load.is_shared.load(Relaxed);
        Box::new(move || in_process.as_ref().filter(|_| is_due()).cloned())
    }

    fn server(&self) -> &MockServer {
        self.server.as_ref().expect("only `drop` takes the server")
    }

    /// One line for each `.expect(n)` that was not met.
    pub(crate) fn unmet_expectations(&self) -> Vec<String> {
        let message = outside_any_runtime(|| panic_message(|| block_on(self.server().verify())));
        // The rest of the message lists the requests, headers and bodies included.
        let summary = message.split("\n\n").next().unwrap_or_default();
        let one_line = |failure: &str| {
            Vec::from_iter(failure.lines().map(|line| line.trim().trim_end_matches('.'))).join("; ")
        };
        summary.split("\n- ").skip(1).map(one_line).collect()
    }
}

impl Drop for MockHost {
    fn drop(&mut self) {
        let server = self.server.take();
        outside_any_runtime(|| panic_message(|| drop(server)));
    }
}

/// A responder matches and answers in one step, and wiremock in two, so the answer is kept between
/// them. wiremock holds one lock over both steps.
fn mock_for(responder: Arc<dyn Responder>, load: &Arc<Load>) -> Mock {
    let ((sender, answers), load) = (mpsc::channel(), Arc::clone(load));
    let matches = move |received: &wiremock::Request| {
        let Some(target) = request_target(&received.url) else { return false };
        let (mut head, ()) = Request::new(()).into_parts();
        let wiremock::Request { method, headers, body, .. } = received.clone();
        (head.method, head.uri, head.headers) = (method, target, headers);
        let answer = responder.respond(&Request::from_parts(head, body.into()));
        answer.is_some_and(|answer| sender.send(template(answer)).is_ok())
    };
    let answers = Mutex::new(answers);
    Mock::given(matches).respond_with(move |received: &wiremock::Request| {
        load.bytes.fetch_add(received.body.len(), Relaxed);
        let answer = lock(&answers).try_recv();
        answer.expect("wiremock asks for an answer only after a match")
    })
}

fn template(response: Response<Bytes>) -> ResponseTemplate {
    let (head, body) = response.into_parts();
    ResponseTemplate::new(head.status).append_headers(&head.headers).set_body_bytes(body)
}

/// wiremock blocks on its own locks, which can hang inside a runtime. And it stays silent about
/// unmet expectations on a thread that is panicking.
fn outside_any_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() && !std::thread::panicking() {
        return work();
    }
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Catches wiremock's verification panic without printing it, since it quotes whole requests.
/// The message is empty if there was no panic.
fn panic_message(work: impl FnOnce()) -> String {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                usual(info);
            }
        }));
    });
    QUIET.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    QUIET.set(false);
    outcome.err().and_then(|payload| payload.downcast().ok()).map_or_else(String::new, |text| *text)
}
