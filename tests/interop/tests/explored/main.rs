//! Outside agents and clients under exploration.
//!
//! Their own bugs are `known` entries, so a test fails if one is no longer found. What they do
//! rightly must get its mark in the grid.

mod genai_client;
mod object_store_client;
mod offline;
mod programs;
mod rig_agents;
mod rmcp_client;
mod tower_client;

use chaos_test::prelude::*;
use serde_json::Value;
use wiremock::matchers::path_regex;
use wiremock::{Mock, ResponseTemplate};

const ANSWER: &str = "Ada got her refund of 5 € today.";

fn shop() -> Dependency {
    let customer = ResponseTemplate::new(200).set_body_json(json!({ "name": "Ada" }));
    Dependency::new("shop")
        .mock_with(move || Mock::given(path_regex("^/customers/")).respond_with(customer.clone()))
}

/// The HTTP tool of the Rust agents. It has a deadline, so a missing one is the framework's.
async fn find_customer(shop: &str, arguments: &Value) -> reqwest::Result<Value> {
    let request = reqwest::Client::new().get(format!("{shop}/customers/{}", arguments["id"]));
    request.timeout(secs(30)).send().await?.error_for_status()?.json().await
}

/// The printed report of an exploration that passed.
struct Grid(String);

impl Grid {
    #[track_caller]
    fn of(report: Result<Report, Error>) -> Self {
        let report = report.unwrap();
        report.assert();
        Self(report.to_string())
    }

    /// `expected` has a mark for each call that the fault suits, in the order of the calls.
    #[track_caller]
    fn assert_row(&self, fault: &str, expected: &[&str]) {
        let start = format!("  {fault}  ");
        let rows = self.0.lines().filter_map(|line| line.strip_prefix(&start));
        let cells = rows.flat_map(|row| row.split("  ")).map(str::trim);
        let marks: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
        assert_eq!(marks, expected, "under {fault}:\n{}", self.0);
    }
}
