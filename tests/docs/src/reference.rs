//! Each fault, check, reason code and key has one row in the docs, which agrees with its declaration.
//!
//! The declarations come from the saved schema, which `the_saved_schema_is_current` holds to the
//! product. A table's first heading says what it lists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::Value;

use crate::markdown::{Page, Row, code_spans, pages};

const REASONS: &str = include_str!("../../../chaos-test/src/plan/reason.rs");
const BUILDER: &str = include_str!("../../../chaos-test/src/experiment/mod.rs");
const ATTRIBUTE_KEYS: &str = "../../chaos-test-macros/src/keys.md";

/// Maps that take the same keys, and the path under which one table lists them.
const SHARED: [(&str, &str); 9] = [
    ("workload.", "program."),
    ("service.", "program."),
    ("dependency.start.", "program."),
    ("dependency.command", "program.command"),
    ("dependency.cwd", "program.cwd"),
    ("dependency.env", "program.env"),
    ("route.request.", "target."),
    ("route.responses.", "route."),
    ("reply.tool_calls.", "reply.tool_call."),
];
/// Keys of many faults, which the table of a fault's keys lists in place of each fault's row.
const COMMON_FAULT_KEYS: [&str; 6] =
    ["retryable", "provider", "stream", "after_events", "latency_ms", "retry_after_seconds"];
/// Keys of `expect` that are no checks.
const NOT_CHECKS: [&str; 3] = ["outcome", "fails_with", "allow"];

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../docs/scenario.schema.json")).unwrap()
});
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    // The tables of that page list measurements.
    let pages = pages().into_iter().filter(|page| !page.path.ends_with("performance.md"));
    pages.chain([Page::read(ATTRIBUTE_KEYS)]).flat_map(|page| page.rows()).collect()
});

/// Declarations by name.
type Declared = BTreeMap<String, &'static Value>;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn properties(schema: &'static Value) -> Declared {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(key, value)| (key.clone(), value)).collect()
}

/// What the definition says of each `type`.
fn by_type(definition: &str) -> Declared {
    let cases = items(&SCHEMA["definitions"][definition]["allOf"]);
    let named = cases.filter_map(|case| {
        Some((case["if"]["properties"]["type"]["const"].as_str()?.to_owned(), &case["then"]))
    });
    named.collect()
}

fn checks() -> Declared {
    let mut checks = properties(&SCHEMA["properties"]["expect"]);
    checks.retain(|key, _| !NOT_CHECKS.contains(&&**key));
    checks
}

/// The schema has only the findings, and not the codes of a run that passes.
fn reason_codes() -> Vec<&'static str> {
    let table = REASONS.split_once("\nreasons! {\n").unwrap().1.split_once("\n}").unwrap().0;
    let codes: Vec<_> = table.lines().filter_map(|row| row.split('"').nth(1)).collect();
    let findings = &SCHEMA["properties"]["expect"]["properties"]["fails_with"]["enum"];
    assert!(codes.ends_with(&Vec::from_iter(texts(findings))));
    codes
}

/// Adds each key of the schema, at any depth, by its dotted path. It follows no reference.
fn add_keys(prefix: &str, schema: &'static Value, keys: &mut Declared) {
    for (key, value) in properties(schema) {
        let mut path = format!("{prefix}{key}");
        if let Some((from, to)) = SHARED.iter().find(|(from, _)| path.starts_with(from)) {
            path = path.replacen(from, to, 1);
        }
        add_keys(&format!("{path}."), value, keys);
        keys.entry(path).or_insert(value);
    }
    let inner = ["items", "additionalProperties", "then"].iter().filter_map(|key| schema.get(key));
    for inner in inner.chain(items(&schema["anyOf"])).chain(items(&schema["allOf"])) {
        add_keys(prefix, inner, keys);
    }
}

/// Every key of a scenario, but for the checks and the faults' own.
fn scenario_keys() -> Declared {
    let mut keys = Declared::new();
    add_keys("", &SCHEMA, &mut keys);
    keys.retain(|path, _| path.strip_prefix("expect.").is_none_or(|key| NOT_CHECKS.contains(&key)));
    for name in ["dependency", "route", "reply", "target", "schedule"] {
        add_keys(&format!("{name}."), &SCHEMA["definitions"][name], &mut keys);
    }
    let of_faults = by_type("fault").into_values().flat_map(properties);
    let common = of_faults.filter(|(key, _)| COMMON_FAULT_KEYS.contains(&&**key));
    let of_rules = properties(&SCHEMA["definitions"]["rule"]).into_iter().chain(common);
    keys.extend(of_rules.map(|(key, value)| (format!("fault.{key}"), value)));
    keys
}

/// The value in a description's sentence of the form `500 by default`.
fn default_of(schema: &Value) -> Option<&str> {
    let before = schema["description"].as_str()?.split_once(" by default")?.0;
    let value = before.rsplit(". ").next()?.rsplit(": ").next()?;
    (!value.contains(' ')).then(|| value.trim_matches('`'))
}

/// Whether the text starts with the declared default, or gives one where that is only described.
fn has_default(text: &str, schema: &Value) -> bool {
    let first = text.split(' ').next().unwrap().trim_matches(['`', ',', '(', ')']);
    match default_of(schema) {
        Some(value) => first.eq_ignore_ascii_case(value),
        None if schema["description"].to_string().contains("By default") => !text.is_empty(),
        None => true,
    }
}

/// `name(a, b)` as its name and its parameters.
fn signature(span: &str) -> (&str, BTreeSet<&str>) {
    let (name, list) = span.split_once('(').unwrap_or((span, ""));
    (name, list.trim_end_matches(')').split(", ").filter(|it| !it.is_empty()).collect())
}

/// Each name in the tables of that subject, with its row.
fn rows_of(subject: &str) -> Vec<(String, &'static Row)> {
    let rows = ROWS.iter().filter(|row| row.subject() == subject);
    rows.flat_map(|row| row.names().map(move |span| (signature(span).0.to_owned(), row))).collect()
}

fn parameters<'a>(name: &str, row: &'a Row) -> BTreeSet<&'a str> {
    row.names().map(signature).find(|it| it.0 == name).unwrap().1
}

#[track_caller]
fn assert_one_row_each(declared: impl IntoIterator<Item: ToString>, rows: &[(String, &Row)]) {
    let declared: BTreeSet<_> = declared.into_iter().map(|name| name.to_string()).collect();
    assert!(!declared.is_empty());
    let mut problems = Vec::new();
    for name in &declared {
        let places: Vec<_> = rows.iter().filter(|it| it.0 == *name).map(|it| &it.1.place).collect();
        match places.len() {
            0 => problems.push(format!("`{name}` has no row")),
            1 => {}
            _ => problems.push(format!("`{name}` has rows at {places:?}")),
        }
    }
    for (name, row) in rows.iter().filter(|(name, _)| !declared.contains(name)) {
        problems.push(format!("{}: `{name}` is not declared", row.place));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn each_fault_has_one_row_with_its_parameters_and_their_defaults() {
    let (faults, complete, rows) = (by_type("fault"), by_type("complete_fault"), rows_of("Fault"));
    assert_one_row_each(faults.keys(), &rows);
    for (name, row) in rows {
        let mut own = properties(faults[&name]);
        own.retain(|key, _| key != "type" && !COMMON_FAULT_KEYS.contains(&&**key));
        let demands = complete.get(&name).map_or(String::new(), |it| it.to_string());
        let (required, optional): (BTreeSet<_>, BTreeSet<_>) = own
            .keys()
            .map(String::as_str)
            .partition(|key| demands.contains(&format!(r#""required":["{key}"]"#)));
        assert_eq!(parameters(&name, row), required, "{}: what `{name}` requires", row.place);

        let options = row.cell("Options");
        let listed: BTreeSet<_> = code_spans(options).collect();
        assert_eq!(listed, optional, "{}: the options of `{name}`", row.place);
        for key in optional {
            let after = options.split_once(&format!("`{key}`")).unwrap().1;
            let default = after.strip_prefix(" (").unwrap_or_default();
            assert!(has_default(default, own[key]), "{}: `{key}` is {}", row.place, own[key]);
        }
    }
}

#[test]
fn each_check_has_one_row_with_its_parameters() {
    let (checks, codes, rows) = (checks(), reason_codes(), rows_of("Check"));
    assert_one_row_each(checks.keys(), &rows);
    for (name, row) in rows {
        let (listed, keys) = (parameters(&name, row), properties(checks[&name]));
        // A check of one parameter takes its bare value, so the schema has no name for it.
        let agrees = match keys.is_empty() {
            true => listed.len() == usize::from(checks[&name]["type"] != "boolean"),
            false => listed.iter().eq(keys.keys()),
        };
        assert!(agrees, "{}: `{name}` is {}", row.place, checks[&name]);
        for code in row.cell("Code").split(", ").filter(|code| !code.is_empty()) {
            assert!(codes.contains(&code), "{}: {code} is not declared", row.place);
        }
    }
}

#[test]
fn each_outcome_and_type_of_dependency_has_one_row() {
    let outcomes = &SCHEMA["properties"]["expect"]["properties"]["outcome"]["enum"];
    assert_one_row_each(texts(outcomes), &rows_of("Outcome"));
    assert_one_row_each(by_type("dependency").keys(), &rows_of("Dependency type"));
}

#[test]
fn each_reason_code_has_one_row() {
    assert_one_row_each(reason_codes(), &rows_of("Reason code"));
    let on_by_default = &SCHEMA["properties"]["expect"]["properties"]["allow"]["items"]["enum"];
    let mut rows = rows_of("Reason code");
    rows.retain(|(_, row)| !row.cell("By default, a run fails when").is_empty());
    assert_one_row_each(texts(on_by_default), &rows);
}

#[test]
fn each_key_of_a_scenario_has_one_row_with_its_default() {
    let mut rows = rows_of("Top-level key");
    for row in ROWS.iter().filter(|row| row.subject().starts_with("Key")) {
        let map = code_spans(row.subject()).next();
        let map = map.unwrap_or_else(|| panic!("{}: head the table \"Key of `map`\"", row.place));
        rows.extend(row.names().map(|key| (format!("{map}.{key}"), row)));
    }
    let keys = scenario_keys();
    assert_one_row_each(keys.keys(), &rows);
    for (key, row) in rows {
        let agrees = has_default(row.cell("Default"), keys[&key]);
        assert!(agrees, "{}: `{key}` is {}", row.place, keys[&key]["description"]);
    }
}

/// The attribute takes the keys of that table, and `every_setting_is_a_key_of_the_attribute` finds
/// one that is missing.
#[test]
fn each_key_of_the_attribute_has_one_row_and_is_a_method_of_the_builder() {
    let rows = rows_of("Attribute key");
    let is_declared = |key: &&String| {
        ["matrix", "crate"].contains(&key.as_str()) || BUILDER.contains(&format!("pub fn {key}("))
    };
    assert_one_row_each(rows.iter().map(|(key, _)| key).filter(is_declared), &rows);
    for (key, row) in rows {
        assert!(row.place.starts_with(ATTRIBUTE_KEYS), "{}: it belongs in keys.md", row.place);
        let setting = &SCHEMA["properties"][&key];
        assert!(has_default(row.cell("Default"), setting), "{}: `{key}` is {setting}", row.place);
    }
}

#[test]
fn no_other_table_has_a_row_for_a_fault_a_check_or_a_reason_code() {
    let names = by_type("fault").into_keys().chain(checks().into_keys());
    let names: BTreeSet<_> = names.chain(reason_codes().into_iter().map(Into::into)).collect();
    // The last lists what outside software does, and not what a fault is.
    let subjects = ["Fault", "Check", "Reason code", "Under the fault"];
    for row in ROWS.iter().filter(|row| !subjects.contains(&row.subject())) {
        let first = row.cell(row.subject()).trim_start_matches('`');
        let name = first.split(['`', '(', ',']).next().unwrap();
        assert!(!names.contains(name), "{} is a second row for `{name}`", row.place);
    }
}
