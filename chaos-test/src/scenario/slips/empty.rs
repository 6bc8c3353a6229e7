//! Keys that have no value, though nobody wrote `null`.

use crate::scenario::problem::{Problem, quoted};
use crate::scenario::tree::{MapEntry, Node};

/// The keys that hold the user's own data, in which `key:` is a fair way to write null.
const DATA: [&str; 7] = ["json", "body", "sse", "params", "arguments", "result", "input_schema"];

pub(super) fn keys_without_values(root: &Node, text: &str) -> Vec<Problem> {
    let mut slips = Vec::new();
    // What these hold is looked at where it is used.
    let is_read = |entry: &&MapEntry| &*entry.key != "matrix" && !entry.key.starts_with("x-");
    for entry in root.entries().iter().filter(is_read) {
        visit_entry(entry, false, text, &mut slips);
    }
    slips
}

fn visit_entry(entry: &MapEntry, in_data: bool, text: &str, slips: &mut Vec<Problem>) {
    slips.extend(slip(entry, in_data, text));
    visit(&entry.value, in_data || DATA.contains(&&*entry.key), text, slips);
}

fn visit(node: &Node, in_data: bool, text: &str, slips: &mut Vec<Problem>) {
    node.items().iter().for_each(|item| visit(item, in_data, text, slips));
    node.entries().iter().for_each(|entry| visit_entry(entry, in_data, text, slips));
}

fn slip(entry: &MapEntry, in_data: bool, text: &str) -> Option<Problem> {
    let span = entry.key_span.filter(|_| entry.value.is_null())?;
    let Some(rest) = text.get(span.end..)?.trim_start_matches(' ').strip_prefix(':') else {
        let help = match entry.key.contains([':', '=']) {
            true => "write `name: value`, with a space after the `:`",
            false => "if it is the end of the value before it, quote that value",
        };
        let message = "this is read as one key, whose value is null";
        return Some(Problem::at(Some(span), message).help(help));
    };
    let is_spelt_out = ["null", "Null", "NULL", "~", "*", "&", "!"]
        .iter()
        .any(|start| rest.trim_start().starts_with(start));
    let effect = if &*entry.key == "fault" { "nothing is injected" } else { "it is left out" };
    let message = format!("the key{} has no value, so {effect}", quoted(&entry.key));
    let help = "indent its value below it, or write `null` if that is meant";
    (!in_data && !is_spelt_out).then(|| Problem::at(Some(span), message).help(help))
}
