//! Reorders a model's stream, so that its parallel tool calls take turns.

use std::collections::HashMap;

use serde_json::Value;

use super::edit::buffered;
use super::{BodyStage, OrSkip};
use crate::plan::{Dialect, Provider};
use crate::protocol::{json, model, sse};

pub(super) fn stage(dialect: Dialect) -> OrSkip<Box<dyn BodyStage>> {
    match dialect {
        Dialect::Model(provider @ (Provider::OpenAi | Provider::OpenAiResponses)) => {
            Ok(buffered(move |body| interleave(provider, body)))
        }
        _ => Err("only OpenAI's two APIs let the fragments of tool calls take turns"),
    }
}

fn interleave(provider: Provider, body: &[u8]) -> OrSkip<String> {
    let events = Vec::from_iter(sse::events(body));
    let data = Vec::from_iter(events.iter().map(sse::Event::json));
    let pieces = Vec::from_iter(data.iter().map(|event| model::api(provider).call_piece(event)));
    let first = pieces.iter().position(Option::is_some).ok_or("the reply has no tool call")?;
    let calls = pieces[first..].iter().map_while(|piece| *piece);
    // Each call's first piece comes before any call's second. The calls still close in order.
    let mut seen = HashMap::new();
    let rounds = Vec::from_iter(calls.map(|piece| {
        let round = seen.entry(piece.call).and_modify(|round| *round += 1).or_insert(0);
        if piece.closes { usize::MAX } else { *round }
    }));
    let mut order = Vec::from_iter(0..events.len());
    order[first..first + rounds.len()].sort_by_key(|at| rounds[at - first]);
    if seen.len() < 2 || order.is_sorted() {
        return Err("the reply has no two tool calls that come in fragments");
    }
    let write = |(place, at): (usize, usize)| {
        // Ids and sequence numbers stay where they were, so they still rise.
        let (event, id) = (&events[at], events[place].id.as_deref());
        let renumbered = data[place].get("sequence_number").map(|number| {
            json::with(&data[at], Value::from_iter([("sequence_number", number.clone())]))
                .to_string()
        });
        sse::write(event.name.as_deref(), id, renumbered.as_ref().unwrap_or(&event.data))
    };
    Ok(order.into_iter().enumerate().map(write).collect())
}
