//! TLS to an `https://` upstream. Certificates are always verified.

#[cfg(not(feature = "tls"))]
pub(crate) use absent::{Stream, Tls};
#[cfg(feature = "tls")]
pub(crate) use present::{Stream, Tls};

/// The protocols to offer the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alpn {
    Http1,
    Either,
}

/// A connection whose handshake is done.
pub(crate) struct Secured {
    pub(crate) stream: Stream,
    /// Whether the upstream chose HTTP/2.
    pub(crate) http2: bool,
}

#[cfg(not(feature = "tls"))]
mod absent {
    use std::io;
    use std::path::Path;

    use tokio::net::TcpStream;

    use super::{Alpn, Secured};
    use crate::plan::Error;

    pub(crate) type Stream = TcpStream;

    #[derive(Clone)]
    pub(crate) enum Tls {}

    impl Tls {
        pub(crate) fn new(_: Option<&Path>) -> Result<Self, Error> {
            Err(Error::invalid("upstream", "https:// needs chaos-test's `tls` feature"))
        }

        pub(crate) async fn connect(&self, _: &str, _: TcpStream, _: Alpn) -> io::Result<Secured> {
            match *self {}
        }
    }
}

#[cfg(feature = "tls")]
mod present {
    use std::io;
    use std::path::Path;
    use std::sync::{Arc, LazyLock};

    use tokio::net::TcpStream;
    use tokio_rustls::TlsConnector;
    use tokio_rustls::rustls::pki_types::pem::PemObject;
    use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
    use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

    use super::{Alpn, Secured};
    use crate::plan::Error;

    pub(crate) type Stream = tokio_rustls::client::TlsStream<TcpStream>;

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
                let problem =
                    "this system has no root certificates; install some, or give `ca_file`";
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
        ) -> io::Result<Secured> {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let protocols = match offer {
                Alpn::Http1 => vec!["http/1.1".into()],

                Alpn::Either => vec!["h2".into(), "http/1.1".into()],
            };
            let connector = TlsConnector::from(Arc::clone(&self.0));
            let stream = connector.with_alpn(protocols).connect(name, socket).await?;
            let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            Ok(Secured { stream, http2 })
        }
    }

    /// Named, because the code under test may have set the process's default provider, or none.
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
}

#[cfg(all(test, feature = "tls"))]
mod tests {
    use std::io;
    use std::sync::Arc;

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
    use tempfile::NamedTempFile;
    use tokio::net::{TcpListener, TcpStream};
    use tokio_rustls::TlsAcceptor;
    use tokio_rustls::rustls::ServerConfig;
    use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

    use super::{Alpn, Tls};

    fn authority() -> CertifiedIssuer<'static, KeyPair> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn trusting(pem: &str) -> Result<Tls, crate::Error> {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, pem).unwrap();
        Tls::new(Some(file.path()))
    }

    /// Whether HTTP/2 was chosen, by a server that has a certificate for `localhost`.
    async fn handshake(
        issuer: &CertifiedIssuer<'_, KeyPair>,
        tls: &Tls,
        host: &str,
        offer: Alpn,
    ) -> io::Result<bool> {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        let chain = vec![params.signed_by(&key, issuer).unwrap().der().clone()];
        let mut config = ServerConfig::builder_with_provider(super::present::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .unwrap();
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let socket = TcpStream::connect(listener.local_addr()?).await?;
        let serving = TlsAcceptor::from(Arc::new(config)).accept(listener.accept().await?.0);
        let (secured, _) = tokio::join!(tls.connect(host, socket, offer), serving);
        Ok(secured?.http2)
    }

    #[tokio::test]
    async fn a_certificate_from_the_ca_file_is_accepted_and_a_protocol_agreed() {
        let issuer = authority();
        let tls = trusting(&format!("\u{feff}{}", issuer.pem())).unwrap();
        for (offer, http2) in [(Alpn::Http1, false), (Alpn::Either, true)] {
            assert_eq!(handshake(&issuer, &tls, "localhost", offer).await.unwrap(), http2);
        }
    }

    #[tokio::test]
    async fn another_issuer_or_another_name_is_refused() {
        let issuer = authority();
        let tls = trusting(&issuer.pem()).unwrap();
        for (issuer, host) in [(&authority(), "localhost"), (&issuer, "127.0.0.1")] {
            let refusal = handshake(issuer, &tls, host, Alpn::Either).await.unwrap_err();
            assert!(refusal.to_string().contains("invalid peer certificate"), "{refusal}");
        }
    }

    #[test]
    fn a_ca_file_must_hold_certificates() {
        let problem = |pem: &str| trusting(pem).err().unwrap().to_string();
        let key = KeyPair::generate().unwrap().serialize_pem();
        assert!(problem(&key).ends_with("holds no PEM certificate"));
        let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        assert!(problem(damaged).ends_with("holds a damaged certificate"));
        let missing = Tls::new(Some("no-such.pem".as_ref())).err().unwrap().to_string();
        assert!(missing.starts_with("invalid `ca_file`: no-such.pem cannot be read"), "{missing}");
    }
}
