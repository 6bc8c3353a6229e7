//! Bugs in what a client makes of plain HTTP.

use std::collections::HashSet;

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::virtually;

use crate::Twin::{self, Buggy, Mended};
use crate::client::*;
use crate::{found_by_hand, found_unaided, only_a_shop, shop};

#[test]
fn a_write_is_sent_again_after_a_timeout() {
    let client = async |chaos: Chaos, twin: Twin| {
        let pay = async || {
            let request = post(&chaos, "shop", "/payments", &json!({ "cents": 500 }));
            match request.timeout(TIMEOUT).send().await {
                Err(error) if twin == Buggy && error.is_timeout() => Err(error.into()),
                Err(error) => Err(Failure::permanent(error)),
                Ok(response) => accept(response).await?.json().await.map_err(Failure::permanent),
            }
        };
        retry(pay).await.map(|receipt: serde_json::Value| receipt.to_string())
    };
    found_unaided(only_a_shop, client, Reason::DuplicateEffect, "http_held_response");
}

#[test]
fn a_range_that_starts_early_is_appended_whole() {
    let client = async |chaos: Chaos, twin: Twin| {
        let mut saved = Vec::new();
        retry(async || {
            let mut request = get(&chaos, "/files/a");
            if !saved.is_empty() {
                request = request.header("range", format!("bytes={}-", saved.len()));
            }
            let mut response = send(request).await?;
            let start = |range: String| range.split([' ', '-']).nth(1)?.parse().ok();
            match header(&response, "content-range").and_then(start) {
                None => saved.clear(),
                Some(start) if twin == Mended => saved.truncate(start),
                Some(_) => {}
            }
            while let Some(chunk) = response.chunk().await? {
                saved.extend(chunk);
            }
            Ok(())
        })
        .await?;
        Ok(String::from_utf8(saved)?)
    };
    found_unaided(only_a_shop, client, Reason::OutputChanged, "http_wrong_range().overlap");
}

#[test]
fn a_cursor_that_repeats_is_followed_for_ever() {
    let experiment = || {
        let page = |request, json| MockRoute::new(request, MockResponse::new().json(json));
        let pages = [page("GET /items/1", json!({ "next": 2 })), page("GET /items/2", json!({}))];
        let stale = Rule::new(Fault::http_stale_response()).target("GET /items/2");
        virtually()
            .dependency(Dependency::new("shop").mock(pages))
            .rule(stale.schedule(Schedule::always()))
            .max_requests(50)
            .expect(Expect::gives_up())
    };
    let client = async |chaos: Chaos, twin: Twin| {
        let (mut cursor, mut seen) = (Some(1), HashSet::new());
        while let Some(page) = cursor {
            if !seen.insert(page) && twin == Mended {
                return Err(Failure::permanent("the cursor repeats"));
            }
            cursor = fetch(get(&chaos, &format!("/items/{page}"))).await?["next"].as_u64();
        }
        Ok(seen.len().to_string())
    };
    let report = found_by_hand(experiment, client, Reason::RequestBudgetExceeded);
    assert!(report.contains("GET /items/2"), "{report}");
}

#[test]
fn the_response_of_a_failed_attempt_is_never_closed() {
    let experiment = || {
        // A short body would be read along with its head, which frees the connection.
        let pages = Rule::new(Fault::http_error_page(503).size(1 << 20)).schedule(1..=4);
        let expect = Expect::recovers().max_open_connections(3);
        virtually().dependency(shop()).rule(pages).expect(expect)
    };
    let client = async |chaos: Chaos, twin: Twin| {
        let (http, mut leaked) = (reqwest::Client::new(), Vec::new());
        retry(async || {
            let response = http.get(chaos.url() + "/customers/7").send().await?;
            if response.status().is_server_error() && twin == Buggy {
                leaked.push(response);
                return Err(Failure::transient("the server failed"));
            }
            Ok(accept(response).await?.text().await?)
        })
        .await
    };
    found_by_hand(experiment, client, Reason::TooManyConnections);
}
