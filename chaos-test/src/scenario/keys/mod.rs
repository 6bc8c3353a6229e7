//! Every key of the scenario file.

mod dependencies;
mod expect;
mod faults;
mod rules;

pub(super) use expect::OUTCOMES;
pub(super) use faults::KINDS as FAULT_KINDS;
pub(super) use faults::{DIRECTIONS, GRPC_CODES, HINTS, STREAM_POINTS};

use super::limits;
use super::shape::Shape::{
    self, Choice, Duration, Either, Flag, Integer, Items, Json, List, Map, Matrix, Name, Number,
    Object, Secret, Text,
};
use super::shape::{Key, key};
use crate::plan::Clock;

const COUNT: Shape = Integer(0, u64::MAX as i128);
const POSITIVE: Shape = Integer(1, u64::MAX as i128);
/// Header and environment values.
const SECRET_PAIRS: Shape = Secret(&Map(&Text));

/// The `type` of a [`Shape::Typed`], whose kinds are its values.
const TYPE: Key = key("type", Name, "Which kind it is.").required();

pub(super) const CLOCKS: [(&str, Clock); 2] = [("real", Clock::Real), ("virtual", Clock::Virtual)];

fn names<T>(choices: impl IntoIterator<Item = (&'static str, T)>) -> Vec<&'static str> {
    choices.into_iter().map(|(name, _)| name).collect()
}

pub(super) const SCENARIO: Shape = Object(&[
    key("workload", WORKLOAD, "The name of a registered Rust function, or a command.").required(),
    key("schema_version", Integer(1, 1), "The version of this format."),
    key("name", Name, "The name in reports. By default, the file's stem."),
    key("description", Text, "For readers of the file."),
    key("ignore", Name, "Skips the scenario, and says why.").nullable(),
    key("dependency", dependencies::DEPENDENCY, "The one service that the workload calls.")
        .group("dependency"),
    key("dependencies", Map(&dependencies::DEPENDENCY), "Several services, by name.")
        .group("dependency"),
    key("fault", rules::RULE, "One fault, with its target and schedule.").group("fault").nullable(),
    key("faults", List(&rules::RULE), "Several faults, each with its target and schedule.")
        .group("fault"),
    key("expect", expect::EXPECT, "The outcome, and any checks."),
    key("same_call", SAME_CALL, "What makes two requests the same call."),
    key("params", Json, "Given to a Rust workload by `Chaos::params`."),
    key("clock", Choice(|| names(CLOCKS)), "Which clock the workload and the faults wait on."),
    key("seed", COUNT, "Seeds every random choice. 0 by default."),
    key("timeout", Duration, "The workload's real-time deadline. 60s by default.").group("timeout"),
    key("timeout_seconds", Number, "`timeout`, in seconds.").group("timeout"),
    key("max_requests", POSITIVE, "The run stops past it. 100,000 by default."),
    key("dry_run", Flag, "Logs what would be injected, and injects nothing."),
    key("success", SUCCESS, "How a command succeeds."),
    key("explore", EXPLORE, "Tries every fault at every call."),
    key("matrix", Matrix, "From a dotted key to its values. Each combination is one test."),
]);

const COMMAND: Key =
    key("command", Secret(&Items(&Text)), "The program and its arguments. No shell is involved.")
        .required();
const CWD: Key = key("cwd", Text, "The folder to run in. By default, this file's.").nullable();
const ENV: Key = key("env", SECRET_PAIRS, "Added to the environment.");

const WORKLOAD: Shape = Either(
    &[
        Name,
        Object(&[
            COMMAND,
            CWD,
            ENV,
            key("name", Name, "The workload's name in reports.").nullable(),
            key("proxy_url_env", Name, "A variable that gets the first dependency's proxy URL.")
                .nullable(),
        ]),
    ],
    "the name of a Rust workload, or a map such as `{ command: [python, agent.py] }`",
);

const SUCCESS: Shape = Object(&[key("exit_code", Integer(0, 255), "0 by default.")]);

const SAME_CALL: Shape = Object(&[
    key("ignore", List(&Text), "JSON pointers to values that do not count."),
    key("ignore_query", List(&Name), "Query parameters that do not count."),
    // A whole `name: value` line is the usual mistake here.
    key("headers", Secret(&List(&Name)), "Names of headers that do count."),
]);

const EXPLORE: Shape = Object(&[
    key("depth", Integer(1, 2), "How many faults one run may hold. 1 by default."),
    key("max_runs", POSITIVE, "With more plans than this, a fixed sample runs. 500 by default."),
    key("faults", Items(&faults::FAULT), "Replaces the standard set of faults."),
    key("jobs", Integer(1, 256), "How many runs go at once. 1 by default."),
    key("shards", Integer(1, limits::SHARDS as i128), "Splits the runs over this many tests."),
    key("target", rules::TARGET, "Limits the calls that get faults."),
]);
