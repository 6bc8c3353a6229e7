//! The items of the Responses API, as a conversation of calls and results.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::protocol::json::{all_text, text};
use crate::protocol::model::BadRequest;
use crate::protocol::model::history::{History, Part, Speaker, Stored, Turn};

/// The kinds of tool whose `<kind>_call` the client must answer with an output.
const CLIENT_TOOLS: [&str; 7] =
    ["function", "custom_tool", "shell", "local_shell", "apply_patch", "computer", "tool_search"];

/// Where one kind of call or another has its arguments.
const ARGUMENTS: [&str; 5] = ["input", "arguments", "actions", "action", "operation"];

pub(super) fn history(request: &Value) -> Result<History<'_>, BadRequest> {
    let history = History {
        instructions: vec![&request["instructions"]],
        continues: stored(request),
        results_may_lag: true,
        ..History::default()
    };
    let mut reader = Reader { history, call_ids: HashMap::new(), hosted: HashSet::new() };
    match &request["input"] {
        input @ Value::String(said) => {
            reader.history.join(Turn::new(Speaker::User, said.clone(), Part::Said(input)));
        }
        Value::Array(input) => input.iter().try_for_each(|item| reader.add(item))?,
        Value::Null if reader.history.continues.is_some() => {}
        _ => return Err("`input` must be a string or a list of items"),
    }
    Ok(reader.history)
}

fn stored(request: &Value) -> Option<Stored<'_>> {
    let id = |key| {
        let given = request.get(key).filter(|given| !given.is_null())?;
        Some(text(given.get("id").unwrap_or(given)))
    };
    (id("previous_response_id").map(Stored::Reply))
        .or(id("conversation").map(Stored::Conversation))
        .or(id("prompt").map(|_| Stored::Content("")))
}

/// Whether the item asks the client to run a tool.
pub(super) fn is_client_call(item: &Value) -> bool {
    let kind = text(&item["type"]).strip_suffix("_call");
    kind.is_some_and(|kind| CLIENT_TOOLS.contains(&kind)) && !is_hosted(item)
}

/// The server runs it, and gives its output in the same reply.
fn is_hosted(item: &Value) -> bool {
    text(&item["environment"]["type"]).starts_with("container")
        || item["type"] == "program_output"
        || text(&item["type"]).starts_with("tool_search") && item["execution"] != "client"
}

struct Reader<'a> {
    history: History<'a>,
    /// Each call's `call_id` by its `id`. A local shell's output has an `id` that may be either.
    call_ids: HashMap<&'a str, &'a str>,
    hosted: HashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, item: &'a Value) -> Result<(), BadRequest> {
        let content = &item["content"];
        let said = |speaker| Turn::new(speaker, all_text(content), Part::Said(content));
        match (text(&item["type"]), text(&item["role"])) {
            (kind, _) if kind.ends_with("_call") || kind.ends_with("_output") => {
                self.add_tool_item(kind, item)
            }
            (_, "system" | "developer") => self.history.instructions.push(content),
            (_, "user") => self.history.join(said(Speaker::User)),
            (_, "assistant") => self.history.join(said(Speaker::Assistant)),
            // Thinking is no part of what was said, and a client may leave it out.
            ("reasoning", _) => self.history.join(Turn::new(
                Speaker::Assistant,
                String::new(),
                Part::Said(&Value::Null),
            )),
            ("item_reference" | "", "") if item["id"].is_string() => {
                self.history.continues.get_or_insert(Stored::Content(""));
                self.history.other_ids.push(text(&item["id"]));
                self.history.join(said(Speaker::Assistant));
            }
            ("" | "message", _) => return Err("each input item needs a `type` or a known `role`"),
            _ => self.history.unjudged.extend(item["call_id"].as_str()),
        }
        Ok(())
    }

    fn add_tool_item(&mut self, kind: &'a str, item: &'a Value) {
        let tool = kind.trim_end_matches("_output").trim_end_matches("_call");
        let id = match (item["call_id"].as_str(), item["id"].as_str()) {
            (None, Some(id)) if kind == "local_shell_call_output" => {
                Some(self.call_ids.get(id).copied().unwrap_or(id))
            }
            (id, _) => id,
        };
        let is_known = CLIENT_TOOLS.contains(&tool);
        // The provider's own tools need nothing from the client.
        if is_hosted(item) || id.map_or(!is_known, |id| self.hosted.contains(id)) {
            self.hosted.extend(id);
            return self.history.unjudged.extend(id);
        }
        let is_call = kind.ends_with("_call");
        // An output with no id is news from a tool, and answers no call.
        if !is_known || item["async"] == true || id.is_none() && !is_call {
            self.history.unjudged.insert(id.unwrap_or_default());
        }
        let id = id.unwrap_or_default();
        let turn = if is_call { call(id, tool, item) } else { result(id, item) };
        self.call_ids.extend(item["id"].as_str().filter(|_| is_call).zip(Some(id)));
        self.history.join(turn);
    }
}

/// A built-in tool has no name but its kind.
fn call<'a>(id: &'a str, kind: &'a str, item: &'a Value) -> Turn<'a> {
    let arguments = ARGUMENTS.iter().map(|key| &item[key]).find(|given| !given.is_null());
    let (tool, arguments) =
        (item["name"].as_str().unwrap_or(kind), arguments.unwrap_or(&Value::Null));
    Turn::new(Speaker::Assistant, all_text(&item["arguments"]), Part::Call { id, tool, arguments })
}

fn result<'a>(id: &'a str, item: &'a Value) -> Turn<'a> {
    // A screenshot is long enough to spell a failure word by chance.
    let is_picture = item["output"]["image_url"].is_string();
    let content = if is_picture { &Value::Null } else { &item["output"] };
    let is_error = matches!(text(&item["status"]), "incomplete" | "failed");
    let result = Part::Result { id, content, is_error, is_last: true };
    Turn::new(Speaker::Tool, all_text(content), result)
}
