//! What the property tests of this module share.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::model::{Completion, ToolCall, Usage};

pub(super) fn seeded() -> ProptestConfig {
    crate::seeded(192)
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

pub(super) fn completion(text: &str, tools: &[&str]) -> Completion {
    let call = |name: &&str| ToolCall {
        namespace: None,
        id: format!("call_{name}"),
        name: (*name).to_owned(),
        arguments: json!({ "order": 7, "note": "café" }),
    };
    Completion {
        id: "1".into(),
        model: "m".into(),
        thinking: None,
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
pub(super) fn replace_node(value: &mut Value, node: &mut usize, replacement: &Value) {
    *node = node.wrapping_sub(1);
    match value {
        _ if *node == usize::MAX => *value = replacement.clone(),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| replace_node(item, node, replacement))
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| replace_node(field, node, replacement))
        }
        _ => {}
    }
}
