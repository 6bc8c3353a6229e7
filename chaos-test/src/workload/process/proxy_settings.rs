//! How the clients of each language are told of a forward proxy, and to trust its authority.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::tls::Authority;

/// Clients differ in which spelling they read, so each is set in lower case too.
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
const TRUST_VARIABLES: [&str; 9] = [
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];
const PEM_FILE: &str = "authority.pem";
const JAVA_FILE: &str = "authority.jks";

pub(crate) struct ProxySettings {
    address: SocketAddr,
    /// It holds the authority's certificate, if there is one.
    folder: Option<PathBuf>,
}

impl ProxySettings {
    /// Writes the authority's certificate, and never its key, to the folder that comes with it.
    pub(crate) fn new(address: SocketAddr, trust: Option<(&Authority, &Path)>) -> io::Result<Self> {
        if let Some((authority, folder)) = trust {
            fs::write(folder.join(PEM_FILE), authority.pem())?;
            fs::write(folder.join(JAVA_FILE), java_trust_store(authority.der()))?;
        }
        Ok(Self { address, folder: trust.map(|(_, folder)| folder.to_owned()) })
    }

    fn file(&self, name: &str) -> Option<String> {
        Some(self.folder.as_ref()?.join(name).to_string_lossy().into_owned())
    }

    pub(super) fn variables(&self, direct: &[String]) -> Vec<(String, String)> {
        let url = format!("http://{}", self.address);
        let proxies = PROXY_VARIABLES.map(|name| (name, url.clone())).into_iter();
        let proxies = proxies.chain([("NO_PROXY", direct.join(","))]);
        let mut all = Vec::from_iter(proxies.flat_map(|(name, value)| {
            [(name.to_ascii_lowercase(), value.clone()), (name.to_owned(), value)]
        }));
        all.push(("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned()));
        if let Some(file) = self.file(PEM_FILE) {
            all.extend(TRUST_VARIABLES.map(|name| (name.to_owned(), file.clone())));
        }
        all
    }

    pub(super) fn java_options(&self) -> String {
        let (host, port) = (self.address.ip(), self.address.port());
        let proxy = |scheme| format!("-D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}");
        let trust = self.file(JAVA_FILE).map(|file| {
            format!(" \"-Djavax.net.ssl.trustStore={file}\" -Djavax.net.ssl.trustStoreType=JKS")
        });
        format!(
            "{} {} -Dhttp.nonProxyHosts={}",
            proxy("http"),
            proxy("https"),
            trust.unwrap_or_default()
        )
    }
}

/// A JKS file with one trusted certificate. Java checks its last 20 bytes only against a password.
fn java_trust_store(certificate: &[u8]) -> Vec<u8> {
    let (magic, version, entries, trusted_certificate) = (0xFEED_FEED, 2, 1, 2);
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let (created, length) = (0_u64.to_be_bytes(), (certificate.len() as u32).to_be_bytes());
    let head = [magic, version, entries, trusted_certificate].map(u32::to_be_bytes).concat();
    [&head, &text("chaos-test"), &created[..], &text("X.509"), &length, certificate, &[0; 20]]
        .concat()
}
