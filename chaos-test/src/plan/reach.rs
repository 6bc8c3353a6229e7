//! Refuses a rule or a target that none of a plan's dependencies could ever match.

use super::error::{Error, require};
use super::{FaultKind, Plan, Rule, Target, Transport, glob};

/// What stands for the method and the path of a call over stdio, which has neither.
pub(crate) const STDIO_METHOD: &str = "STDIO";
pub(crate) const STDIO_PATH: &str = "/";

impl Plan {
    pub(crate) fn validate_rule(&self, rule: &Rule) -> Result<(), Error> {
        rule.validate()?;
        let Rule { fault, target, .. } = rule;
        self.validate_reach(target)?;
        if target.call.is_some() {
            return Ok(());
        }
        let [http, tcp] = [Transport::Http, Transport::Tcp].map(|it| self.covers(target, it));
        let stdio = self.covers(target, Transport::Stdio) && target.may_match_stdio();
        fault.stages().iter().try_for_each(|stage| {
            let (possible, needs) = match stage.kind {
                FaultKind::Stdio(_) => (stdio, "a stdio dependency"),
                _ if stage.acts_on_connections() => (http || tcp, "an HTTP or a TCP dependency"),
                _ => (http || stdio && stage.applies_to_stdio(), "an HTTP dependency"),
            };
            let other = if stdio {
                "; a stdio one takes the stdio_* faults, mcp_tool_error, mcp_rpc_error and \
                 poisoned_response"
            } else if tcp && !http {
                "; a TCP one takes the tcp_* faults"
            } else {
                ""
            };
            require(possible, "fault", &format!("{} needs {needs}{other}", stage.name()))
        })
    }

    /// A target that can match nothing would make `never_calls` pass for no reason.
    pub(crate) fn validate_reach(&self, target: &Target) -> Result<(), Error> {
        if let Some(name) = &target.dependency
            && self.dependency_named(name).is_none()
        {
            return Err(Error::invalid("target", self.no_such_dependency(name)));
        }
        if target.call.is_some()
            || !target.needs_a_request()
            || self.covers(target, Transport::Http)
        {
            return Ok(());
        }
        let problem = "a TCP dependency has no requests to match; name only the dependency";
        require(self.covers(target, Transport::Stdio), "target", problem)?;
        let problem =
            "a call over stdio has no method, path, query or header; match `tool` or `json`";
        require(target.may_match_stdio(), "target", problem)
    }

    /// Advice for a client that has sent this target nothing.
    pub(crate) fn how_to_reach(&self, target: &Target) -> String {
        let url = match self.intercepts() {
            true => {
                "the client may be ignoring the proxy: give it chaos.proxy_url(), or have a \
                     command honour $HTTPS_PROXY"
            }
            false => "point the client at chaos.url(), or a command at $CHAOS_TEST_URL",
        };
        let stdio = "have the client start chaos.command_of(..), or a command \
                     $CHAOS_TEST_COMMAND, as its stdio server";
        match [Transport::Http, Transport::Stdio].map(|it| self.covers(target, it)) {
            [_, false] => url.to_owned(),
            [false, true] => stdio.to_owned(),
            [true, true] => format!("{url}, and {stdio}"),
        }
    }

    fn covers(&self, target: &Target, transport: Transport) -> bool {
        let mut dependencies = self.dependencies.iter();
        dependencies.any(|it| it.transport == transport && target.covers_dependency(&it.name))
    }
}

impl Target {
    fn may_match_stdio(&self) -> bool {
        self.method.as_ref().is_none_or(|method| method == STDIO_METHOD)
            && self.path.as_ref().is_none_or(|pattern| glob(pattern, STDIO_PATH))
            && self.query.is_empty()
            && self.headers.is_empty()
    }
}
