//! Every key of the scenario file.

mod declared;
mod dependencies;
mod explore;
mod rules;
mod target;

use std::sync::LazyLock;

pub(super) use declared::{FAULT_KINDS, GRPC_CODES};
pub(super) use dependencies::{MODELS, Script};
use target::TARGET;

use super::shape::Shape::{
    self, Either, Integer, Items, Json, List, Map, Matrix, Name, Object, Secret, Text,
};
use super::shape::{Key, key};

const COUNT: Shape = Integer(0, u64::MAX as i128);
const POSITIVE: Shape = Integer(1, u64::MAX as i128);
/// Header and environment values.
const SECRET_PAIRS: Shape = Secret(&Map(&Text));

/// The `type` of a [`Shape::Typed`], whose kinds are its values.
const TYPE: Key = key("type", Name, "Which kind it is.").required();

pub(super) static SCENARIO: LazyLock<Shape> = LazyLock::new(|| {
    let mut keys = vec![
        key("workload", WORKLOAD, "The name of a registered Rust function, or a command.")
            .required(),
        key("schema_version", Integer(1, 1), "The version of this format."),
        key("name", Name, "The name in reports. By default, the file's stem."),
        key("description", Text, "For readers of the file."),
        key("ignore", Name, "Skips the scenario, and says why.").nullable(),
        key("dependency", dependencies::DEPENDENCY, "The one dependency that the workload calls.")
            .group("dependency"),
        key("dependencies", Map(&dependencies::DEPENDENCY), "Several dependencies, by name.")
            .group("dependency"),
        key("service", dependencies::HTTP_START, "The program under test, if it is a server."),
        key(
            "recording",
            Name,
            "A recording or a HAR file, which answers in place of the real dependencies.",
        ),
        key("fault", rules::RULE, "One fault, with its target and schedule.")
            .group("fault")
            .nullable(),
        key("faults", List(&rules::RULE), "Several faults, each with its target and schedule.")
            .group("fault"),
        key("expect", declared::expect(), "The outcome, and any checks."),
        key("same_call", SAME_CALL, "What makes two requests the same call."),
        key(
            "redact",
            Secret(&List(&Name)),
            "More to mask in paths: `/inbox/*`, or a secret's text.",
        ),
        key("params", Json, "Given to a Rust workload by `Chaos::params`."),
    ];
    keys.extend(declared::settings());
    keys.extend([
        key("success", SUCCESS, "How a command succeeds."),
        key("explore", explore::explore(), "Tries every fault at every call."),
        key("matrix", Matrix, "From a dotted key to its values. Each combination is one test."),
    ]);
    Object(keys.leak())
});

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
    key(
        "ignore",
        List(&Text),
        "JSON pointers to values that do not count. `*` is any key or index.",
    ),
    key("paths", List(&Name), "Patterns such as `/orders/*`, each of which makes its paths one."),
    key("ignore_query", List(&Name), "Query parameters that do not count."),
    key(
        "idempotency_key",
        Either(&[Name, List(&Name)], "a header's name or a JSON pointer, or a list of them"),
        "Where the idempotency key is, if no well-known name says so.",
    ),
    key(
        "credentials",
        Secret(&Either(&[Name, List(&Name)], "a name, or a list of names")),
        "Names of further headers and query parameters that hold credentials.",
    ),
    // A whole `name: value` line is the usual mistake here.
    key("headers", Secret(&List(&Name)), "Names of headers that do count."),
]);
