use std::sync::Arc;

use wiremock::Mock;

use super::presets::{llm, mcp};
use crate::plan::Error;

/// What can be given as a `mock`: a [`wiremock::Mock`], a scripted model or MCP server, or an
/// array or `Vec` of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mock",
    label = "expected a wiremock `Mock`, a preset such as `llm::openai(..)`, or an array or `Vec` of them",
    note = "a `Mock::given(..)` becomes a `Mock` with `.respond_with(..)`"
)]
pub trait IntoMocks {
    #[doc(hidden)]
    fn into_sources(self) -> Sources;
}

/// Nameless outside the crate, which seals the trait.
#[allow(missing_debug_implementations, unreachable_pub)]
pub struct Sources(pub(crate) Vec<MockSource>);

pub(crate) enum MockSource {
    /// A `Mock` cannot be cloned, so it serves one run.
    Once(Box<Mock>),
    Fresh(Arc<dyn Fn() -> Result<Vec<Mock>, Error> + Send + Sync>),
    Invalid(Error),
}

impl MockSource {
    pub(crate) fn from_fn<M: IntoMocks>(make: impl Fn() -> M + Send + Sync + 'static) -> Self {
        Self::Fresh(Arc::new(move || Self::build(make().into_sources().0)))
    }

    pub(crate) fn try_clone(&self) -> Option<Self> {
        match self {
            Self::Once(_) => None,
            Self::Fresh(make) => Some(Self::Fresh(Arc::clone(make))),
            Self::Invalid(error) => Some(Self::Invalid(error.clone())),
        }
    }

    pub(crate) fn build(sources: Vec<Self>) -> Result<Vec<Mock>, Error> {
        let mut mocks = Vec::new();
        for source in sources {
            match source {
                Self::Once(mock) => mocks.push(*mock),
                Self::Fresh(make) => mocks.extend(make()?),
                Self::Invalid(error) => return Err(error),
            }
        }
        Ok(mocks)
    }
}

fn preset(
    valid: Result<(), Error>,
    make: impl Fn() -> Vec<Mock> + Send + Sync + 'static,
) -> Sources {
    Sources(vec![valid.map_or_else(MockSource::Invalid, |()| MockSource::from_fn(make))])
}

impl IntoMocks for Mock {
    fn into_sources(self) -> Sources {
        Sources(vec![MockSource::Once(Box::new(self))])
    }
}

impl IntoMocks for llm::Model {
    fn into_sources(self) -> Sources {
        preset(self.validate(), move || self.mocks())
    }
}

impl IntoMocks for mcp::Server {
    fn into_sources(self) -> Sources {
        preset(self.validate(), move || self.mocks())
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
