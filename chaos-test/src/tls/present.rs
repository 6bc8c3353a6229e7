//! TLS by rustls.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::{Alpn, TlsConnection};
use crate::plan::Error;

pub(crate) type TlsStream = tokio_rustls::client::TlsStream<TcpStream>;

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// Trusts the system's roots, and those of one more file.
#[derive(Clone)]
pub(crate) struct Tls(Arc<ClientConfig>);

impl Tls {
    pub(crate) fn new(ca_file: Option<&Path>) -> Result<Self, Error> {
        let mut roots = SYSTEM_ROOTS.clone();
        if let Some(path) = ca_file {
            trust(path, &mut roots).map_err(|problem| {
                Error::invalid("ca_file", format!("{} {problem}", path.display()))
            })?;
        }
        if roots.is_empty() {
            let problem = "this system has no root certificates; install some, or give `ca_file`";
            return Err(Error::failed(problem));
        }
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::failed(format!("cannot set up TLS: {cause}")))?;
        Ok(Self(Arc::new(builder.with_root_certificates(roots).with_no_client_auth())))
    }

    pub(crate) async fn connect(
        &self,
        host: &str,
        socket: TcpStream,
        offer: Alpn,
    ) -> io::Result<TlsConnection> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let protocols = match offer {
            Alpn::Http1 => vec!["http/1.1".into()],
            Alpn::Either => vec!["h2".into(), "http/1.1".into()],
        };
        let connector = TlsConnector::from(Arc::clone(&self.0));
        let stream = connector.with_alpn(protocols).connect(name, socket).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(TlsConnection { stream, http2 })
    }
}

/// Chosen here, since the code under test may have set another default provider, or none.
// rustls deprecates ring for its lack of post-quantum key exchange. It is by far the lighter build.
#[allow(deprecated)]
pub(super) fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// Problems never quote the file, which may be a private key given by mistake.
fn trust(path: &Path, roots: &mut RootCertStore) -> Result<(), String> {
    let pem = std::fs::read(path).map_err(|cause| format!("cannot be read: {cause}"))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let before = roots.len();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        let added = certificate.ok().and_then(|certificate| roots.add(certificate).ok());
        added.ok_or("holds a damaged certificate")?;
    }
    if roots.len() == before { Err("holds no PEM certificate".into()) } else { Ok(()) }
}
