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
