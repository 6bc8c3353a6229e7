//! All the proxies, by name.

use std::collections::BTreeMap;

use super::proxy::{Proxy, ProxySpec, ProxyView};
use super::{ApiError, ServerSettings};

pub(crate) struct Registry {
    settings: ServerSettings,
    proxies: BTreeMap<String, Proxy>,
}

impl Registry {
    pub(crate) fn new(settings: ServerSettings) -> Self {
        Self { settings, proxies: BTreeMap::new() }
    }

    pub(super) fn views(&self) -> BTreeMap<&str, ProxyView> {
        self.proxies.iter().map(|(name, proxy)| (name.as_str(), proxy.view())).collect()
    }

    pub(super) fn get(&mut self, name: &str) -> Result<&mut Proxy, ApiError> {
        self.proxies.get_mut(name).ok_or_else(|| ApiError::not_found("proxy"))
    }

    pub(super) async fn create(&mut self, wanted: ProxySpec) -> Result<ProxyView, ApiError> {
        if self.proxies.contains_key(&wanted.name) {
            return Err(ApiError::exists("proxy"));
        }
        let name = wanted.name.clone();
        let proxy = Proxy::new(wanted, self.settings).await?;
        Ok(self.proxies.entry(name).or_insert(proxy).view())
    }

    pub(super) async fn delete(&mut self, name: &str) -> Result<(), ApiError> {
        self.get(name)?.stop().await;
        self.proxies.remove(name);
        Ok(())
    }

    /// Sets up the proxies of a JSON list, and stops at the first error. Unless the list is
    /// invalid, `views` gets those that were set up.
    pub(crate) async fn populate(
        &mut self,
        json: &[u8],
        views: &mut Option<Vec<ProxyView>>,
    ) -> Result<(), ApiError> {
        let (specs, views) = (ProxySpec::list(json)?, views.insert(Vec::new()));
        for wanted in specs {
            let Some(proxy) = self.proxies.get_mut(&wanted.name) else {
                views.push(self.create(wanted).await?);
                continue;
            };
            // A proxy with the same addresses is left alone, and any other starts afresh.
            if !proxy.has_route(&wanted).await {
                proxy.change_to(wanted).await?;
                proxy.toxics.clear();
            }
            views.push(proxy.view());
        }
        Ok(())
    }

    /// Removes every toxic and enables every proxy, even if one of them cannot be.
    pub(super) async fn reset(&mut self) -> Result<(), ApiError> {
        let mut outcome = Ok(());
        for proxy in self.proxies.values_mut() {
            proxy.toxics.clear();
            let mut wanted = proxy.spec();
            wanted.enabled = true;
            outcome = outcome.and(proxy.change_to(wanted).await);
        }
        outcome
    }
}
