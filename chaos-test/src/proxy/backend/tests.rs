use std::convert::Infallible;
use std::sync::Arc;

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::prelude::{Dependency, Expect, Experiment, Fault};

/// Answers with what it was asked, and a trailer.
async fn mirror(
    request: Request<Incoming>,
) -> Result<Response<impl hyper::body::Body<Data = bytes::Bytes, Error = Infallible>>, Infallible> {
    let cookies = request.headers().get_all("cookie").iter().count();
    let text = format!("{:?} {} {cookies}", request.version(), request.uri().path());
    let trailers = http::HeaderMap::from_iter([(http::header::ETAG, 7.into())]);
    let body = Full::from(text).with_trailers(std::future::ready(Some(Ok(trailers))));
    Ok(Response::new(body))
}

#[tokio::test]
async fn http2_goes_over_tls_or_falls_back() -> anyhow::Result<()> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let ca_file = tempfile::NamedTempFile::new()?;
    std::fs::write(&ca_file, identity.cert.pem())?;
    for (protocol, heard) in [("h2", "HTTP/2.0 /v1/a 2"), ("http/1.1", "HTTP/1.1 /v1/a 1")] {
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[allow(deprecated)]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
        config.alpn_protocols = vec![protocol.into()];
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}/v1", listener.local_addr()?);
        tokio::spawn(async move {
            let stream = TlsAcceptor::from(Arc::new(config)).accept(listener.accept().await?.0);
            let (stream, service) =
                (TokioIo::new(stream.await?), hyper::service::service_fn(mirror));
            match protocol {
                "h2" => {
                    http2::Builder::new(TokioExecutor::new())
                        .serve_connection(stream, service)
                        .await?
                }
                _ => http1::Builder::new().serve_connection(stream, service).await?,
            }
            anyhow::Ok(())
        });
        let secure = Dependency::new("api").upstream(url).ca_file(ca_file.path());
        let experiment = Experiment::new().dependency(secure).fault(Fault::http2_refused_stream());
        let session = experiment.expect(Expect::recovers()).start()?;
        // It retries a refused stream by itself.
        let client = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build()?;
        let request = client.get(format!("{}/a", session.url())).header("cookie", "a=1");
        let reply = Response::from(request.header("cookie", "b=2").send().await?).collect().await?;
        assert_eq!(reply.trailers().is_some(), protocol == "h2");
        assert_eq!(reply.to_bytes(), heard);
        session.finish(()).assert();
    }
    Ok(())
}
