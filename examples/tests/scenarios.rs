//! Each file below `tests/scenarios` is a test, and names one of these workloads.

use std::process::ExitCode;

use chaos_test::{Chaos, Suite};
use serde::Deserialize;
use support_agent::{Agent, Client, Customer, Error};

#[derive(Deserialize)]
struct Question {
    question: String,
}

async fn lookup(chaos: Chaos) -> Result<Customer, Error> {
    Client::new(chaos.url()).customer(7).await
}

async fn agent(chaos: Chaos) -> Result<String, Error> {
    let Question { question } = chaos.params();
    Agent::new(chaos.url_of("llm"), chaos.url_of("shop")).answer(&question).await
}

fn main() -> ExitCode {
    Suite::new("tests/scenarios").workload("lookup", lookup).workload("agent", agent).run()
}
