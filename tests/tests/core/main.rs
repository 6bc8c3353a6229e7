//! The macro, the builder, HTTP faults and verdicts, through the public API and real sockets.

mod agent_chaos;
mod artifacts;
mod attribute;
mod breaking_point;
mod builder;
mod checks;
mod deadlines;
mod faults;
mod futures;
mod identity;
mod invalid_plans;
mod messages;
mod mock_server;
mod outcomes;
mod passthrough;
mod promises;
mod real_clients;
mod routes;
mod rules;
mod sequences;
mod shipped_bugs;
mod sturdiness;
mod virtual_clock;
