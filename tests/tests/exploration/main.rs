//! Exploration, from Rust, from scenarios and from the command line.

mod agent;
mod bad_input;
mod command_line;
mod fixture;
mod judging;
mod kinds_of_call;
mod pasted;
mod planning;
mod planted;
