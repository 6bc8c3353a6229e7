//! What a program is told about the run.

use std::net::SocketAddr;
use std::process::Command;

use crate::plan::{CommandWorkload, Program, variable_suffix};

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "::1"];

/// Where the proxy listens for one dependency.
pub(crate) struct ProxyAddress {
    /// The dependency's, which is empty for the unnamed one.
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) addr: SocketAddr,
}

/// The variables that the harness gives a program.
#[derive(Default)]
pub(crate) struct Variables {
    /// Set, and expanded as `${NAME}` in `command` and `env`.
    expanded: Vec<(String, String)>,
    /// Only set.
    plain: Vec<(String, String)>,
    bypasses_proxies: bool,
}

impl Variables {
    pub(crate) fn for_workload(
        workload: &CommandWorkload,
        addresses: &[ProxyAddress],
        run_id: &str,
    ) -> Self {
        let mut variables = Self { bypasses_proxies: true, ..Self::default() };
        variables.plain.push(("AGENTCHAOS_RUN_ID".into(), run_id.into()));
        if let Some(first) = addresses.first() {
            variables.add_address("", first);
            let names =
                ["AGENTCHAOS_PROXY_URL"].into_iter().chain(workload.proxy_url_env.as_deref());
            variables.plain.extend(names.map(|name| (name.into(), first.url.clone())));
        }
        for address in addresses.iter().filter(|address| !address.name.is_empty()) {
            variables.add_address(&format!("_{}", variable_suffix(&address.name)), address);
        }
        variables
    }

    pub(super) fn for_dependency(port: u16) -> Self {
        Self { expanded: vec![("CHAOS_TEST_PORT".into(), port.to_string())], ..Self::default() }
    }

    fn add_address(&mut self, suffix: &str, address: &ProxyAddress) {
        self.expanded.push((format!("CHAOS_TEST_URL{suffix}"), address.url.clone()));
        self.expanded.push((format!("CHAOS_TEST_ADDR{suffix}"), address.addr.to_string()));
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
        command.envs(program.env.iter().map(|(name, value)| (name, self.expand(value))));
        command.envs(self.expanded.iter().chain(&self.plain).map(|(name, value)| (name, value)));
        if self.bypasses_proxies {
            let given = |name: &str| match program.env.iter().rfind(|(key, _)| key == name) {
                Some((_, value)) => Some(self.expand(value)),
                None => std::env::var(name).ok(),
            };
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
