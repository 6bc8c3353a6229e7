//! The `chaos-test` binary, run as its users run it.
#![cfg(unix)]

mod about;
mod breaking_point;
mod dependencies;
mod estimate;
mod folders;
mod https;
mod in_process;
mod inspect;
mod links;
mod near_misses;
mod no_file;
mod outputs;
mod paths;
mod run;
mod secrets;
mod setup_failures;
mod signals;
mod slips;
mod stored;
mod support;
mod verbose;
mod virtual_clock;
