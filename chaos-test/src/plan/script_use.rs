//! Which of a scripted model's replies a run was served.

/// One for each reply of one script, in its order.
pub(crate) type ScriptUse = Vec<ReplyUse>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReplyUse {
    pub(crate) was_served: bool,
    /// It has a `when`, a `when_model` or a `when_system`.
    pub(crate) is_conditional: bool,
    pub(crate) calls_a_tool: bool,
}
