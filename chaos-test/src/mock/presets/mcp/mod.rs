//! A scripted MCP server, which speaks Streamable HTTP at `/mcp`, or
//! [stdio](crate::Dependency::stdio).
//!
//! It serves clients that `initialize` a session (revisions 2025-03-26 to 2025-11-25) and those
//! that name their revision in each request (2026-07-28). A tool's result comes as an event stream
//! if the client accepts one, and a session's broken stream can be resumed with `Last-Event-ID`.
//!
//! ```
//! use chaos_test::{MockTool, mcp};
//!
//! let tools = mcp::server([MockTool::new("charge", "ok"), MockTool::new("refund", "done")]);
//! ```

mod methods;
mod responder;
mod rules;
mod stdio;
pub(super) mod tool;

use std::sync::Arc;

use self::responder::McpResponder;
use self::stdio::StdioResponder;
use super::MockTool;
use crate::plan::Error;
use crate::plan::error::require;
use crate::protocol::responder::{LineResponder, Responder};

/// A server with these tools.
pub fn server(tools: impl IntoIterator<Item = MockTool>) -> Server {
    Server { tools: tools.into_iter().collect(), strict: false }
}

/// A scripted MCP server. Give it as a `mock`; every run gets a fresh copy.
#[derive(Clone, Debug)]
#[must_use]
pub struct Server {
    tools: Arc<[MockTool]>,
    strict: bool,
}

impl Server {
    /// Refuses all that the client's revision forbids, such as a request of 2026-07-28 with no
    /// `clientCapabilities`. By default the server overlooks what it can answer all the same.
    ///
    /// ```
    /// use chaos_test::{MockTool, mcp};
    ///
    /// let tools = mcp::server([MockTool::new("charge", "ok")]).strict(true);
    /// ```
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = String> {
        self.tools.iter().map(|tool| tool.name.clone())
    }

    /// A responder with no sessions yet.
    pub(crate) fn responder(&self) -> Arc<dyn Responder> {
        let Self { tools, strict } = self.clone();
        Arc::new(McpResponder { tools, strict, sessions: Default::default() })
    }

    /// Makes the responder of each start in one run.
    pub(crate) fn over_stdio(&self) -> impl Fn() -> Box<dyn LineResponder> + use<> {
        let (Self { tools, strict }, client_initializes) = (self.clone(), Arc::default());
        move || {
            let (tools, client_initializes) = (tools.clone(), Arc::clone(&client_initializes));
            Box::new(StdioResponder { tools, strict, version: None, client_initializes })
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.tools.iter().enumerate().try_for_each(|(index, tool @ MockTool { name, .. })| {
            tool.validate()?;
            let repeated = self.tools[..index].iter().any(|other| other.name == *name);
            require(!repeated, "tools", &format!("two tools are named {name:?}"))
        })
    }
}
