//! The constructors and options of the faults of models and MCP servers.

use super::{Fault, FaultKind, Poison, ReplyEdit};

/// Faults of model providers and MCP servers, in the shapes that their clients expect.
impl Fault {
    /// The provider's overload error. Transient.
    pub fn llm_overloaded() -> Self {
        Self::of(FaultKind::LlmOverloaded)
    }

    /// The provider's out-of-credit 429. Permanent.
    pub fn llm_quota_exhausted() -> Self {
        Self::of(FaultKind::LlmQuotaExhausted)
    }

    /// The provider's 401. Permanent. Takes [`invalid_key`](Self::invalid_key).
    pub fn llm_auth_error() -> Self {
        Self::of(FaultKind::LlmAuthError { invalid_key: false })
    }

    /// The provider's prompt-too-long 400. Permanent.
    ///
    /// A later, smaller request to the same path that succeeds is a recovery.
    pub fn llm_context_overflow() -> Self {
        Self::of(FaultKind::LlmContextOverflow)
    }

    /// Forwards, and cuts the reply at the token limit. Degrading.
    pub fn llm_length_cutoff() -> Self {
        Self::of(FaultKind::Edit(ReplyEdit::LengthCutoff))
    }

    /// Forwards, and turns the reply into a refusal. Degrading.
    pub fn llm_refusal() -> Self {
        Self::of(FaultKind::Edit(ReplyEdit::Refusal))
    }

    /// Forwards, and breaks the arguments of the reply's tool call. Degrading.
    pub fn llm_malformed_tool_call() -> Self {
        Self::of(FaultKind::Edit(ReplyEdit::MalformedToolCall))
    }

    /// Answers with a well-formed reply that has no choice, candidate or content block. Transient.
    pub fn llm_no_choices() -> Self {
        Self::of(FaultKind::LlmNoChoices)
    }

    /// Answers with a reply that stops normally, and has no text and no tool call. Transient.
    pub fn llm_empty_reply() -> Self {
        Self::of(FaultKind::LlmEmptyReply)
    }

    /// Forwards, and has the reply call a tool that was not offered. Degrading.
    pub fn llm_unknown_tool() -> Self {
        Self::of(FaultKind::Edit(ReplyEdit::UnknownTool))
    }

    /// Asks for the same tool call, with a new id, on every turn from now on. Degrading.
    ///
    /// That is the call whose result the request brings, or else the one in its own reply. The
    /// workload runs the tool on each turn, so use a mock for it. The run stops at
    /// [`max_turns`](crate::Expect::max_turns), or else after 1,000 model requests.
    pub fn llm_tool_loop() -> Self {
        Self::of(FaultKind::Edit(ReplyEdit::ToolLoop))
    }

    /// Answers an MCP tool call with a result that has `isError: true`. Degrading.
    pub fn mcp_tool_error() -> Self {
        Self::of(FaultKind::McpToolError)
    }

    /// Answers with a JSON-RPC error, -32768 to -32000. Transient for -32603, else permanent.
    pub fn mcp_rpc_error(code: i64) -> Self {
        Self::of(FaultKind::McpRpcError { code })
    }

    /// Answers 404 for the request's MCP session from now on. Transient.
    ///
    /// Only requests with a session id and a JSON-RPC id match.
    pub fn mcp_session_expired() -> Self {
        Self::of(FaultKind::McpSessionExpired)
    }

    /// Forwards, and changes the reply's text. Degrading.
    ///
    /// Takes [`payload`](Self::payload) and [`pointer`](Self::pointer).
    pub fn poisoned_response(strategy: Poison) -> Self {
        let payload = strategy.default_payload().to_owned();
        Self::of(FaultKind::Edit(ReplyEdit::Poison { strategy, payload, pointer: None }))
    }

    /// Has `llm_auth_error` answer as the provider does to a key that it does not know.
    ///
    /// For Gemini that is a 400 with the reason `API_KEY_INVALID`. The others send their 401.
    pub fn invalid_key(self) -> Self {
        self.with_option("invalid_key", true)
    }

    /// Replaces the text that `poisoned_response` plants.
    pub fn payload(self, text: impl Into<String>) -> Self {
        self.with_option("payload", text.into())
    }

    /// Has `poisoned_response` change the string at this JSON pointer.
    pub fn pointer(self, value: impl Into<String>) -> Self {
        self.with_option("pointer", value.into())
    }
}
