//! The forward proxy of one run, and the network that its command is kept in.

use std::net::SocketAddr;
use std::sync::Arc;

use super::programs::Programs;
use super::setup_error::{SetupError, proxy_failed};
use crate::network::Network;
use crate::plan::{Error, Plan};
use crate::proxy::{KeptPorts, Proxy};
use crate::tls::Authority;
use crate::workload::process::{ProxyAddress, ProxySettings, Variables};

pub(super) struct Interception {
    pub(super) address: SocketAddr,
    /// None in a build without TLS.
    pub(super) ca_pem: Option<String>,
    /// None if no program needs them.
    settings: Option<ProxySettings>,
}

/// Code in the test's own process cannot be confined, so neither is a service that it drives.
pub(super) fn network_for(plan: &Plan, is_command: bool) -> Result<Network, Error> {
    if !(is_command && plan.confines()) {
        return Ok(Network::default());
    }
    Network::confined().map_err(|cause| {
        let problem = format!(
            "a client that ignores the proxy could reach real hosts, and no network namespace can be \
             had to prevent that ({cause}); to run all the same, give --allow-network or \
             `allow_network: true`"
        );
        Error::invalid("allow_network", problem)
    })
}

impl Interception {
    /// To be called within the proxy's runtime, once every dependency listens.
    pub(super) fn start(
        proxy: &Proxy,
        ports: Option<&KeptPorts>,
        programs: Option<&mut Programs>,
    ) -> Result<Self, SetupError> {
        let authority = Authority::new().map_err(proxy_failed)?.map(Arc::new);
        let address = proxy.intercept(authority.clone(), ports).map_err(proxy_failed)?;
        let settings = programs.map(|programs| {
            let folder = authority.as_ref().map(|_| programs.private_folder()).transpose()?;
            ProxySettings::new(address, authority.as_deref().zip(folder))
        });
        let settings = settings.transpose().map_err(proxy_failed)?;
        Ok(Self { address, ca_pem: authority.map(|it| it.pem()), settings })
    }

    pub(super) fn add_to(
        &self,
        variables: Variables,
        plan: &Plan,
        addresses: &[ProxyAddress],
        service_url: Option<&str>,
    ) -> Variables {
        let Some(settings) = &self.settings else { return variables };
        let own = addresses.iter().filter_map(|it| Some(it.port()?.1.to_string()));
        let service = service_url.map(|url| match plan.hosts().any(|it| it.may_be_loopback()) {
            true => url.trim_start_matches("http://").to_owned(),
            // Not every client can read a port here, and the proxy does not lead to the service.
            false => "127.0.0.1".to_owned(),
        });
        variables.intercepted(settings, &Vec::from_iter(own.chain(service)))
    }
}
