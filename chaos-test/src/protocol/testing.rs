//! What the property tests of this module share.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::model::{Draft, ToolCall, Usage};

pub(super) fn seeded() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(5);
    ProptestConfig { cases: 192, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub(super) fn chunk_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(1..40usize, 1..6)
}

/// Cuts `bytes` into chunks of these sizes, over and over.
pub(super) fn chunked<'a>(mut bytes: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let take = |size: &usize| {
        let length = bytes.len().min(*size);
        bytes.split_off(..length).filter(|chunk| !chunk.is_empty())
    };
    sizes.iter().cycle().map_while(take).collect()
}

pub(super) fn draft(text: &str, tools: &[&str]) -> Draft {
    let call = |name: &&str| ToolCall {
        id: format!("call_{name}"),
        name: (*name).to_owned(),
        arguments: json!({ "order": 7, "note": "café" }),
    };
    Draft {
        id: "1".into(),
        model: "m".into(),
        text: (!text.is_empty()).then(|| text.to_owned()),
        calls: tools.iter().map(call).collect(),
        usage: Usage { input: Some(11), output: Some(5) },
    }
}

/// JSON of any shape, made of the words that the protocols look for.
pub(super) fn confusing_json() -> impl Strategy<Value = Value> {
    let words = "type index choices delta message content text tool_calls function arguments \
                 finish_reason output response item candidates parts functionCall finishReason \
                 usage result id error content_block tool_use input message_start message_stop \
                 response.completed function_call messages contents role assistant";
    let word = select(words.split(' ').map(String::from).collect::<Vec<_>>());
    let leaf = prop_oneof![
        Just(Value::Null),
        prop_oneof![0..3u64, Just(u64::MAX)].prop_map(Value::from),
        word.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(word.clone(), inner, 0..8).prop_map(Value::from_iter),
        ]
    })
}

/// Replaces one node of `value`, counted depth first, so that a real reply goes subtly wrong.
pub(super) fn graft(value: &mut Value, node: &mut usize, scion: &Value) {
    *node = node.wrapping_sub(1);
    match value {
        _ if *node == usize::MAX => *value = scion.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| graft(item, node, scion)),
        Value::Object(fields) => fields.values_mut().for_each(|field| graft(field, node, scion)),
        _ => {}
    }
}
