//! A streaming rig agent with an HTTP tool.

use anyhow::{Result, bail};
use chaos_test::prelude::*;
use futures_util::StreamExt;
use rig_agent::prelude::{AgentBuilder, MultiTurnStreamItem};
use rig_core::providers::openai::OpenAIConfig;
use rig_core::tool::PortableTool;
use serde_json::Value;

use crate::offline::offline;
use crate::{ANSWER, Grid, find_customer, shop};

struct Lookup {
    shop: String,
}

impl PortableTool for Lookup {
    const NAME: &'static str = "lookup";
    type Args = Value;
    type Output = Value;
    type Error = reqwest::Error;

    fn description(&self) -> String {
        "Finds a customer".to_owned()
    }

    fn parameters(&self) -> Value {
        json!({ "type": "object" })
    }

    async fn call(&self, arguments: Value) -> reqwest::Result<Value> {
        find_customer(&self.shop, &arguments).await
    }
}

async fn answer(chaos: Chaos) -> Result<String> {
    let openai = OpenAIConfig::new("unused").with_base_url(chaos.url_of("llm")).client();
    let lookup = Lookup { shop: chaos.url_of("shop") };
    let agent = AgentBuilder::new(openai.chat("gpt-4o")).tool(lookup).build();
    let mut items = agent.prompt("Refund customer 7.").max_turns(3).stream();
    while let Some(item) = items.next().await {
        if let MultiTurnStreamItem::FinalResponse(response) = item? {
            return Ok(response.output());
        }
    }
    bail!("the agent gave no answer")
}

#[test]
fn reports_a_failed_tool_and_rejects_a_broken_stream_but_never_times_out() {
    offline(|| {
        let faults = [
            Fault::http_error(503),
            Fault::http_reset(),
            Fault::http_hang(),
            Fault::stream_end_early(StreamAt::BeforeEnd),
            Fault::stream_error(1),
            Fault::stream_malformed_event(1),
        ];
        let explore = Explore::standard().faults(faults).known(
            Reason::NoTimeout,
            "POST /chat/completions",
            "the default client has no timeout",
        );
        let replies = [Reply::tool_call("lookup", json!({ "id": 7 })), Reply::text(ANSWER)];
        let experiment = Experiment::new()
            .dependency(Dependency::new("llm").mock_with(move || llm::openai(replies.clone())))
            .dependency(shop())
            .clock(Clock::Virtual)
            .explore(explore);

        let grid = Grid::of(experiment.run(answer));
        grid.assert_row("http_error 503", &["gave up", "reported", "gave up"]);
        grid.assert_row("http_reset", &["gave up", "reported", "gave up"]);
        grid.assert_row("http_hang", &["K1", "reported", "K1"]);
        grid.assert_row("stream_end_early at before_end", &["gave up", "gave up"]);
        grid.assert_row("stream_error after 1 event", &["gave up", "gave up"]);
        grid.assert_row("stream_malformed_event after 1 event", &["gave up", "gave up"]);
    });
}
