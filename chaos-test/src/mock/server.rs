//! Serves one dependency's handlers from a wiremock server.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock, Mutex, Once, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures_executor::block_on;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{Request, Response};
use socket2::SockRef;
use tokio::runtime::{Builder, Runtime};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::handlers::{Handler, Handlers, request_target};
use crate::lock::lock;
use crate::protocol::responder::Responder;

/// wiremock sleeps on tokio's timer if a busy machine delays its first connect.
static TIMER: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread().enable_time().build().expect("a timer needs no resource")
});

/// A server of this run's own. A pooled one could get an earlier test's requests.
pub(super) struct Server(Option<MockServer>);

impl Server {
    /// It lists the `earlier` requests as received, and none of its mocks sees them.
    pub(super) fn start(
        listener: TcpListener,
        handlers: Handlers,
        earlier: &[Request<Bytes>],
    ) -> io::Result<Self> {
        let fallback = |responder| mock_for(responder).with_priority(u8::MAX - 1);
        let fallbacks = Vec::from_iter(handlers.fallbacks().map(fallback));
        let declared = handlers.declared.into_iter().map(|handler| match handler {
            Handler::Wiremock(mock) => *mock,
            Handler::Responder(responder) => mock_for(responder),
        });
        let catch_all = Mock::given(matchers::any()).respond_with(template(handlers.catch_all));
        outside_any_runtime(|| {
            let server = TIMER.block_on(MockServer::builder().listener(listener).start());
            for request in earlier {
                send_again(request, *server.address())?;
            }
            for mock in declared.chain(fallbacks).chain([catch_all.with_priority(u8::MAX)]) {
                block_on(server.register(mock));
            }
            Ok(Self(Some(server)))
        })
    }

    pub(super) fn wiremock(&self) -> &MockServer {
        self.0.as_ref().expect("only `drop` takes the server")
    }

    /// One line for each `.expect(n)` that was not met.
    pub(super) fn unmet_expectations(&self) -> Vec<String> {
        let message = outside_any_runtime(|| panic_message(|| block_on(self.wiremock().verify())));
        // The rest of the message lists the requests, headers and bodies included.
        let summary = message.split("\n\n").next().unwrap_or_default();
        let one_line = |failure: &str| {
            Vec::from_iter(failure.lines().map(|line| line.trim().trim_end_matches('.'))).join("; ")
        };
        summary.split("\n- ").skip(1).map(one_line).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let server = self.0.take();
        outside_any_runtime(|| panic_message(|| drop(server)));
    }
}

/// Returns once the server has answered. wiremock has no other way to be given a request.
fn send_again(request: &Request<Bytes>, server: SocketAddr) -> io::Result<()> {
    let (headers, body) = (request.headers(), request.body());
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    let mut message = format!("{} {target} HTTP/1.1\r\n", request.method()).into_bytes();
    if !headers.contains_key(HOST) {
        write!(message, "host: {server}\r\n")?;
    }
    // A request that came in chunks, or over HTTP/2, states no length.
    if !headers.contains_key(CONTENT_LENGTH) && !body.is_empty() {
        write!(message, "content-length: {}\r\n", body.len())?;
    }
    for (name, value) in headers.iter().filter(|(name, _)| *name != TRANSFER_ENCODING) {
        message.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    let mut socket = TcpStream::connect(server)?;
    // Thousands of closed connections would otherwise use up the machine's ports for a minute.
    SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
    // A head that wiremock refuses ends the connection early, and was never going to be listed.
    if socket.write_all(&[&message[..], b"\r\n", body].concat()).is_ok() {
        let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
        lines.find(|line| line.starts_with("HTTP/1.1 ") && !line.starts_with("HTTP/1.1 100"));
    }
    Ok(())
}

/// A responder matches and answers in one step, and wiremock in two, so the answer is kept between
/// them. wiremock holds one lock over both steps.
fn mock_for(responder: Arc<dyn Responder>) -> Mock {
    let (sender, answers) = mpsc::channel();
    let matches = move |received: &wiremock::Request| {
        let Some(target) = request_target(&received.url) else { return false };
        let (mut head, ()) = Request::new(()).into_parts();
        let wiremock::Request { method, headers, body, .. } = received.clone();
        (head.method, head.uri, head.headers) = (method, target, headers);
        let answer = responder.respond(&Request::from_parts(head, body.into()));
        answer.is_some_and(|answer| sender.send(template(answer)).is_ok())
    };
    let answers = Mutex::new(answers);
    Mock::given(matches).respond_with(move |_: &wiremock::Request| {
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
