//! A test with one 503 and a retry, against the same test on bare wiremock.

use chaos_test::prelude::*;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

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

/// What `#[chaos_test]` expands to.
fn chaos_test() {
    let experiment = Experiment::new().mock(answering(200)).fault(Fault::http_error(503));
    experiment.run(async |chaos: Chaos| retry_once(chaos.url()).await).unwrap().assert();
}

/// What `#[tokio::test]` expands to.
fn wiremock_test(pooled: bool) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let server =
            if pooled { MockServer::start().await } else { MockServer::builder().start().await };
        answering(503).up_to_n_times(1).mount(&server).await;
        answering(200).mount(&server).await;
        retry_once(server.uri()).await;
    });
}

/// libtest gives each test a thread.
fn as_a_test(test: fn()) -> f64 {
    milliseconds(|| std::thread::spawn(test).join().unwrap())
}

pub fn run(targets: &mut Targets) {
    let [ours, own_server, pooled] = interleaved(
        501,
        [&mut || as_a_test(chaos_test), &mut || as_a_test(|| wiremock_test(false)), &mut || {
            as_a_test(|| wiremock_test(true))
        }],
    );
    let ratio = ours / own_server;
    targets.report(ratio <= 1.5, format!("one test: {ours:.2} ms, bare wiremock {own_server:.2} ms: {ratio:.2}x (target: at most 1.5x)"));
    println!("        with a server from wiremock's pool: {pooled:.2} ms: {:.2}x", ours / pooled);
}
