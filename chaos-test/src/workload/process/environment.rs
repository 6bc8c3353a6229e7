//! What a program is told about the run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use super::ProxySettings;
use crate::network::Network;
use crate::plan::{Plan, Program, SERVICE_URL, Variable, VariableKind};
use crate::tracer::Tracer;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];

/// How one dependency's proxy is reached.
pub(crate) enum ProxyAddress {
    Port {
        url: String,
        addr: SocketAddr,
    },
    /// An executable that stands for a stdio server.
    Command(PathBuf),
}

impl ProxyAddress {
    pub(crate) fn port(&self) -> Option<(&str, SocketAddr)> {
        if let Self::Port { url, addr } = self { Some((url, *addr)) } else { None }
    }
}

/// The variables that the harness gives a program.
#[derive(Clone, Default)]
pub(crate) struct Variables {
    /// Set, and expanded as `${NAME}` in `command` and `env`.
    expanded: Vec<(String, String)>,
    /// Only set.
    plain: Vec<(String, String)>,
    /// Set only where the program would not have them.
    defaults: Vec<(String, String)>,
    bypasses_proxies: bool,
    is_for_the_agent: bool,
    /// Added to what `JAVA_TOOL_OPTIONS` holds.
    java_options: Option<String>,
    /// Where the addresses hold.
    pub(super) network: Network,
    /// Set for a program on the virtual clock.
    pub(super) tracer: Option<Tracer>,
}

impl Variables {
    /// Those that every program of a run gets. `addresses` is in the order of the dependencies.
    pub(crate) fn of_run(plan: &Plan, addresses: &[ProxyAddress]) -> Self {
        let with_value = |Variable { name, kind, dependency }| match &addresses[dependency] {
            ProxyAddress::Port { url, .. } if kind == VariableKind::Url => (name, url.clone()),
            ProxyAddress::Port { addr, .. } => (name, addr.to_string()),
            ProxyAddress::Command(path) => (name, path.to_string_lossy().into_owned()),
        };
        Self { expanded: plan.variables().into_iter().map(with_value).collect(), ..Self::default() }
    }

    /// Adds those of the program under test, which is a command workload or a service.
    pub(crate) fn for_agent(mut self, proxy_url_env: Option<&str>, run_id: &str) -> Self {
        self.plain.push(("AGENTCHAOS_RUN_ID".into(), run_id.into()));
        if let Some((_, url)) = self.expanded.iter().find(|(name, _)| name == "CHAOS_TEST_URL") {
            let names = ["AGENTCHAOS_PROXY_URL"].into_iter().chain(proxy_url_env);
            self.plain.extend(names.map(|name| (name.into(), url.clone())));
        }
        Self { bypasses_proxies: true, is_for_the_agent: true, ..self }
    }

    pub(crate) fn in_network(self, network: &Network) -> Self {
        Self { network: network.clone(), ..self }
    }

    pub(crate) fn traced_by(self, tracer: Option<Tracer>) -> Self {
        Self { tracer, ..self }
    }

    pub(crate) fn with_defaults(self, defaults: &[(String, String)]) -> Self {
        Self { defaults: defaults.to_vec(), ..self }
    }

    /// Sends every client to the forward proxy, but for the addresses in `direct`.
    pub(crate) fn intercepted(mut self, proxy: &ProxySettings, direct: &[String]) -> Self {
        self.plain.extend(proxy.variables(direct));
        Self { bypasses_proxies: false, java_options: Some(proxy.java_options()), ..self }
    }

    pub(crate) fn with_service(mut self, url: Option<&str>) -> Self {
        self.expanded.extend(url.map(|url| (SERVICE_URL.into(), url.into())));
        self
    }

    pub(super) fn with_port(mut self, port: u16) -> Self {
        self.expanded.push(("CHAOS_TEST_PORT".into(), port.to_string()));
        self
    }

    /// Any other `${..}` is left as typed, for a shell that the user may have asked for.
    fn expand(&self, text: &str) -> String {
        let replace = |text: String, (name, value): &(String, String)| {
            text.replace(&format!("${{{name}}}"), value)
        };
        self.expanded.iter().fold(text.to_owned(), replace)
    }

    pub(super) fn command(&self, program: &Program) -> Command {
        let mut words = program.command.iter().map(|word| self.expand(word));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&program.cwd);
        let own = program.env.iter().map(|(name, value)| (name.clone(), self.expand(value)));
        let ours = self.expanded.iter().chain(&self.plain).cloned();
        // No `env` may take the agent past the proxy, while a dependency's may well rename another.
        if self.is_for_the_agent {
            command.envs(own).envs(ours)
        } else {
            command.envs(ours).envs(own)
        };
        let given = |name: &str| match program.env.iter().rfind(|(key, _)| key == name) {
            Some((_, value)) => Some(self.expand(value)),
            None => std::env::var(name).ok(),
        };
        // CI gives a secret that it lacks as an empty value.
        let is_unset = |(name, _): &&(String, String)| given(name).is_none_or(|it| it.is_empty());
        command.envs(self.defaults.iter().filter(is_unset).cloned());
        if let Some(options) = &self.java_options {
            const NAME: &str = "JAVA_TOOL_OPTIONS";
            command.env(NAME, format!("{} {options}", given(NAME).unwrap_or_default()).trim());
        }
        self.network.admit(&mut command);
        if self.bypasses_proxies {
            // Clients differ in which spelling they read first, so one must not hide the other.
            for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
                let hosts = given(name).or_else(|| given(other)).unwrap_or_default();
                command.env(name, with_loopback(&hosts));
            }
        }
        command
    }
}

fn with_loopback(hosts: &str) -> String {
    let mut hosts: Vec<_> = hosts.split(',').map(str::trim).filter(|h| !h.is_empty()).collect();
    // `*` means every host only when it stands alone.
    if hosts != ["*"] {
        let missing: Vec<_> = LOOPBACK.into_iter().filter(|host| !hosts.contains(host)).collect();
        hosts.extend(missing);
    }
    hosts.join(",")
}

#[cfg(test)]
mod tests {
    use super::with_loopback;

    #[test]
    fn loopback_joins_the_hosts_that_were_there() {
        assert_eq!(with_loopback(""), "127.0.0.1,localhost,::1");
        assert_eq!(with_loopback(".corp, localhost"), ".corp,localhost,127.0.0.1,::1");
        assert_eq!(with_loopback("*"), "*");
    }
}
