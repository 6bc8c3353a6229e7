use std::cell::Cell;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use futures_executor::block_on;
use socket2::SockRef;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::protocol::http::{MOCK_MARK_HEADER, MockMark};

/// A wiremock server of this run's own. A pooled one could get an earlier test's requests.
pub(crate) struct MockHost(Option<MockServer>);

impl MockHost {
    /// With no mocks declared, what nothing else matches is answered `200 {}`; otherwise 404.
    pub(crate) fn start(declared: Option<Vec<Mock>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // Accepted sockets inherit it. A burst of connections needs the longer queue.
        SockRef::from(&listener).set_tcp_nodelay(true)?;
        SockRef::from(&listener).listen(4096)?;
        let (mark, template) = match declared {
            Some(_) => (MockMark::Unmatched, ResponseTemplate::new(404)),
            None => (
                MockMark::DefaultAnswer,
                ResponseTemplate::new(200).set_body_raw("{}", "application/json"),
            ),
        };
        let template = template.insert_header(MOCK_MARK_HEADER, mark.value());
        let catch_all = Mock::given(matchers::any()).respond_with(template).with_priority(u8::MAX);
        let starting = async {
            let server = MockServer::builder().listener(listener).start().await;
            for mock in declared.into_iter().flatten().chain([catch_all]) {
                server.register(mock).await;
            }
            server
        };
        Ok(Self(Some(outside_any_runtime(|| block_on(starting)))))
    }

    pub(crate) fn server(&self) -> &MockServer {
        self.0.as_ref().expect("only `drop` takes the server")
    }

    /// One line for each `.expect(n)` that was not met.
    pub(crate) fn unmet_expectations(&self) -> Vec<String> {
        let Some(message) =
            outside_any_runtime(|| panic_message(|| block_on(self.server().verify())))
        else {
            return Vec::new();
        };
        // The rest of the message lists the requests, headers and bodies included.
        let failures = message.split("\n\n").next().unwrap_or_default().split("\n- ").skip(1);
        failures
            .map(|failure| {
                failure
                    .lines()
                    .map(|line| line.trim().trim_end_matches('.'))
                    .collect::<Vec<_>>()
                    .join("; ")
            })
            .collect()
    }
}

impl Drop for MockHost {
    fn drop(&mut self) {
        let server = self.0.take();
        outside_any_runtime(|| panic_message(|| drop(server)));
    }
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
fn panic_message(work: impl FnOnce()) -> Option<String> {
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
    outcome
        .err()
        .map(|payload| payload.downcast::<String>().map_or_else(|_| String::new(), |text| *text))
}
