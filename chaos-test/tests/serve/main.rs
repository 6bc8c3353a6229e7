//! `chaos-test serve`, as a process, over real sockets.
#![cfg(feature = "cli")]

mod api;
mod defects;
mod flags;
mod process;
mod robustness;
mod support;
mod toxics;
