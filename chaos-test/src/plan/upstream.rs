//! The address of a real dependency.

use core::net::SocketAddr;
use std::fmt;

use url::{Host, Url};

use super::error::{Error, require};

/// Where a real dependency listens. It displays without its credentials and its path, which
/// may be secrets.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Upstream {
    pub(crate) scheme: Scheme,
    /// A name or an address, without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// Put before each forwarded path. It has no trailing slash.
    pub(crate) base_path: String,
    /// `user:password` from the URL, percent-decoded.
    pub(crate) credentials: Option<Vec<u8>>,
    /// It is sent the client's `Host`, and not its own.
    pub(crate) keeps_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
    Tcp,
}

impl Upstream {
    pub(crate) fn plain_http(address: SocketAddr) -> Self {
        let (host, port) = (address.ip().to_string(), address.port());
        Self {
            scheme: Scheme::Http,
            host,
            port,
            base_path: String::new(),
            credentials: None,
            keeps_host: false,
        }
    }

    /// Errors never echo the text, which may hold a password.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Error::invalid("upstream", problem);
        let expected = "must be a URL that starts with http://, https:// or tcp://";
        let url = Url::parse(text).map_err(|cause| invalid(&format!("{expected} ({cause})")))?;
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            "tcp" => Scheme::Tcp,
            _ => return Err(invalid(expected)),
        };
        let host = match url.host().ok_or_else(|| invalid("the URL has no host"))? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        let port = url.port_or_known_default().filter(|port| *port != 0);
        let port = port.ok_or_else(|| invalid("the URL needs a port, 1 to 65535"))?;
        let bare = url.query().is_none() && url.fragment().is_none();
        require(bare, "upstream", "the URL may not have a query or a fragment")?;
        let base_path = url.path().trim_end_matches('/').to_owned();
        let credentials = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            percent_encoding::percent_decode_str(&pair).collect()
        });
        let only_an_address = base_path.is_empty() && credentials.is_none();
        require(scheme != Scheme::Tcp || only_an_address, "upstream", "write tcp://host:port")?;
        Ok(Self { scheme, host, port, base_path, credentials, keeps_host: false })
    }

    /// `host:port` as a `Host` header has it, without a port that the scheme implies.
    pub(crate) fn authority(&self) -> String {
        let host =
            if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        match self.scheme.default_port() == Some(self.port) {
            true => host,
            false => format!("{host}:{}", self.port),
        }
    }
}

impl Scheme {
    pub(crate) fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Tcp => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp => "tcp",
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme.name(), self.authority())
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
