//! What the scripted MCP server takes and sends under each revision.

use anyhow::Result;
use chaos_test::prelude::*;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::mcp_server::tools;

const VERSION: &str = "mcp-protocol-version";

fn message(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn ping() -> Value {
    message(1, "ping", json!({}))
}

fn notification() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
}

fn request(chaos: &Chaos, method: Method) -> RequestBuilder {
    reqwest::Client::new().request(method, chaos.url() + "/mcp")
}

async fn session(
    chaos: &Chaos,
    version: &str,
) -> Result<impl Fn(Method) -> RequestBuilder + use<>> {
    let hello = message(0, "initialize", json!({ "protocolVersion": version }));
    let response = request(chaos, Method::POST).json(&hello).send().await?;
    let (id, chaos) = (response.headers()["mcp-session-id"].clone(), chaos.clone());
    Ok(move |method| request(&chaos, method).header("mcp-session-id", &id))
}

async fn answer(request: RequestBuilder) -> Result<(u16, Value)> {
    let response = request.send().await?;
    Ok((response.status().as_u16(), response.json().await.unwrap_or_default()))
}

/// Every revision's schema allows an error no id but a string or a number.
async fn rejection(request: RequestBuilder) -> Result<(u16, i64)> {
    let (status, body) = answer(request).await?;
    assert!(body.get("id").is_none_or(|id| id.is_string() || id.is_number()), "{body}");
    Ok((status, body["error"]["code"].as_i64().unwrap_or(0)))
}

#[chaos_test(mock = tools())]
async fn only_a_session_of_march_2025_takes_batches(chaos: Chaos) -> Result<()> {
    let call = |id, name: &str| message(id, "tools/call", json!({ "name": name }));
    let batch = json!([ping(), notification(), call(2, "refund"), call(3, "nope")]);
    let old = session(&chaos, "2025-03-26").await?;
    let (status, answers) = answer(old(Method::POST).json(&batch)).await?;
    assert_eq!(
        (status, [0, 1, 2].map(|at| answers[at]["id"].as_u64())),
        (200, [1, 2, 3].map(Some))
    );
    assert_eq!(answers[1]["result"]["content"][0]["text"], "paid");
    assert_eq!(answers[2]["error"]["code"], -32602);

    let streamed = old(Method::POST).header("accept", "text/event-stream").json(&batch);
    assert_eq!(streamed.send().await?.text().await?.matches("event: message").count(), 3);
    let response = json!({ "jsonrpc": "2.0", "id": 1, "result": {} });
    for quiet in [json!([notification()]), json!([response])] {
        assert_eq!(answer(old(Method::POST).json(&quiet)).await?, (202, Value::Null));
    }
    let hello = message(0, "initialize", json!({}));
    for wrong in [json!([]), json!([7]), json!([hello]), json!([ping(), response])] {
        assert_eq!(rejection(old(Method::POST).json(&wrong)).await?, (400, -32600), "{wrong}");
    }
    for version in ["2025-06-18", "2025-11-25"] {
        let newer = session(&chaos, version).await?(Method::POST);
        assert_eq!(rejection(newer.json(&batch)).await?, (400, -32600));
    }
    let stateless = request(&chaos, Method::POST).header(VERSION, "2026-07-28");
    assert_eq!(rejection(stateless.json(&batch)).await?, (400, -32600));
    Ok(())
}

#[chaos_test(mock = tools().strict(true))]
async fn a_strict_session_refuses_a_version_that_the_server_lacks(chaos: Chaos) -> Result<()> {
    let session = session(&chaos, "2025-06-18").await?;
    for method in [Method::POST, Method::DELETE] {
        let request = session(method).header(VERSION, "1999-01-01").json(&ping());
        assert_eq!(rejection(request).await?, (400, -32600));
    }
    for request in [session(Method::POST), session(Method::POST).header(VERSION, "2025-06-18")] {
        assert_eq!(answer(request.json(&ping())).await?.1["result"], json!({}));
    }
    Ok(())
}

#[chaos_test(mock = tools().strict(true))]
async fn a_strict_server_holds_a_request_with_no_session_to_july_2026(chaos: Chaos) -> Result<()> {
    let post = || request(&chaos, Method::POST).header(VERSION, "2026-07-28");
    let call = |method: &str, capabilities: Value, arguments: Value| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        let params = json!({ "name": "refund", "arguments": arguments, "_meta": meta });
        let request = post().header("mcp-method", method).header("mcp-name", "refund");
        request.json(&message(1, method, params))
    };
    let (status, paid) = answer(call("tools/call", json!({}), json!({}))).await?;
    assert_eq!((status, &paid["result"]["resultType"]), (200, &json!("complete")));
    let session = session(&chaos, "2025-11-25").await?;
    for (request, expected) in [
        (call("tools/list", Value::Null, json!({})), (400, -32602)),
        (call("server/discover", json!("all"), json!({})), (400, -32602)),
        (call("tools/call", json!({}), json!([7])), (200, -32602)),
        (call("ping", json!({}), json!({})), (404, -32601)),
        (post().body("{"), (400, -32700)),
        (post().json(&json!({ "jsonrpc": "2.0", "id": null, "method": "ping" })), (400, -32600)),
        (post().json(&json!({ "jsonrpc": "2.0", "id": [], "method": "ping" })), (400, -32600)),
        (post().json(&json!({ "jsonrpc": "2.0", "id": 1, "result": {} })), (400, -32600)),
        (session(Method::POST).header(VERSION, "2026-07-28").json(&ping()), (400, -32602)),
        (session(Method::DELETE).header(VERSION, "2026-07-28"), (405, 0)),
    ] {
        assert_eq!(rejection(request).await?, expected);
    }
    Ok(())
}

#[chaos_test(mock = tools())]
async fn by_default_the_server_answers_what_it_can(chaos: Chaos) -> Result<()> {
    let post = || request(&chaos, Method::POST).header(VERSION, "2026-07-28");
    let call = |method: &str, arguments: Value| {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
        let params = json!({ "name": "refund", "arguments": arguments, "_meta": meta });
        let request = post().header("mcp-method", method).header("mcp-name", "refund");
        request.json(&message(1, method, params))
    };
    let session = session(&chaos, "2025-11-25").await?;
    for request in [
        call("tools/call", json!({})),
        call("tools/call", json!("{}")),
        call("ping", json!({})),
        session(Method::POST).header(VERSION, "2024-11-05").json(&ping()),
        session(Method::POST).header(VERSION, "2026-07-28").json(&ping()),
    ] {
        let (status, body) = answer(request).await?;
        assert!(status == 200 && body["result"].is_object(), "{status} {body}");
    }
    let response = json!({ "jsonrpc": "2.0", "id": 1, "result": {} });
    assert_eq!(answer(post().json(&response)).await?.0, 202);
    assert_eq!(answer(session(Method::DELETE).header(VERSION, "2026-07-28")).await?.0, 200);
    Ok(())
}
