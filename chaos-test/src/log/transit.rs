use super::{AppliedFaultId, Blank, Failure};

/// How an attempt stands on a connection that faults may slow or break.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Transit {
    /// The reply has yet to cross a link, so its ending waits in `outcome`.
    pub(crate) under_way: bool,
    pub(crate) outcome: Option<Option<Failure>>,
    /// The connection fault that is to blame if the client leaves now.
    pub(crate) withheld_by: Option<AppliedFaultId>,
    /// Not a byte of the reply has reached the client.
    pub(crate) head_withheld: bool,
    /// The tick from which a fault has kept a TCP connection waiting.
    pub(crate) stalled_at: Option<u64>,
    /// A TCP connection has carried bytes both ways, or a gRPC call has got a message.
    pub(crate) two_way: bool,
}

impl Blank for Transit {
    const BLANK: &Self = &Self {
        under_way: false,
        outcome: None,
        withheld_by: None,
        head_withheld: false,
        stalled_at: None,
        two_way: false,
    };
}
