//! The certificate authority of one run. Its key exists only in memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, date_time_ymd,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{self, AlertDescription, ServerConfig};

use super::present::provider;
use super::secured::Secured;
use super::{ClientStream, HandshakeError};
use crate::lock::lock;

const SECONDS_IN_A_YEAR: u64 = 31_556_952;
/// A certificate must outlast whatever a virtual clock skips.
const YEARS_VALID: i32 = 10;

pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// By host.
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    /// It is None only in a build without TLS.
    pub(crate) fn new() -> io::Result<Option<Self>> {
        let mut params = params_for("chaos-test, for one run");
        // Python's strict checks ask for both of these, and for the key identifiers.
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        Ok(Some(Self { issuer: issuer.map_err(io::Error::other)?, servers: Mutex::default() }))
    }

    pub(crate) fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub(crate) fn der(&self) -> &[u8] {
        self.issuer.der()
    }

    /// Does the server's part of a handshake, as that host.
    pub(crate) async fn accept(
        &self,
        host: &str,
        stream: Box<dyn ClientStream>,
    ) -> Result<Box<dyn ClientStream>, HandshakeError> {
        let config = self.server(host).ok_or(HandshakeError::Other)?;
        match TlsAcceptor::from(config).accept(stream).await {
            Ok(stream) => Ok(Box::new(Secured::new(stream))),
            Err(cause) if is_a_rejection(&cause) => Err(HandshakeError::Rejected),
            Err(_) => Err(HandshakeError::Other),
        }
    }

    /// None if no certificate can hold that name.
    fn server(&self, host: &str) -> Option<Arc<ServerConfig>> {
        let mut servers = lock(&self.servers);
        if let Some(known) = servers.get(host) {
            return Some(Arc::clone(known));
        }
        let mut params = params_for("an intercepted host");
        params.subject_alt_names =
            CertificateParams::new([host.to_owned()]).ok()?.subject_alt_names;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate().ok()?;
        let chain = vec![params.signed_by(&key, &self.issuer).ok()?.der().clone()];
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .ok()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .ok()?;
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        // A ticket that lies unread in a client's socket would turn its close into a reset.
        config.send_tls13_tickets = 0;
        Some(Arc::clone(servers.entry(host.to_owned()).or_insert(Arc::new(config))))
    }
}

fn params_for(name: &str) -> CertificateParams {
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let year = 1970 + (seconds / SECONDS_IN_A_YEAR) as i32;
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date_time_ymd(year - 1, 1, 1);
    params.not_after = date_time_ymd(year + YEARS_VALID + 1, 1, 1);
    params
}

fn is_a_rejection(cause: &io::Error) -> bool {
    use AlertDescription::{BadCertificate, CertificateUnknown, UnknownCA, UnsupportedCertificate};
    matches!(
        cause.get_ref().and_then(|cause| cause.downcast_ref()),
        Some(rustls::Error::AlertReceived(
            UnknownCA | BadCertificate | CertificateUnknown | UnsupportedCertificate
        ))
    )
}
