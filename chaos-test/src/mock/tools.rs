//! Which tools a test's scripts name, so that a misspelt one can be told from one never called.

use std::collections::BTreeSet;

use super::MockSource;

/// What is known of some dependencies before they are started.
#[derive(Default)]
pub(crate) struct ScriptedTools {
    /// Those that the scripted MCP servers have. None without such a server.
    pub(crate) served: Option<BTreeSet<String>>,
    /// Those that the scripted models ask for.
    pub(crate) requested: BTreeSet<String>,
    /// There is a service or a mock of the user's own, which may serve any tool.
    pub(crate) has_unscripted: bool,
}

impl ScriptedTools {
    /// Each item is the mocks of one dependency, if it has any.
    pub(crate) fn of<'a>(dependencies: impl Iterator<Item = Option<&'a [MockSource]>>) -> Self {
        let mut tools = Self::default();
        for mocks in dependencies {
            tools.has_unscripted |= mocks.is_none_or(<[_]>::is_empty);
            tools.add(mocks.unwrap_or_default());
        }
        tools
    }

    fn add(&mut self, sources: &[MockSource]) {
        for source in sources {
            match source {
                MockSource::Wiremock(_) | MockSource::Route(_) => self.has_unscripted = true,
                MockSource::Model(model) => self.requested.extend(model.tool_names()),
                MockSource::Mcp(it) => self.served.get_or_insert_default().extend(it.tool_names()),
                MockSource::Factory(make) => self.add(&make()),
            }
        }
    }
}
