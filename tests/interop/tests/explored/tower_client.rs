//! reqwest behind tower's retry and timeout layers.

use std::pin::Pin;

use chaos_test::prelude::*;
use reqwest::{Request, StatusCode};
use serde_json::Value;
use tower::retry::Policy;
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::util::rng::HasherRng;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::Grid;
use crate::offline::offline;

#[derive(Clone)]
struct Retries {
    left: u32,
    backoff: ExponentialBackoff,
}

impl Policy<Request, Value, BoxError> for Retries {
    type Future = Pin<Box<tokio::time::Sleep>>;

    fn retry(
        &mut self,
        _: &mut Request,
        result: &mut Result<Value, BoxError>,
    ) -> Option<Self::Future> {
        let status = result.as_ref().err()?.downcast_ref().and_then(reqwest::Error::status);
        self.left = self.left.checked_sub(1)?;
        let may_pass = status.as_ref().is_none_or(StatusCode::is_server_error);
        may_pass.then(|| Box::pin(self.backoff.next_backoff()))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        request.try_clone()
    }
}

async fn look_up_and_refund(chaos: Chaos) -> Result<Value, BoxError> {
    let client = reqwest::Client::new();
    let mut waits = ExponentialBackoffMaker::new(millis(200), secs(10), 0.5, HasherRng::new())?;
    let shop = ServiceBuilder::new()
        .retry(Retries { left: 3, backoff: waits.make_backoff() })
        .timeout(secs(10))
        .service_fn(|request| async {
            client.execute(request).await?.error_for_status()?.json::<Value>().await
        });
    let customer = shop.clone().oneshot(client.get(chaos.url() + "/customers/7").build()?).await?;
    let refund = client.post(chaos.url() + "/refunds").header("idempotency-key", "order-1");
    shop.oneshot(refund.json(&customer).build()?).await
}

#[test]
fn the_thorough_set_finds_nothing() {
    offline(|| {
        let experiment = Experiment::new().clock(Clock::Virtual).explore(Explore::thorough());
        let workload = async |chaos| look_up_and_refund(chaos).await.map_err(anyhow::Error::msg);
        let grid = Grid::of(experiment.run(workload));
        for fault in ["http_error 503", "http_held_response", "http_stalled_body 1"] {
            grid.assert_row(fault, &["ok", "ok"]);
        }
        grid.assert_row("http_error 503, every attempt", &["gave up", "gave up"]);
    });
}
