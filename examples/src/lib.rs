//! A small customer-support agent: a model, two tools and an approval policy.
//!
//! It knows nothing of chaos-test. The tests beside it prove that it recovers.

mod agent;
mod error;
mod model;
mod retry;
mod shop;

pub use agent::{Agent, Approval};
pub use error::Error;
pub use shop::{Client, Customer, Refund};
