//! A test with one 503 and a retry, against the same test on bare wiremock.

use chaos_test::prelude::*;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::hyper_alone::HyperAlone;
use crate::macro_test;
use crate::measure::{Targets, interleaved, milliseconds};

fn answering(status: u16) -> Mock {
    Mock::given(any()).respond_with(ResponseTemplate::new(status).set_body_string("{}"))
}

async fn retry_once(url: String) {
    let client = reqwest::Client::new();
    for status in [503, 200] {
        let response = client.get(&url).send().await.unwrap();
        assert_eq!(response.status(), status);
        response.bytes().await.unwrap();
    }
}

fn chaos_test() -> f64 {
    let experiment = || Experiment::new().mock(answering(200)).fault(Fault::http_error(503));
    let body = async |chaos: Chaos| retry_once(chaos.url()).await;
    milliseconds(|| assert!(macro_test::passes(experiment, body)))
}

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Own,
    Pooled,
    /// Its own, behind the least that a proxy can be.
    Proxied,
}

/// What `#[tokio::test]` expands to, on a thread such as libtest gives it.
fn wiremock_test(kind: Server) -> f64 {
    let test = async move {
        let server = match kind {
            Server::Pooled => MockServer::start().await,
            Server::Own | Server::Proxied => MockServer::builder().start().await,
        };
        answering(503).up_to_n_times(1).mount(&server).await;
        answering(200).mount(&server).await;
        let proxy = (kind == Server::Proxied).then(|| HyperAlone::start(server.address().port()));
        let port = proxy.as_ref().map_or(server.address().port(), |proxy| proxy.port);
        retry_once(format!("http://127.0.0.1:{port}")).await;
    };
    let run = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
    };
    milliseconds(|| std::thread::spawn(run).join().unwrap())
}

pub fn run(targets: &mut Targets) {
    let [ours, bare, pooled, proxied] = interleaved(
        501,
        [
            &mut chaos_test,
            &mut || wiremock_test(Server::Own),
            &mut || wiremock_test(Server::Pooled),
            &mut || wiremock_test(Server::Proxied),
        ],
    );
    let ratio = ours / bare;
    targets.report(
        ratio <= 1.5,
        format!(
            "one test: {ours:.2} ms, bare wiremock {bare:.2} ms: {ratio:.2}x (target: at most 1.5x)"
        ),
    );
    for (name, took) in [("from its pool", pooled), ("behind hyper alone", proxied)] {
        println!("        wiremock {name}: {took:.2} ms: {:.2}x", took / bare);
    }
}
