//! The key table as a JSON Schema, in draft 7, which editors know best.

use serde_json::{Map, Value, json};

use super::duration::UNITS;
use super::keys::SCENARIO;
use super::shape::{Key, Kind, Shape};

const ONE_LINE: usize = 120;

pub(crate) fn schema() -> String {
    let mut writer = Writer::default();
    let mut root = writer.allowed(*SCENARIO);
    root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    root["title"] = json!("chaos-test scenario");
    root["patternProperties"] = json!({ "^x-": { "description": "Holds YAML anchors." } });
    // A matrix may supply any key, so only a file without one must be complete by itself.
    root["if"] = json!({ "not": { "required": ["matrix"] } });
    root["then"] = writer.required(*SCENARIO).unwrap_or(json!(true));
    root["definitions"] = writer.definitions.into();
    root.sort_all_objects();
    printed(&root, "") + "\n"
}

/// Short parts stay on one line, which leaves a third as many lines.
fn printed(value: &Value, indent: &str) -> String {
    let (compact, inner) = (value.to_string(), format!("{indent}  "));
    let lines =
        |parts: Vec<String>| format!("\n{inner}{}\n{indent}", parts.join(&format!(",\n{inner}")));
    match value {
        Value::Array(items) if compact.len() > ONE_LINE => {
            format!("[{}]", lines(items.iter().map(|item| printed(item, &inner)).collect()))
        }
        Value::Object(members) if compact.len() > ONE_LINE => {
            let member = |(key, value)| format!("{}: {}", json!(key), printed(value, &inner));
            format!("{{{}}}", lines(members.iter().map(member).collect()))
        }
        _ => compact,
    }
}

#[derive(Default)]
struct Writer {
    definitions: Map<String, Value>,
}

impl Writer {
    fn define(&mut self, name: &str, write: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.definitions.contains_key(name) {
            // The name is taken first, since the definition may refer to itself.
            self.definitions.insert(name.to_owned(), Value::Null);
            self.definitions[name] = write(self);
        }
        json!({ "$ref": format!("#/definitions/{name}") })
    }

    /// What a value may hold.
    fn allowed(&mut self, shape: Shape) -> Value {
        let scalar = json!(["string", "number", "boolean"]);
        match shape {
            Shape::Text => json!({ "type": scalar }),
            Shape::Name => json!({ "type": scalar, "minLength": 1 }),
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::Integer(least, most) => match i64::try_from(most) {
                Ok(most) => json!({ "type": "integer", "minimum": least as i64, "maximum": most }),
                Err(_) => json!({ "type": "integer", "minimum": least as i64 }),
            },
            Shape::Number => json!({ "type": "number", "minimum": 0 }),
            Shape::Duration => self.define("duration", |_| {
                let units = UNITS.map(|(names, _)| names.join("|")).join("|");
                let pattern = format!(r"^([0-9]+(\.[0-9]+)? *({units}) *)+$");
                json!({ "anyOf": [{ "type": "string", "pattern": pattern }, { "const": 0 }] })
            }),
            Shape::Choice(names) => json!({ "enum": names }),
            Shape::Json => json!({}),
            Shape::List(item) => json!({ "type": "array", "items": self.allowed(*item) }),
            Shape::Items(item) => {
                json!({ "type": "array", "minItems": 1, "items": self.allowed(*item) })
            }
            Shape::Map(value) => {
                json!({ "type": "object", "additionalProperties": self.allowed(*value) })
            }
            Shape::Object(keys) => self.object(keys, &[]),
            Shape::Typed(kinds, shared) => self.typed(kinds, shared),
            Shape::Either(shapes, _) => {
                json!({ "anyOf": shapes.iter().map(|shape| self.allowed(*shape)).collect::<Value>() })
            }
            Shape::Secret(inner) => self.allowed(*inner),
            Shape::Named(name, shape) => self.define(name, |writer| writer.allowed(shape())),
            Shape::Matrix => json!({
                "type": "object",
                "minProperties": 1,
                "additionalProperties": { "type": ["array", "object"], "minItems": 1, "minProperties": 1 },
            }),
        }
    }

    /// `shared` keys are described elsewhere.
    fn object(&mut self, keys: &[Key], shared: &[Key]) -> Value {
        let own = keys.iter().map(|key| (key.name, self.property(key)));
        let properties: Value =
            own.chain(shared.iter().map(|key| (key.name, json!(true)))).collect();
        let mut object =
            json!({ "type": "object", "properties": properties, "additionalProperties": false });
        let mut clashes = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let rivals = keys[..index].iter().filter(|other| other.clashes_with(key));
            clashes.extend(rivals.map(|other| given(&[other, key])));
        }
        if !clashes.is_empty() {
            object["not"] = json!({ "anyOf": clashes });
        }
        object
    }

    fn property(&mut self, key: &Key) -> Value {
        let mut property = match self.allowed(key.shape) {
            value if key.nullable => json!({ "anyOf": [value, { "type": "null" }] }),
            // Draft 7 ignores what stands beside a reference.
            value if value.get("$ref").is_some() => json!({ "allOf": [value] }),
            value => value,
        };
        property["description"] = key.meaning.into();
        property
    }

    fn typed(&mut self, kinds: &[Kind], shared: &[Key]) -> Value {
        let mut object = self.object(shared, &[]);
        object["additionalProperties"] = true.into();
        let names =
            kinds.iter().map(|kind| json!({ "const": kind.name, "description": kind.meaning }));
        object["properties"]["type"] = json!({ "anyOf": names.collect::<Value>() });
        object["allOf"] =
            kinds.iter().map(|kind| when(kind, self.object(kind.keys, shared))).collect();
        object
    }

    /// The keys that a value must hold, at any depth.
    fn required(&mut self, shape: Shape) -> Option<Value> {
        match shape {
            Shape::List(item) | Shape::Items(item) => {
                Some(json!({ "items": self.required(*item)? }))
            }
            Shape::Map(value) => Some(json!({ "additionalProperties": self.required(*value)? })),
            Shape::Secret(inner) => self.required(*inner),
            Shape::Object(keys) => self.required_keys(keys),
            Shape::Typed(kinds, shared) => {
                let shared = self.required_keys(shared);
                let own = kinds
                    .iter()
                    .filter_map(|kind| Some(when(kind, self.required_keys(kind.keys)?)));
                all_of(shared.into_iter().chain(own).collect())
            }
            Shape::Either(shapes, _) => {
                all_of(shapes.iter().filter_map(|shape| self.required(*shape)).collect())
            }
            Shape::Named(name, inner) if shape.all_keys().iter().any(|key| key.required) => {
                let write = |writer: &mut Self| writer.required(inner()).unwrap_or(json!(true));
                Some(self.define(&format!("complete_{name}"), write))
            }
            _ => None,
        }
    }

    fn required_keys(&mut self, keys: &[Key]) -> Option<Value> {
        let mut rules = Vec::new();
        for key in keys {
            let group: Vec<_> = keys.iter().filter(|other| other.is_or_stands_for(key)).collect();
            if key.required && group[0].name == key.name {
                let any: Value = group.iter().map(|key| given(&[key])).collect();
                rules.push(match group.len() {
                    1 => given(&[key]),
                    _ => json!({ "if": { "type": "object" }, "then": { "anyOf": any } }),
                });
            }
            rules.extend(key.needs.map(|other| json!({ "dependencies": { key.name: [other] } })));
            rules.extend(
                self.required(key.shape).map(|inner| json!({ "properties": { key.name: inner } })),
            );
        }
        all_of(rules)
    }
}

/// Holds when all these keys are there, and not as a null that stands for leaving them out.
fn given(keys: &[&Key]) -> Value {
    let mut rule = json!({ "required": keys.iter().map(|key| key.name).collect::<Value>() });
    for key in keys.iter().filter(|key| key.nullable) {
        rule["properties"][key.name] = json!({ "not": { "type": "null" } });
    }
    rule
}

fn when(kind: &Kind, then: Value) -> Value {
    let is_kind = json!({ "type": "object", "required": ["type"], "properties": { "type": { "const": kind.name } } });
    json!({ "if": is_kind, "then": then })
}

fn all_of(mut rules: Vec<Value>) -> Option<Value> {
    if rules.len() > 1 { Some(json!({ "allOf": rules })) } else { rules.pop() }
}
