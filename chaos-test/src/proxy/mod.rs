//! The injecting proxy.
//!
//! A front end (`http`, `tcp`, `stdio`, `call`) turns its transport into attempts. The `recorder` logs each
//! and decides its fault, the `executor` carries that out, and a `backend` answers. Connection faults
//! act below all that, in the `link`. The `forward` proxy is a second way in to the HTTP front end.
//!
//! The recorder knows none of the other parts, so its lock is always the last to be taken.

mod backend;
mod call;
mod client;
mod clock;
mod clock_hold;
mod connections;
mod context;
mod conversation;
mod counters;
pub(crate) mod descriptors;
mod entrance;
mod executor;
mod forward;
#[cfg(all(fuzzing, feature = "cli"))]
pub(crate) mod fuzzing;
mod hosts;
mod http;
mod hung_connects;
mod lag;
pub(crate) mod link;
mod listener;
mod peers;
mod ports;
mod reading;
mod recorder;
mod server;
mod stall;
#[cfg_attr(not(unix), path = "stdio/absent.rs")]
mod stdio;
mod tasks;
mod tcp;
mod transcript;
mod workload_control;

pub(crate) use backend::{Route, ServerExit, StartedServer, StdioProgram, StdioServer};
pub use call::CallError;
pub(crate) use clock::{ClockGuard, IdleChecks, RunClock};
pub(crate) use ports::KeptPorts;
pub(crate) use recorder::{Hooks, Recorder};
pub(crate) use server::Proxy;
pub(crate) use stdio::Bridge;
pub(crate) use transcript::{Room, Transcript};
pub(crate) use workload_control::StoppableWorkload;
