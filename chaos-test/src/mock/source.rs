//! Mocks as a test declares them, before any run.

use std::sync::Arc;

use wiremock::Mock;

use super::MockRoute;
use super::presets::{llm, mcp};
use crate::plan::Error;

/// What can be given as a `mock`: a [`wiremock::Mock`], a [`MockRoute`], a scripted model or MCP
/// server, or an array or `Vec` of these. It is sealed.
///
/// ```
/// use chaos_test::prelude::*;
/// use wiremock::{Mock, ResponseTemplate, matchers::path};
///
/// let route = |at, status| Mock::given(path(at)).respond_with(ResponseTemplate::new(status));
/// let session = Experiment::new().mock([route("/old", 410), route("/new", 200)]).start()?;
/// assert_eq!(reqwest::blocking::get(session.url() + "/old")?.status(), 410);
/// session.finish(()).assert();
/// # anyhow::Ok(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mock",
    label = "expected a wiremock `Mock`, a preset such as `llm::openai(..)`, or an array or `Vec` of them",
    note = "a `Mock::given(..)` becomes a `Mock` with `.respond_with(..)`"
)]
pub trait IntoMocks {
    #[doc(hidden)]
    fn into_sources(self) -> Sources;
}

/// It cannot be named outside the crate, which seals the trait.
#[allow(missing_debug_implementations, unreachable_pub)]
pub struct Sources(pub(crate) Vec<MockSource>);

pub(crate) enum MockSource {
    /// A `Mock` cannot be cloned, so it serves one run.
    Wiremock(Box<Mock>),
    Route(MockRoute),
    Model(llm::Model),
    Mcp(mcp::Server),
    Factory(Arc<dyn Fn() -> Vec<MockSource> + Send + Sync>),
}

impl MockSource {
    pub(crate) fn from_fn<M: IntoMocks>(make: impl Fn() -> M + Send + Sync + 'static) -> Self {
        Self::Factory(Arc::new(move || make().into_sources().0))
    }

    pub(crate) fn try_clone(&self) -> Option<Self> {
        match self {
            Self::Wiremock(_) => None,
            Self::Route(route) => Some(Self::Route(route.clone())),
            Self::Model(model) => Some(Self::Model(model.clone())),
            Self::Mcp(server) => Some(Self::Mcp(server.clone())),
            Self::Factory(make) => Some(Self::Factory(Arc::clone(make))),
        }
    }

    /// The one scripted MCP server that these amount to, since only that can speak over stdio.
    pub(crate) fn only_mcp_server(sources: &[Self]) -> Result<mcp::Server, Error> {
        let problem =
            "it takes one `mcp::server(..)` and no other mock; a real server has a `command`";
        match sources {
            [Self::Mcp(server)] => server.validate().map(|()| server.clone()),
            [Self::Factory(make)] => Self::only_mcp_server(&make()),
            _ => Err(Error::invalid("stdio", problem)),
        }
    }

    /// What a factory makes is validated at the start of each run.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Model(model) => model.validate(),
            Self::Mcp(server) => server.validate(),
            Self::Route(route) => route.validate(),
            Self::Wiremock(_) | Self::Factory(_) => Ok(()),
        }
    }
}

impl IntoMocks for Mock {
    fn into_sources(self) -> Sources {
        Sources(vec![MockSource::Wiremock(Box::new(self))])
    }
}

impl IntoMocks for MockRoute {
    fn into_sources(self) -> Sources {
        Sources(vec![MockSource::Route(self)])
    }
}

impl IntoMocks for llm::Model {
    fn into_sources(self) -> Sources {
        Sources(vec![MockSource::Model(self)])
    }
}

impl IntoMocks for mcp::Server {
    fn into_sources(self) -> Sources {
        Sources(vec![MockSource::Mcp(self)])
    }
}

impl<M: IntoMocks> IntoMocks for Vec<M> {
    fn into_sources(self) -> Sources {
        Sources(self.into_iter().flat_map(|mocks| mocks.into_sources().0).collect())
    }
}

impl<M: IntoMocks, const N: usize> IntoMocks for [M; N] {
    fn into_sources(self) -> Sources {
        Vec::from(self).into_sources()
    }
}
