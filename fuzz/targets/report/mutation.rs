//! Edits one value of a JSON document. Nearly any edit of its bytes would only break the syntax.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// `None` if the text is not JSON.
pub fn edit(text: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut root: Value = serde_json::from_slice(text).ok()?;
    let mut state = DefaultHasher::new();
    let mut below = |count: usize| {
        seed.hash(&mut state);
        state.finish() as usize % count
    };
    let places = pointers(&root, String::new());
    let other = root.pointer(&places[below(places.len())])?.clone();
    let value = root.pointer_mut(&places[below(places.len())])?;
    *value = match (value.take(), below(5)) {
        (_, 0) => other,
        (_, 1) => [json!(null), json!([]), json!({}), json!(-1), json!(0.5)][below(5)].clone(),
        (Value::Bool(flag), _) => json!(!flag),
        (Value::Number(_), _) => json!([0, 1, 2, 3, 1 << 40, u64::MAX - 1, u64::MAX][below(7)]),
        // Serde takes this for the name of a variant.
        (Value::String(text), 2) => json!({ text: null }),
        (Value::String(text), _) => json!(text + ["<script>", "\u{1b}[2J", "\"", "é"][below(4)]),
        (Value::Array(mut items), choice) if !items.is_empty() => {
            let item = items.remove(below(items.len()));
            items.extend(vec![item; (choice - 2) * 2]);
            items.into()
        }
        (Value::Object(mut fields), _) if !fields.is_empty() => {
            let key = fields.keys().nth(below(fields.len()))?.clone();
            let field = fields.remove(&key)?;
            fields.extend((below(2) == 0).then(|| (key + "\u{1b}", field)));
            fields.into()
        }
        _ => json!([other]),
    };
    serde_json::to_vec(&root).ok()
}

fn pointers(value: &Value, own: String) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
    let items = value.as_array().into_iter().flatten().enumerate();
    let children = fields.chain(items.map(|(index, item)| (index.to_string(), item)));
    let mut all: Vec<_> =
        children.flat_map(|(key, child)| pointers(child, format!("{own}/{key}"))).collect();
    all.push(own);
    all
}
