//! Each SDK's client lists the tools, and calls the first one once.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rmcp::ServiceExt;
use rmcp::model::{CallToolRequest, CallToolRequestParams};
use rmcp::service::PeerRequestOptions;
use rmcp::transport::TokioChildProcess;
use serde_json::json;

use crate::{HERE, TOOLS};

#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    Rust,
    Python,
    TypeScript,
}

impl Sdk {
    /// Gives the tool's text.
    pub fn call(self, server: &[OsString], timeout: Duration) -> Result<String> {
        let (program, script) = match self {
            Self::Rust => return tokio::runtime::Runtime::new()?.block_on(rmcp(server, timeout)),
            Self::Python => (format!("{TOOLS}/bin/python"), "client.py"),
            Self::TypeScript => ("node".to_owned(), "client.cjs"),
        };
        let output = Command::new(program)
            .args([format!("{HERE}/{script}"), timeout.as_secs().to_string()])
            .args(server)
            .envs([("NODE_PATH", &*format!("{TOOLS}/node_modules")), ("PYTHONUTF8", "1")])
            .output()?;
        let [said, errors] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        ensure!(output.status.success(), "{said}{errors}");
        Ok(said.trim().to_owned())
    }
}

async fn rmcp(server: &[OsString], timeout: Duration) -> Result<String> {
    let mut command = tokio::process::Command::new(&server[0]);
    command.args(&server[1..]);
    let client = ().serve(TokioChildProcess::new(command)?).await?;
    let tool = client.list_all_tools().await?.remove(0).name;
    let request = CallToolRequest::new(CallToolRequestParams::new(tool)).into();
    let options = PeerRequestOptions::with_timeout(timeout);
    let result = client.send_request_with_option(request, options).await?.await_response().await;
    client.cancel().await?;
    Ok(json!(result?)["content"][0]["text"].as_str().unwrap().to_owned())
}
