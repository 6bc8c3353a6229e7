//! Holds the schema, the parser and the docs to each other.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::project::{Project, Run};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(&Run::of(&mut Project::with(&[]).command_line("schema")).text).unwrap()
});
static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::validator_for(&SCHEMA).unwrap());

fn read(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap_or_else(|error| panic!("{error}"))
}

/// The parser's verdict on each text, from one run of `validate`.
fn refusals(texts: &[String]) -> (Vec<bool>, String) {
    let names: Vec<_> = (0..texts.len()).map(|index| format!("case_{index}.yaml")).collect();
    let mut files: Vec<_> =
        names.iter().zip(texts).map(|(name, text)| (name.as_str(), text.as_str())).collect();
    // A file that a scenario names must exist.
    let named = texts.iter().flat_map(|text| text.split("file: ").skip(1));
    let named = named.filter_map(|rest| rest.split([' ', ',', '\n']).next());
    files.extend(named.chain(["body.json"]).map(|name| (name, "{}")));
    files.push((
        "recording.jsonl",
        include_str!("../../../chaos-test/tests/cli/stored/recording-1.jsonl"),
    ));
    let project = Project::with(&files);
    let run = Run::of(project.command_line("validate").arg(project.path("")));
    let places: Vec<_> =
        run.text.lines().filter(|line| line.trim_start().starts_with("--> ")).collect();
    let refused: Vec<_> =
        names.iter().map(|name| places.iter().any(|place| place.contains(name))).collect();
    assert_eq!(run.status, Some(if refused.contains(&true) { 2 } else { 0 }), "{}", run.text);
    (refused, run.text)
}

#[track_caller]
fn assert_both_accept(texts: &[String]) {
    let (refused, messages) = refusals(texts);
    assert!(!refused.contains(&true), "{messages}");
    for text in texts {
        if let Err(error) = VALIDATOR.validate(&read(text)) {
            panic!("{error}\n{text}");
        }
    }
}

#[test]
fn the_saved_schema_is_current() {
    assert!(jsonschema::meta::is_valid(&SCHEMA));
    let saved = fs::read_to_string(root().join("docs/scenario.schema.json")).unwrap();
    assert!(
        serde_json::from_str::<Value>(&saved).unwrap() == *SCHEMA,
        "run: cargo run -p chaos-test --features cli -- schema > docs/scenario.schema.json"
    );
}

#[test]
fn every_yaml_block_in_the_docs_is_a_valid_scenario_or_a_workflow() {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    let mut scenarios = Vec::new();
    for page in docs.filter(is_page).chain([root().join("README.md")]) {
        let page = fs::read_to_string(page).unwrap().replace("\r\n", "\n");
        let blocks = page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let is_a_workflow = |block: &&str| read(block)["jobs"].is_object();
        scenarios.extend(blocks.filter(|block| !is_a_workflow(block)).map(str::to_owned));
    }
    assert!(scenarios.len() >= 6);
    assert_both_accept(&scenarios);
}

/// Every key that the schema describes, and every `type`.
fn vocabulary(schema: &Value, words: &mut BTreeSet<String>) {
    let properties = schema["properties"].as_object().into_iter().flatten();
    words.extend(properties.map(|(key, _)| key.clone()));
    words.extend(schema["const"].as_str().map(str::to_owned));
    let members = schema.as_object().into_iter().flat_map(|object| object.values());
    members
        .chain(schema.as_array().into_iter().flatten())
        .for_each(|inner| vocabulary(inner, words));
}

#[track_caller]
fn assert_mentions_every_key(text: &str) {
    let mut words = BTreeSet::new();
    vocabulary(&SCHEMA, &mut words);
    assert!(words.len() > 100);
    let used: BTreeSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    words.retain(|word| !used.contains(word.as_str()));
    assert!(words.is_empty(), "not mentioned: {words:?}");
}

fn samples() -> Vec<String> {
    include_str!("every_key.yaml").split("\n---\n").map(str::to_owned).collect()
}

#[test]
fn every_key_is_valid_to_both() {
    assert_mentions_every_key(&samples().concat());
    assert_both_accept(&samples());
}

/// Copies of `value` with one thing changed, at any depth: a key added or removed, or another type.
fn mutations(value: &Value) -> Vec<Value> {
    let mut all = vec![Value::Null, if value.is_array() { json!({}) } else { json!([]) }];
    match value {
        Value::Number(_) => all.extend([json!(-1), json!("many")]),
        Value::Bool(_) => all.push(json!("maybe")),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                all.extend(
                    mutations(item).into_iter().map(|new| changed(value, |copy| copy[index] = new)),
                );
            }
        }
        Value::Object(members) => {
            all.push(changed(value, |copy| copy["/surplus"] = json!({})));
            for (key, member) in members {
                all.push(changed(value, |copy| drop(copy.as_object_mut().unwrap().remove(key))));
                all.extend(
                    mutations(member).into_iter().map(|new| changed(value, |copy| copy[key] = new)),
                );
            }
        }
        _ => {}
    }
    all
}

fn changed(value: &Value, change: impl FnOnce(&mut Value)) -> Value {
    let mut copy = value.clone();
    change(&mut copy);
    copy
}

#[test]
fn the_schema_and_the_parser_agree_on_damaged_scenarios() {
    let samples: Vec<_> = samples().iter().map(|text| read(text)).collect();
    // Each fault is damaged by itself, to keep the copies small.
    let mut seeds = Vec::new();
    for sample in samples.iter().filter(|sample| sample.get("matrix").is_none()) {
        match sample["faults"].as_array() {
            // Whether these have a dependency that suits them is beyond a schema.
            Some(_) if sample["dependency"]["type"] == "stdio" => {}
            Some(faults) => {
                seeds.extend(faults.iter().map(|fault| json!({ "workload": "a", "fault": fault })))
            }
            None => seeds.push(sample.clone()),
        }
    }
    let damaged: Vec<_> =
        seeds.iter().flat_map(mutations).filter(|value| value.is_object()).collect();
    let (refused, _) = refusals(&damaged.iter().map(Value::to_string).collect::<Vec<_>>());
    let disputed = damaged
        .iter()
        .zip(&refused)
        .filter(|(value, refused)| VALIDATOR.is_valid(value) == **refused);
    let disputed: Vec<_> = disputed
        .map(|(value, refused)| format!("refused by the parser: {refused}: {value}"))
        .collect();
    assert!(disputed.is_empty(), "{}", disputed.join("\n"));
    assert!(refused.iter().filter(|refused| **refused).count() > 500);
}
