//! What the log keeps of a model request's history. It is alike for every provider, and holds none
//! of the text.

use super::Token;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conversation {
    /// The model that the body names.
    pub(crate) model: Token,
    /// The system prompt.
    pub(crate) instructions: Token,
    /// The same without the last system message.
    pub(crate) earlier_instructions: Token,
    /// Stands for the whole history, but for the contents of tool calls and results, which each
    /// provider spells in its own way.
    pub(crate) history: Token,
    /// The last of its items.
    pub(crate) tail: Vec<Item>,
    /// The results that have come since the model last spoke.
    pub(crate) results: Vec<ToolResult>,
    /// The `history` in reply to which the model made the oldest call that those answer. A tool
    /// that runs in the background may answer many turns later.
    pub(crate) called_at: Option<Token>,
}

/// A message, a tool call or a tool result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// The `history` of a conversation that ends just before it.
    pub(crate) follows: Token,
    /// Stands for its text, but for ids and times. Only the tool calls of the model's last turn
    /// have it, and what follows that turn.
    pub(crate) text: Option<Token>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ItemKind {
    User,
    /// Its text, or one of its tool calls.
    Model,
    Result,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolResult {
    /// Empty if the call that it answers is kept on the server.
    pub(crate) tool: String,
    /// As in [`Item`].
    pub(crate) text: Token,
    /// The protocol, or a key such as `error`, marks it as a failure.
    pub(crate) is_flagged: bool,
    /// Each of its failure words, and each way in which it is flagged as an error.
    pub(crate) failure_signs: Vec<Token>,
    /// It has a word such as `arguments`, as a complaint about the call itself does.
    pub(crate) speaks_of_the_call: bool,
    /// The call that it answers gave a command to a shell.
    pub(crate) is_from_a_shell: bool,
}

impl Conversation {
    /// The items that it has on top of an earlier one. None if it does not go on from that one.
    pub(crate) fn added_to(&self, earlier: &Self) -> Option<&[Item]> {
        if self.history == earlier.history {
            return Some(&[]);
        }
        let first = self.tail.iter().position(|item| item.follows == earlier.history)?;
        Some(&self.tail[first..])
    }

    /// Each earlier `history` since the model was last asked, and that one.
    pub(crate) fn recent_histories(&self) -> impl Iterator<Item = Token> {
        let asked = self.last_asked();
        let since = self.tail.iter().position(|item| Some(item.follows) == asked).unwrap_or(0);
        self.tail[since..].iter().map(|item| item.follows)
    }

    /// The `history` that the model's last turn was a reply to.
    pub(crate) fn last_asked(&self) -> Option<Token> {
        let is_the_models = |item: &&Item| item.kind == ItemKind::Model;
        let earlier = self.tail.iter().rev().skip_while(|item| !is_the_models(item));
        earlier.take_while(is_the_models).last().map(|item| item.follows)
    }
}
