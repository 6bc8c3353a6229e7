//! The points of a stream at which a fault can act.

/// Where in a stream a fault strikes. A number converts to [`StreamAt::AfterEvents`].
///
/// ```
/// use chaos_test::prelude::*;
///
/// assert_eq!(Fault::stream_cut(3), Fault::stream_cut(StreamAt::AfterEvents(3)));
/// let looks_complete = Fault::stream_end_early(StreamAt::BeforeEnd);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamAt {
    /// After that many events have been let through.
    AfterEvents(u64),
    /// Part-way through a tool call's arguments.
    ToolArguments,
    /// Just before the event that completes the reply.
    BeforeEnd,
}

impl From<u64> for StreamAt {
    fn from(events: u64) -> Self {
        Self::AfterEvents(events)
    }
}

impl StreamAt {
    /// The points that have names in YAML, and those names.
    pub(crate) const POINTS: [Self; 2] = [Self::ToolArguments, Self::BeforeEnd];
    pub(crate) const NAMES: [&str; 2] = ["tool_arguments", "before_end"];

    pub(crate) fn name(self) -> &'static str {
        Self::POINTS.iter().position(|point| *point == self).map_or("", |at| Self::NAMES[at])
    }
}
