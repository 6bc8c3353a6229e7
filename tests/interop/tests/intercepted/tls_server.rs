//! Puts TLS in front of a server on loopback, so that it can stand for a real host.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

/// They stop when this is dropped.
pub struct TlsServers {
    runtime: Runtime,
    acceptor: TlsAcceptor,
}

impl TlsServers {
    /// Writes their certificate to `real.pem`.
    pub fn new() -> Self {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        std::fs::write("real.pem", own.cert.pem()).unwrap();
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        #[allow(deprecated)]
        let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        Self { runtime: Runtime::new().unwrap(), acceptor: Arc::new(config.unwrap()).into() }
    }

    /// Gives the `https://` URL.
    pub fn in_front_of(&self, server: SocketAddr) -> String {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, acceptor) = (listener.local_addr().unwrap().port(), self.acceptor.clone());
        self.runtime.spawn(async move {
            loop {
                let accepting = acceptor.accept(listener.accept().await.unwrap().0);
                tokio::spawn(async move {
                    let (mut client, mut server) =
                        (accepting.await?, TcpStream::connect(server).await?);
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        format!("https://localhost:{port}")
    }
}
