//! Exploration, from Rust, from scenarios and from the command line.

mod agent;
mod bad_input;
mod cells;
mod command_line;
mod fair_findings;
mod fixture;
mod judging;
mod kinds_of_call;
mod known;
mod limits;
mod must_survive;
mod pasted;
mod planning;
mod planted;
mod ports;
mod scenario_keys;
