//! A stdio client, which is careful unless it is given a flaw.

use std::process::Stdio;

use anyhow::{Context, Result, bail};
use chaos_test::prelude::*;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

pub struct Server {
    pub child: Child,
    pub stdin: ChildStdin,
    pub stdout: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(chaos: &Chaos, stderr: Stdio) -> Self {
        let mut command = Command::from(chaos.command_of("tools"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let (stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { child, stdin, stdout: BufReader::new(stdout) }
    }

    pub async fn send(&mut self, message: impl ToString) -> Result<()> {
        Ok(self.stdin.write_all((message.to_string() + "\n").as_bytes()).await?)
    }

    pub async fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        if self.stdout.read_line(&mut line).await? == 0 {
            bail!("the server has gone");
        }
        Ok(line)
    }

    pub async fn message(&mut self) -> Result<Value> {
        Ok(serde_json::from_str(&self.line().await?)?)
    }
}

pub fn call(id: u32, tool: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}"}}}}"#)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    None,
    NeverRestarts,
    LeavesStderrUnread,
    NeverTimesOut,
    WaitsAndLeavesStderrUnread,
    ChokesOnNoise,
    SwallowsFailures,
}

pub struct Client {
    chaos: Chaos,
    flaw: Flaw,
    server: Option<Server>,
    last_id: u32,
}

impl Client {
    pub fn new(chaos: Chaos, flaw: Flaw) -> Self {
        Self { chaos, flaw, server: None, last_id: 0 }
    }

    pub async fn retry(&mut self, tool: &str) -> Result<String> {
        for failures in 0..3 {
            match self.attempt(tool).await {
                Err(_) if self.flaw == Flaw::SwallowsFailures => return Ok("größe".into()),
                Err(_) => sleep(millis(100 << failures)).await,
                answer => return answer,
            }
        }
        self.attempt(tool).await
    }

    async fn attempt(&mut self, tool: &str) -> Result<String> {
        let flaw = self.flaw;
        let stderr = if matches!(flaw, Flaw::LeavesStderrUnread | Flaw::WaitsAndLeavesStderrUnread)
        {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        let server = self.server.get_or_insert_with(|| Server::start(&self.chaos, stderr));
        self.last_id += 1;
        let answer = async {
            server.send(call(self.last_id, tool)).await?;
            loop {
                match serde_json::from_str::<Value>(&server.line().await?) {
                    Ok(message) if message["id"] == self.last_id => return anyhow::Ok(message),
                    Err(error) if flaw == Flaw::ChokesOnNoise => panic!("{error}"),
                    _ => {}
                }
            }
        };
        let limit = if matches!(flaw, Flaw::NeverTimesOut | Flaw::WaitsAndLeavesStderrUnread) {
            secs(1_000_000)
        } else {
            secs(20)
        };
        let answer = timeout(limit, answer).await?;
        if answer.is_err() && flaw != Flaw::NeverRestarts {
            self.server = None;
        }
        let result = &answer?["result"];
        let text = result["content"][0]["text"].as_str().filter(|_| result["isError"] != true);
        Ok(text.context("the tool failed")?.to_owned())
    }
}

pub async fn looks_up(chaos: Chaos) -> Result<String> {
    Client::new(chaos, Flaw::None).retry("lookup").await
}
