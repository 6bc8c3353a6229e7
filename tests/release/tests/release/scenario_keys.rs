//! Every YAML key, with its types, ranges and values, read from the JSON Schema. The end-to-end
//! tests hold the parser to that schema.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::support::{Facts, assert_still_hold, chaos_test, released_file, stdout_of};

/// The keywords that limit a value of some type.
const LIMITS: [&str; 6] =
    ["minimum", "maximum", "minLength", "minItems", "minProperties", "pattern"];
/// All other keywords that `Reader` understands or may ignore.
const KEYWORDS: &str = "$ref $schema additionalProperties allOf anyOf const definitions \
    dependencies description enum if items not patternProperties properties required then title type";

fn released_schema() -> Value {
    serde_json::from_str(&released_file("docs/scenario.schema.json")).unwrap()
}

#[test]
fn every_key_takes_what_it_took() {
    let today = serde_json::from_str(&stdout_of(chaos_test().arg("schema"))).unwrap();
    assert_still_hold(&facts(&released_schema()), &facts(&today));
}

#[test]
fn the_releases_samples_of_every_key_are_valid() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("body.json"), "{}").unwrap();
    let samples = released_file("tests/tests/scenarios/every_key.yaml");
    for (index, sample) in samples.split("\n---\n").enumerate() {
        fs::write(folder.path().join(format!("{index}.yaml")), sample).unwrap();
    }
    stdout_of(chaos_test().arg("validate").arg(folder.path()));
}

fn facts(schema: &Value) -> Facts {
    let mut reader = Reader::new(schema);
    reader.read(schema, "file");
    let mut facts = reader.facts;
    for (path, object) in reader.objects {
        object.describe(&path, &mut facts);
    }
    facts
}

/// Reduces a schema to facts by each key's path, so that its layout makes no difference.
struct Reader<'a> {
    root: &'a Value,
    /// The definitions being read, since one may refer to itself.
    open: Vec<&'a str>,
    objects: BTreeMap<String, Object<'a>>,
    facts: Facts,
}

impl<'a> Reader<'a> {
    fn new(root: &'a Value) -> Self {
        Self { root, open: Vec::new(), objects: BTreeMap::new(), facts: Facts::new() }
    }

    fn read(&mut self, schema: &'a Value, path: &str) {
        for (keyword, _) in members(schema) {
            let is_known = KEYWORDS.split(' ').chain(LIMITS).any(|known| known == keyword);
            assert!(is_known, "teach this test what `{keyword}` means, at {path}");
        }
        if let Some(reference) = schema["$ref"].as_str() {
            // Twice, so that the keys of a nested value are seen as well.
            if self.open.iter().filter(|open| **open == reference).count() < 2 {
                self.open.push(reference);
                self.read(self.root.pointer(&reference[1..]).unwrap(), path);
                self.open.pop();
            }
            return;
        }
        self.read_values(schema, path);
        self.read_keys(schema, path);
        for part in list(&schema["allOf"]) {
            self.read(part, path);
        }
        let choices = list(&schema["anyOf"]);
        if !choices.is_empty() && choices.iter().all(|choice| choice.get("required").is_some()) {
            self.object(path).required.push(choices.iter().flat_map(required).collect());
        } else {
            choices.iter().for_each(|choice| self.read(choice, path));
        }
        if let Some(then) = schema.get("then") {
            match schema["if"]["properties"]["type"]["const"].as_str() {
                Some(kind) => self.read(then, &format!("{path}({kind})")),
                None => self.read(then, path),
            }
        }
        if let Some(items) = schema.get("items") {
            self.read(items, &format!("{path}[]"));
        }
    }

    fn read_values(&mut self, schema: &Value, path: &str) {
        let limit = |name: &&str| Some(format!(", {name} {}", schema.get(name)?));
        let limits: String = LIMITS.iter().filter_map(limit).collect();
        for kind in list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str)
        {
            self.facts.insert(format!("{path} takes any {kind}{limits}"));
        }
        for value in list(&schema["enum"]).iter().chain(schema.get("const")) {
            self.facts.insert(format!("{path} takes {value}"));
        }
        if schema.is_object() && members(schema).all(|(keyword, _)| keyword == "description") {
            self.facts.insert(format!("{path} takes anything"));
        }
    }

    fn read_keys(&mut self, schema: &'a Value, path: &str) {
        for (key, value) in
            members(&schema["properties"]).chain(members(&schema["patternProperties"]))
        {
            self.object(path).keys.insert(key);
            self.read(value, &format!("{path}.{key}"));
        }
        if schema["additionalProperties"].is_object() {
            self.read(&schema["additionalProperties"], &format!("{path}.*"));
        }
        for key in required(schema) {
            self.object(path).required.push(vec![key]);
        }
        for clash in list(&schema["not"]["anyOf"]) {
            self.object(path).clashes.insert(required(clash).collect());
        }
        for (key, others) in members(&schema["dependencies"]) {
            let others = list(others).iter().filter_map(Value::as_str);
            self.object(path).needs.entry(key).or_default().extend(others);
        }
        if schema["type"] == "object" {
            self.object(path);
        }
    }

    fn object(&mut self, path: &str) -> &mut Object<'a> {
        self.objects.entry(path.to_owned()).or_default()
    }
}

/// The rules between the keys of one mapping.
#[derive(Default)]
struct Object<'a> {
    keys: BTreeSet<&'a str>,
    /// One key of each group must be given.
    required: Vec<Vec<&'a str>>,
    /// Pairs that may not be given together.
    clashes: BTreeSet<BTreeSet<&'a str>>,
    needs: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl Object<'_> {
    /// Says what the rules allow, so that a new rule on old keys takes a fact away.
    fn describe(&self, path: &str, facts: &mut Facts) {
        let mut least = vec![BTreeSet::new()];
        for group in &self.required {
            let with = |key| least.iter().map(move |keys| keys | &BTreeSet::from([key]));
            least = group.iter().copied().flat_map(with).collect();
        }
        facts.extend(least.iter().map(|keys| format!("{path} is complete with {keys:?}")));
        for key in &self.keys {
            let needs = self.needs.get(key).cloned().unwrap_or_default();
            facts.insert(format!("{path}.{key} needs {needs:?}"));
            for other in self.keys.iter().filter(|other| *other > key) {
                if !self.clashes.contains(&BTreeSet::from([*key, *other])) {
                    facts.insert(format!("{path}.{key} may stand beside {other}"));
                }
            }
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    list(&schema["required"]).iter().filter_map(Value::as_str)
}

#[test]
fn a_change_to_the_schema_is_found_and_an_addition_is_not() {
    let released = released_schema();
    let released_facts = facts(&released);
    let status = "/definitions/rule/allOf/0/then/properties/status_code";
    for (pointer, member, value, passes) in [
        ("/properties/clock", "enum", json!(["real"]), false),
        ("/properties/clock", "enum", json!(["wall", "virtual", "real"]), true),
        ("/properties/seed", "type", json!("string"), false),
        ("/properties/seed", "maximum", json!(9), false),
        ("/properties/seed", "description", json!("Other words."), true),
        (status, "minimum", json!(500), false),
        ("/properties/success", "properties", json!({}), false),
        ("/properties/success/properties", "signal", json!({ "type": "string" }), true),
        ("/properties/success", "required", json!(["exit_code"]), false),
        ("/properties/explore", "dependencies", json!({ "depth": ["jobs"] }), false),
        (
            "/properties/explore",
            "not",
            json!({ "anyOf": [{ "required": ["depth", "jobs"] }] }),
            false,
        ),
        (
            "/properties/explore",
            "not",
            json!({ "anyOf": [{ "required": ["depth", "new"] }] }),
            true,
        ),
    ] {
        let mut changed = released.clone();
        changed.pointer_mut(pointer).unwrap()[member] = value;
        assert_eq!(released_facts.is_subset(&facts(&changed)), passes, "{pointer}/{member}");
    }
}
