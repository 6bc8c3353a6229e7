use std::collections::BTreeMap;

use super::proxy::{Definition, Proxy, View};
use super::{Failure, Settings};

/// All the proxies, by name.
pub(super) struct Registry {
    settings: Settings,
    proxies: BTreeMap<String, Proxy>,
}

impl Registry {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, proxies: BTreeMap::new() }
    }

    pub(super) fn views(&self) -> BTreeMap<&str, View> {
        self.proxies.iter().map(|(name, proxy)| (name.as_str(), proxy.view())).collect()
    }

    pub(super) fn get(&mut self, name: &str) -> Result<&mut Proxy, Failure> {
        self.proxies.get_mut(name).ok_or_else(|| Failure::not_found("proxy"))
    }

    pub(super) async fn create(&mut self, wanted: Definition) -> Result<View, Failure> {
        if self.proxies.contains_key(&wanted.name) {
            return Err(Failure::exists("proxy"));
        }
        let name = wanted.name.clone();
        let proxy = Proxy::new(wanted, self.settings).await?;
        Ok(self.proxies.entry(name).or_insert(proxy).view())
    }

    pub(super) async fn delete(&mut self, name: &str) -> Result<(), Failure> {
        self.get(name)?.stop().await;
        self.proxies.remove(name);
        Ok(())
    }

    /// Stops at the first failure, and gives the proxies that came before it.
    pub(super) async fn populate(
        &mut self,
        definitions: Vec<Definition>,
    ) -> (Vec<View>, Result<(), Failure>) {
        let mut views = Vec::new();
        for wanted in definitions {
            match self.ensure(wanted).await {
                Ok(view) => views.push(view),
                Err(failure) => return (views, Err(failure)),
            }
        }
        (views, Ok(()))
    }

    /// A proxy with the same addresses is left alone, and any other starts afresh.
    async fn ensure(&mut self, wanted: Definition) -> Result<View, Failure> {
        let Some(proxy) = self.proxies.get_mut(&wanted.name) else {
            return self.create(wanted).await;
        };
        if !proxy.has_route(&wanted).await {
            proxy.change_to(wanted).await?;
            proxy.toxics.clear();
        }
        Ok(proxy.view())
    }

    /// Removes every toxic and enables every proxy, even if one of them cannot be.
    pub(super) async fn reset(&mut self) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for proxy in self.proxies.values_mut() {
            proxy.toxics.clear();
            let mut wanted = proxy.definition();
            wanted.enabled = true;
            outcome = outcome.and(proxy.change_to(wanted).await);
        }
        outcome
    }
}
