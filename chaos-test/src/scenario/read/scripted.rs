//! Reads a scripted model or MCP server.

use serde_json::{Value, json};

use super::valid;
use crate::scenario::keys::Script;
use crate::scenario::problem::Problem;
use crate::scenario::tree::{MapEntry, Node};
use crate::{MockTool, Reply, llm, mcp};

pub(super) fn model(node: &Node, script: Script) -> Result<llm::Model, Problem> {
    let model = script(node.each("replies", reply)?);
    let names = node.optional("models", |_| node.each("models", Node::owned_text))?;
    let model = names.into_iter().fold(model, llm::Model::models);
    let window = node.optional("context_window", Node::count)?;
    let model = window.into_iter().fold(model, llm::Model::context_window);
    Ok(model.count_own_turns(node.optional("count_own_turns", Node::flag)?.unwrap_or(false)))
}

fn reply(node: &Node) -> Result<Reply, Problem> {
    let calls = node.items_of("tool_call").iter().chain(node.items_of("tool_calls"));
    let calls = calls.map(|call| {
        let arguments = call.optional("arguments", Node::json)?;
        Ok((call.required("name", Node::text)?, arguments.unwrap_or_else(|| json!({}))))
    });
    let calls = calls.collect::<Result<Vec<_>, Problem>>()?.into_iter();
    let text = |key| node.optional(key, Node::text).map(Option::into_iter);
    let reply = match text("text")?.next() {
        Some(said) => {
            calls.fold(Reply::text(said), |it, (name, with)| it.and_tool_call(name, with))
        }
        None => Reply::tool_calls(calls),
    };
    let reply = text("thinking")?.fold(reply, Reply::thinking);
    let reply = text("when")?.fold(reply, Reply::when);
    let reply = text("when_model")?.fold(reply, Reply::when_model);
    Ok(text("when_system")?.fold(reply, Reply::when_system))
}

pub(super) fn mcp_server(node: &Node) -> Result<mcp::Server, Problem> {
    let tools = node.entries_of("tools").iter().map(tool).collect::<Result<Vec<_>, _>>()?;
    Ok(mcp::server(tools).strict(node.optional("strict", Node::flag)?.unwrap_or(false)))
}

fn tool(MapEntry { key, value: node, .. }: &MapEntry) -> Result<MockTool, Problem> {
    let tool = MockTool::new(&**key, node.optional("result", Node::json)?.unwrap_or_default());
    let tool =
        node.optional("description", Node::text)?.into_iter().fold(tool, MockTool::description);
    let schema = node.optional("input_schema", Node::json)?;
    let tool = schema.into_iter().fold(tool, MockTool::input_schema);
    let tool =
        node.optional("annotations", annotations)?.into_iter().fold(tool, MockTool::annotations);
    valid(tool.validate(), node).map(|()| tool)
}

fn annotations(node: &Node) -> Result<Value, Problem> {
    let annotation = |MapEntry { key, value, .. }: &MapEntry| {
        let value = if &**key == "title" { json!(value.text()?) } else { json!(value.flag()?) };
        Ok((key.to_string(), value))
    };
    node.entries().iter().map(annotation).collect()
}
