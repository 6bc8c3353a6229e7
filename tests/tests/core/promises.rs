//! What callers may rely on, though no signature says it.

use std::fmt::Debug;

use chaos_test::prelude::*;
use chaos_test::{BreakingPoint, Exploration, Finding, Injection};

const fn crosses_threads<T: Send + Sync + Debug + 'static>() {}
const fn is_an_error<T: std::error::Error>() {}

// A private field could take these away unnoticed.
const _: () = {
    crosses_threads::<(Experiment, Dependency, Session, Chaos, Injection, Suite)>();
    crosses_threads::<(Fault, Target, Schedule, Rule, Expect, Explore, SameCall)>();
    crosses_threads::<(Report, Finding, Call, Attempt, Exploration, BreakingPoint, Error)>();
    crosses_threads::<(llm::Model, mcp::Server, Reply, MockTool)>();
    is_an_error::<Error>();
    is_an_error::<CallError<std::io::Error>>();
};
