//! One named proxy: what was asked for, and starting and stopping it to match.

use std::net::SocketAddr;

use serde::Serialize;
use serde_json::{Map, Value};

use super::fields::Fields;
use super::relay::Relay;
use super::toxic::Toxic;
use super::toxics::Toxics;
use super::{ApiError, ServerSettings, address};
use crate::proxy::link;

/// A proxy as a client asks for it.
#[derive(Clone, Serialize)]
pub(super) struct ProxySpec {
    pub(super) name: String,
    listen: String,
    upstream: String,
    pub(super) enabled: bool,
}

impl ProxySpec {
    pub(super) fn new(mut fields: Fields) -> Result<Self, ApiError> {
        let mut required = |key| {
            let missing = || ApiError::bad_request(format!("missing required field: {key}"));
            fields.take_text(key)?.ok_or_else(missing)
        };
        let (name, upstream) = (required("name")?, required("upstream")?);
        Self { name, listen: String::new(), upstream, enabled: true }.with(fields)
    }

    pub(super) fn list(json: &[u8]) -> Result<Vec<Self>, ApiError> {
        let objects: Vec<Map<String, Value>> =
            serde_json::from_slice(json).map_err(ApiError::bad_body)?;
        let parse = |(position, object)| {
            Self::new(Fields::new(object)).map_err(|error| error.at_proxy(position))
        };
        (1..).zip(objects).map(parse).collect()
    }

    /// This spec with the fields that are given. The name cannot change.
    pub(super) fn with(self, mut fields: Fields) -> Result<Self, ApiError> {
        let upstream = fields.take_text("upstream")?.unwrap_or(self.upstream);
        address::split(&upstream)
            .map_err(|_| ApiError::bad_field("upstream", "must be host:port"))?;
        Ok(Self {
            name: self.name,
            listen: fields.take_text("listen")?.unwrap_or(self.listen),
            upstream,
            enabled: fields.take("enabled", "true or false")?.unwrap_or(self.enabled),
        })
    }
}

/// A proxy as the API shows it.
#[derive(Serialize)]
pub(crate) struct ProxyView {
    #[serde(flatten)]
    spec: ProxySpec,
    toxics: Vec<Toxic>,
}

pub(super) struct Proxy {
    spec: ProxySpec,
    settings: ServerSettings,
    pub(super) toxics: Toxics,
    relay: Option<Relay>,
}

impl Proxy {
    pub(super) async fn new(wanted: ProxySpec, settings: ServerSettings) -> Result<Self, ApiError> {
        let toxics = Toxics::new(settings.seed, &wanted.name);
        let mut proxy = Self { spec: wanted.clone(), settings, toxics, relay: None };
        proxy.change_to(wanted).await?;
        Ok(proxy)
    }

    pub(super) fn spec(&self) -> ProxySpec {
        ProxySpec { enabled: self.relay.is_some(), ..self.spec.clone() }
    }

    pub(super) fn view(&self) -> ProxyView {
        ProxyView { spec: self.spec(), toxics: self.toxics.list() }
    }

    /// Whether `wanted` has the same two addresses.
    pub(super) async fn has_route(&self, wanted: &ProxySpec) -> bool {
        let own = &self.spec;
        own.upstream == wanted.upstream
            && (own.listen == wanted.listen
                || self.resolve(wanted).await.is_ok_and(|to| own.listen == to.to_string()))
    }

    /// On failure the proxy stays as it was.
    pub(super) async fn change_to(&mut self, wanted: ProxySpec) -> Result<(), ApiError> {
        if !wanted.enabled {
            self.stop().await;
            self.spec = wanted;
            return Ok(());
        }
        if self.relay.is_some() && self.has_route(&wanted).await {
            return Ok(());
        }
        let address = self.resolve(&wanted).await?;
        // To rebind its own port it must stop first, and go back if the new address is refused.
        let same_port = self.relay.as_ref().map(|relay| relay.address);
        let same_port = same_port.filter(|own| own.port() == address.port());
        if same_port.is_some() {
            self.stop().await;
        }
        let started = self.start(address, wanted).await;
        if let (Err(_), Some(own)) = (&started, same_port) {
            self.start(own, self.spec.clone()).await?;
        }
        started
    }

    pub(super) async fn stop(&mut self) {
        if let Some(relay) = self.relay.take() {
            relay.stop().await;
        }
    }

    async fn resolve(&self, wanted: &ProxySpec) -> Result<SocketAddr, ApiError> {
        let found = address::resolve(&wanted.listen, self.settings.default_host).await;
        Ok(found.map_err(|cause| ApiError::cannot_listen(&wanted.listen, cause))?[0])
    }

    async fn start(&mut self, address: SocketAddr, wanted: ProxySpec) -> Result<(), ApiError> {
        let relay = link::listen(address)
            .and_then(|listener| Relay::start(listener, &wanted.upstream, self.toxics.clone()))
            .map_err(|cause| ApiError::cannot_listen(&address.to_string(), cause))?;
        self.stop().await;
        let listen = relay.address.to_string();
        if !address.ip().is_loopback() {
            let name = &wanted.name;
            (self.settings.warn)(&format!("proxy {name:?} on {listen} is open to other machines"));
        }
        (self.spec, self.relay) = (ProxySpec { listen, ..wanted }, Some(relay));
        Ok(())
    }
}
