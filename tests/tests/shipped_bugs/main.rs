//! Kinds of bug that people have shipped. Each has a client with the bug, and a mended twin.

mod client;
mod connections;
mod http;
mod lives;
mod mcp;
mod models;
mod tools;

use chaos_test::ExploredFailure;
use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use chaos_test_e2e::virtually;

use client::Tried;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Twin {
    Buggy,
    Mended,
}

/// With no fault or check written by hand, the thorough set finds the bug with the fault `by`, and
/// finds nothing at all in the twin.
#[track_caller]
fn found_unaided<W>(dependencies: fn() -> Vec<Dependency>, client: W, finding: Reason, by: &str)
where
    W: AsyncFn(Chaos, Twin) -> Tried<String> + Copy + Send + Sync + 'static,
{
    let explore = |twin| {
        let experiment = dependencies().into_iter().fold(virtually(), Experiment::dependency);
        experiment.explore(Explore::thorough()).run(async move |it| client(it, twin).await).unwrap()
    };
    let buggy = explore(Twin::Buggy);
    let mut failures = buggy.exploration().unwrap().failures().iter();
    let is_it = |it: &ExploredFailure| it.reason() == finding && it.paste().contains(by);
    assert!(failures.any(|it| is_it(it) && !it.is_flaky()), "no {finding} by {by} in\n{buggy}");
    explore(Twin::Mended).assert();
}

/// For a fault or a check that the thorough set leaves to the test. Gives the failure's text.
#[track_caller]
fn found_by_hand<W>(experiment: fn() -> Experiment, client: W, finding: Reason) -> String
where
    W: AsyncFn(Chaos, Twin) -> Tried<String> + Copy + Send + Sync + 'static,
{
    let run = |twin| experiment().run(async move |chaos| client(chaos, twin).await).unwrap();
    run(Twin::Mended).assert();
    let buggy = run(Twin::Buggy);
    assert_eq!(buggy.reason(), finding, "{buggy}");
    buggy.to_string()
}

fn shop() -> Dependency {
    let json = |request, json| MockRoute::new(request, MockResponse::new().json(json));
    Dependency::new("shop").mock([
        json("GET /customers/*", json!({ "name": "Ada" })),
        json("POST /*", json!({ "done": true })),
        json("PUT /files/*", json!({ "done": true })),
        MockRoute::new("GET /files/*", MockResponse::new().body("abcdefghijklmnopqrstuvwxyz")),
    ])
}

fn only_a_shop() -> Vec<Dependency> {
    vec![shop()]
}
