//! The API's routes, and the replies that Toxiproxy gives on each.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use tokio::sync::Mutex;

use super::ApiError;
use super::fields::Fields;
use super::proxy::{ProxySpec, ProxyView};
use super::registry::Registry;
use super::toxic::Toxic;

/// Clients pick their features by the version, so it is that of the Toxiproxy whose API this is.
const VERSION: &str = "{\"version\": \"2.12.0\"}\n";
const LARGEST_BODY: usize = 1024 * 1024;
const TEXT: &str = "text/plain; charset=utf-8";

type Response = http::Response<String>;

pub(super) async fn answer(registry: Arc<Mutex<Registry>>, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    // This keeps web pages from driving the API.
    if head.headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/")) {
        return reply(StatusCode::FORBIDDEN, TEXT, "User agent not allowed\n");
    }
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy();
    let segments: Vec<_> = head.uri.path().split('/').skip(1).map(decode).collect();
    let segments: Vec<_> = segments.iter().map(AsRef::as_ref).collect();
    let outcome = match Limited::new(body, LARGEST_BODY).collect().await {
        Ok(body) => {
            route(&mut *registry.lock().await, head.method, &segments, &body.to_bytes()).await
        }
        Err(cause) if cause.is::<http_body_util::LengthLimitError>() => {
            Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "bad request body: over 1 MiB"))
        }
        Err(cause) => Err(ApiError::bad_body(cause)),
    };
    outcome.unwrap_or_else(|error| reply(error.status(), TEXT, to_json(&error) + "\n"))
}

async fn route(
    registry: &mut Registry,
    method: Method,
    path: &[&str],
    body: &[u8],
) -> Result<Response, ApiError> {
    let no_such_page = || reply(StatusCode::NOT_FOUND, TEXT, "404 page not found\n");
    let done = |()| empty(StatusCode::NO_CONTENT);
    Ok(match (method, path) {
        _ if path.contains(&"") => no_such_page(),
        (Method::GET, ["version"]) => {
            reply(StatusCode::OK, "application/json;charset=utf-8", VERSION)
        }
        (Method::POST, ["reset"]) => registry.reset().await.map(done)?,
        (Method::POST, ["populate"]) => populate(registry, body).await,
        (Method::GET, ["proxies"]) => ok(&registry.views()),
        (Method::POST, ["proxies"]) => {
            let wanted = ProxySpec::new(Fields::parse(body)?)?;
            json(StatusCode::CREATED, &registry.create(wanted).await?)
        }
        (Method::GET, ["proxies", name]) => ok(&registry.get(name)?.view()),
        (Method::POST | Method::PATCH, ["proxies", name]) => {
            let proxy = registry.get(name)?;
            proxy.change_to(proxy.spec().with(Fields::parse(body)?)?).await?;
            ok(&proxy.view())
        }
        (Method::DELETE, ["proxies", name]) => registry.delete(name).await.map(done)?,
        (Method::GET, ["proxies", name, "toxics"]) => ok(&registry.get(name)?.toxics.list()),
        (Method::POST, ["proxies", name, "toxics"]) => {
            let (toxics, toxic) = (&registry.get(name)?.toxics, Toxic::parse(body)?);
            if toxics.get(&toxic.name).is_ok() {
                return Err(ApiError::exists("toxic"));
            }
            toxics.put(toxic.clone());
            ok(&toxic)
        }
        (Method::GET, ["proxies", name, "toxics", toxic]) => {
            ok(&registry.get(name)?.toxics.get(toxic)?)
        }
        (Method::POST | Method::PATCH, ["proxies", name, "toxics", toxic]) => {
            let toxics = &registry.get(name)?.toxics;
            let toxic = toxics.get(toxic)?.with(Fields::parse(body)?)?;
            toxics.put(toxic.clone());
            ok(&toxic)
        }
        (Method::DELETE, ["proxies", name, "toxics", toxic]) => {
            registry.get(name)?.toxics.remove(toxic).map(done)?
        }
        (
            _,
            ["version" | "reset" | "populate" | "proxies"]
            | ["proxies", _]
            | ["proxies", _, "toxics"]
            | ["proxies", _, "toxics", _],
        ) => empty(StatusCode::METHOD_NOT_ALLOWED),
        _ => no_such_page(),
    })
}

async fn populate(registry: &mut Registry, body: &[u8]) -> Response {
    #[derive(Serialize)]
    struct Populated {
        #[serde(flatten)]
        error: Option<ApiError>,
        proxies: Option<Vec<ProxyView>>,
    }
    let mut proxies = None;
    let error = registry.populate(body, &mut proxies).await.err();
    let status = error.as_ref().map_or(StatusCode::CREATED, ApiError::status);
    json(status, &Populated { error, proxies })
}

fn ok(value: &impl Serialize) -> Response {
    json(StatusCode::OK, value)
}

fn json(status: StatusCode, value: &impl Serialize) -> Response {
    reply(status, "application/json", to_json(value))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<String>) -> Response {
    let mut response = empty(status).map(|_| body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
