//! Scenario folders as tests, and the schema and docs that describe them.

mod dependencies;
mod project;
mod schema;
mod selection;
mod slips;
mod trials;
