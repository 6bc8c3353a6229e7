use std::net::SocketAddr;

use serde::Serialize;
use serde_json::{Map, Value};

use super::fields::Fields;
use super::relay::{Relay, Toxics};
use super::toxic::Toxic;
use super::{Failure, Settings, address};
use crate::proxy::link;

/// A proxy as a client asks for it.
#[derive(Clone, Serialize)]
pub(super) struct Definition {
    pub(super) name: String,
    listen: String,
    upstream: String,
    pub(super) enabled: bool,
}

impl Definition {
    pub(super) fn new(mut fields: Fields) -> Result<Self, Failure> {
        let mut required = |key| {
            let missing = || Failure::bad_request(format!("missing required field: {key}"));
            fields.take_text(key)?.ok_or_else(missing)
        };
        let (name, upstream) = (required("name")?, required("upstream")?);
        Self { name, listen: String::new(), upstream, enabled: true }.with(fields)
    }

    pub(super) fn list(json: &[u8]) -> Result<Vec<Self>, Failure> {
        let objects: Vec<Map<String, Value>> =
            serde_json::from_slice(json).map_err(Failure::bad_body)?;
        let parse = |(position, object)| {
            Self::new(Fields::new(object)).map_err(|failure| failure.at_proxy(position))
        };
        (1..).zip(objects).map(parse).collect()
    }

    /// This definition with the fields that are given. The name cannot change.
    pub(super) fn with(self, mut fields: Fields) -> Result<Self, Failure> {
        let upstream = fields.take_text("upstream")?.unwrap_or(self.upstream);
        address::split(&upstream)
            .map_err(|_| Failure::bad_field("upstream", "must be host:port"))?;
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
pub(super) struct View {
    #[serde(flatten)]
    definition: Definition,
    toxics: Vec<Toxic>,
}

pub(super) struct Proxy {
    definition: Definition,
    settings: Settings,
    pub(super) toxics: Toxics,
    relay: Option<Relay>,
}

impl Proxy {
    pub(super) async fn new(wanted: Definition, settings: Settings) -> Result<Self, Failure> {
        let toxics = Toxics::new(settings.seed, &wanted.name);
        let mut proxy = Self { definition: wanted.clone(), settings, toxics, relay: None };
        proxy.change_to(wanted).await?;
        Ok(proxy)
    }

    pub(super) fn definition(&self) -> Definition {
        Definition { enabled: self.relay.is_some(), ..self.definition.clone() }
    }

    pub(super) fn view(&self) -> View {
        View { definition: self.definition(), toxics: self.toxics.list() }
    }

    /// Whether `wanted` has the same two addresses.
    pub(super) async fn has_route(&self, wanted: &Definition) -> bool {
        let own = &self.definition;
        own.upstream == wanted.upstream
            && (own.listen == wanted.listen
                || self.resolve(wanted).await.is_ok_and(|to| own.listen == to.to_string()))
    }

    /// On failure the proxy stays as it was.
    pub(super) async fn change_to(&mut self, wanted: Definition) -> Result<(), Failure> {
        if !wanted.enabled {
            self.stop().await;
            self.definition = wanted;
            return Ok(());
        }
        if self.relay.is_some() && self.has_route(&wanted).await {
            return Ok(());
        }
        let address = self.resolve(&wanted).await?;
        let in_the_way = self.relay.as_ref().map(|relay| relay.address);
        let in_the_way = in_the_way.filter(|own| own.port() == address.port());
        if in_the_way.is_some() {
            self.stop().await;
        }
        let started = self.start(address, wanted).await;
        if let (Err(_), Some(own)) = (&started, in_the_way) {
            self.start(own, self.definition.clone()).await?;
        }
        started
    }

    pub(super) async fn stop(&mut self) {
        if let Some(relay) = self.relay.take() {
            relay.stop().await;
        }
    }

    async fn resolve(&self, wanted: &Definition) -> Result<SocketAddr, Failure> {
        let found = address::resolve(&wanted.listen, self.settings.default_host).await;
        Ok(found.map_err(|cause| Failure::cannot_listen(&wanted.listen, cause))?[0])
    }

    async fn start(&mut self, address: SocketAddr, wanted: Definition) -> Result<(), Failure> {
        let relay = link::listen(address)
            .and_then(|listener| Relay::start(listener, &wanted.upstream, self.toxics.clone()))
            .map_err(|cause| Failure::cannot_listen(&address.to_string(), cause))?;
        self.stop().await;
        let listen = relay.address.to_string();
        if !address.ip().is_loopback() {
            let name = &wanted.name;
            (self.settings.warn)(&format!("proxy {name:?} on {listen} is open to other machines"));
        }
        (self.definition, self.relay) = (Definition { listen, ..wanted }, Some(relay));
        Ok(())
    }
}
