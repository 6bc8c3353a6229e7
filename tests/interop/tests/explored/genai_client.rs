//! genai, in the streaming tool loop of its examples.

use anyhow::Result;
use chaos_test::prelude::*;
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, Tool, ToolResponse};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};

use crate::offline::offline;
use crate::{ANSWER, Grid, find_customer, shop};

async fn answer(chaos: Chaos, adapter: AdapterKind) -> Result<String> {
    let model = ServiceTarget {
        model: ModelIden::new(adapter, "scripted"),
        endpoint: Endpoint::from_owned(format!("{}/", chaos.url_of("llm"))),
        auth: AuthData::from_single("unused"),
    };
    let client = Client::new()?;
    let options = ChatOptions::default().with_capture_tool_calls(true);
    let mut chat = ChatRequest::from_user("Refund 7 and 8.").with_tools([Tool::new("lookup")]);
    loop {
        let mut reply =
            client.exec_chat_stream(model.clone(), chat.clone(), Some(&options)).await?;
        let (mut text, mut calls) = (String::new(), Vec::new());
        while let Some(event) = reply.stream.next().await {
            match event? {
                ChatStreamEvent::Chunk(chunk) => text += &chunk.content,
                ChatStreamEvent::End(end) => {
                    calls = end.captured_into_tool_calls().unwrap_or_default();
                }
                _ => {}
            }
        }
        if calls.is_empty() {
            return Ok(text);
        }
        chat = chat.append_message(calls.clone());
        for call in calls {
            let customer = find_customer(&chaos.url_of("shop"), &call.fn_arguments).await?;
            chat = chat.append_message(ToolResponse::new(call.call_id, customer.to_string()));
        }
    }
}

fn explore(adapter: AdapterKind, explore: Explore) -> Grid {
    let script = if adapter == AdapterKind::Gemini { llm::gemini } else { llm::openai };
    let lookups = [7, 8].map(|id| ("lookup", json!({ "id": id })));
    let replies = [Reply::tool_calls(lookups), Reply::text(ANSWER)];
    let experiment = Experiment::new()
        .dependency(Dependency::new("llm").mock_with(move || script(replies.clone())))
        .dependency(shop())
        .clock(Clock::Virtual)
        .explore(explore.skip("/customers/*"));
    Grid::of(experiment.run(async move |chaos| answer(chaos, adapter).await))
}

#[test]
fn takes_a_short_gemini_stream_as_whole_and_never_times_out() {
    offline(|| {
        let ends_early = Fault::stream_end_early(StreamAt::BeforeEnd);
        let known = Explore::standard()
            .faults([ends_early.clone(), Fault::stream_cut(1), Fault::http_hang()])
            .known_under(
                Reason::TruncatedStreamAccepted,
                "POST /models/*",
                [ends_early],
                "the end of the body ends the reply, so the second of two parallel calls vanishes",
            )
            .known(Reason::NoTimeout, "POST /models/*", "the default client has no timeout")
            .known(Reason::OutputChanged, "POST /models/*", "the answer loses its last word");
        let grid = explore(AdapterKind::Gemini, known);
        grid.assert_row("stream_end_early at before_end", &["K1", "K1"]);
        grid.assert_row("stream_cut after 1 event", &["gave up", "gave up"]);
        grid.assert_row("http_hang", &["K2", "K2"]);
    });
}

#[test]
fn drops_the_words_of_a_broken_responses_stream() {
    offline(|| {
        let ends_early = Fault::stream_end_early(StreamAt::BeforeEnd);
        let [no_content, first_word] = [1, 4].map(Fault::stream_malformed_event);
        let known = Explore::standard()
            .faults([ends_early.clone(), no_content, first_word.clone()])
            .known_under(
                Reason::TruncatedStreamAccepted,
                "POST /responses",
                [ends_early],
                "a stream with no `response.completed` ends as if it had one",
            )
            .known_under(
                Reason::TruncatedStreamAccepted,
                "POST /responses",
                [first_word],
                "an event that does not parse is skipped, and its word with it",
            )
            .known(Reason::OutputChanged, "POST /responses", "the answer is lost, or lacks a word");
        let grid = explore(AdapterKind::OpenAIResp, known);
        grid.assert_row("stream_end_early at before_end", &["K1", "K1"]);
        grid.assert_row("stream_malformed_event after 1 event", &["ok", "ok"]);
        // A later event repeats a call's arguments, so only the text loses anything.
        grid.assert_row("stream_malformed_event after 4 events", &["ok", "K2"]);
    });
}
