//! The hosts that a client reaches through the forward proxy, and what else it may reach.

use std::fmt;

use super::error::{Error, require};
use super::{Plan, Upstream};

/// The name by which a client knows a dependency.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    /// The name is in lower case and has no brackets. With no port, any port is meant.
    Named { name: String, port: Option<u16> },
    /// Whatever no other dependency has, while a recording is made.
    Any,
}

/// Marks a request that came through the forward proxy, with the server that its client asked for.
#[derive(Clone)]
pub(crate) struct Intercepted(pub(crate) Upstream);

impl Host {
    /// Errors never echo the text, which may be a URL with a password.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let problem = "must be one name such as api.example.com, perhaps with a port, and no URL";
        let invalid = || Error::invalid("host", problem);
        let (name, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| invalid())?)),
            None => (text, None),
        };
        require(port != Some(0) && !name.contains('*'), "host", problem)?;
        let name = match url::Host::parse(name).map_err(|_| invalid())? {
            url::Host::Ipv6(address) => address.to_string(),
            name => name.to_string(),
        };
        Ok(Self::Named { name, port })
    }

    /// How well it names that server, if it does. The lower, the better.
    pub(crate) fn distance(&self, server: &Upstream) -> Option<u8> {
        // A fully qualified name may end in a dot.
        let is_its_name =
            |name: &str| name.trim_end_matches('.') == server.host.trim_end_matches('.');
        match self {
            Self::Any => Some(2),
            Self::Named { name, .. } if !is_its_name(name) => None,
            Self::Named { port: None, .. } => Some(1),
            Self::Named { port: Some(port), .. } => (*port == server.port).then_some(0),
        }
    }

    pub(crate) fn may_be_loopback(&self) -> bool {
        match self {
            Self::Any => true,
            Self::Named { name, .. } => ["127.0.0.1", "localhost", "::1"].contains(&&**name),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Named { name, port } = self else { return f.write_str("any host") };
        if name.contains(':') { write!(f, "[{name}]") } else { f.write_str(name) }?;
        port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl Plan {
    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.dependencies.iter().filter_map(|dependency| dependency.host.as_ref())
    }

    /// Whether the run has a forward proxy.
    pub(crate) fn intercepts(&self) -> bool {
        self.hosts().next().is_some()
    }

    /// Whether a command is kept off the network, where it could spend real keys in every run.
    pub(crate) fn confines(&self) -> bool {
        let stands_in = self.dependencies.iter().any(|it| it.host.is_some() && !it.is_real);
        !self.allow_network.unwrap_or(!(stands_in || self.recording.is_some()))
    }

    pub(super) fn validate_hosts(&self) -> Result<(), Error> {
        self.hosts().enumerate().try_for_each(|(index, host)| {
            let is_repeated = self.hosts().take(index).any(|other| other == host);
            require(!is_repeated, "host", &format!("two dependencies have the host {host}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_dot_on_either_side_names_the_same_host() {
        for (declared, asked) in
            [("a.test", "a.test."), ("a.test.", "a.test"), ("a.test.", "a.test.")]
        {
            let server = Upstream::parse(&format!("https://{asked}")).unwrap();
            assert_eq!(Host::parse(declared).unwrap().distance(&server), Some(1), "{declared}");
        }
    }
}
