use super::faults::KINDS;
use super::{COUNT, POSITIVE, SECRET_PAIRS, TYPE};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Items, Json, Map, Name, Named, Number, Object, Secret, Typed,
};
use crate::scenario::shape::{Key, key};

pub(super) const RULE: Shape = Named("rule", || Typed(KINDS, RULE_KEYS));

const RULE_KEYS: &[Key] = &[
    TYPE,
    key("target", TARGET, "Which requests match. By default, all."),
    key("schedule", SCHEDULE, "Which matches get the fault. By default, the first.")
        .group("schedule"),
    key("trigger", SCHEDULE, "Another name for `schedule`.").group("schedule"),
];

const METHOD: Key = key("method", Name, "An HTTP method, in any case.").nullable();
const PATH: Key = key("path", Name, "A path, where `*` matches any run of characters.");
const HEADERS: Key =
    key("headers", SECRET_PAIRS, "Headers that the request has, with their exact values.");
const JSON: Key =
    key("json", Secret(&Map(&Json)), "From a JSON pointer to the value that the body has there.");
const TOOL: Key = key("tool", Name, "The name in an MCP `tools/call`.");
const TARGET_FORMS: &str = "`[METHOD] /path`, or a map such as `{ method: GET, path: /a }`";

pub(super) const TARGET: Shape =
    Named("target", || Either(&[Name, Object(TARGET_KEYS)], TARGET_FORMS));

const TARGET_KEYS: &[Key] = &[
    METHOD,
    PATH,
    key("dependency", Name, "The name of a dependency."),
    HEADERS,
    JSON,
    TOOL,
    key("call", Name, "The name given to `Chaos::call`. It takes no other condition."),
    key("fingerprint", Name, "The first hex digits of a call's fingerprint, as reports print it."),
];

/// The target of a mock's route.
pub(super) const REQUEST: Shape =
    Either(&[Name, Object(&[METHOD, PATH, HEADERS, JSON, TOOL])], TARGET_FORMS);

const SCHEDULE: Shape = Named("schedule", || SCHEDULE_FORMS);

const SCHEDULE_FORMS: Shape = Either(
    &[Choice(|| vec!["always"]), POSITIVE, Items(&POSITIVE), Object(SCHEDULE_KEYS)],
    "a number, a list of numbers, `always`, or a map such as `{ from: 1, to: 3 }`",
);

const fn form(name: &'static str, shape: Shape, meaning: &'static str) -> Key {
    key(name, shape, meaning).group("form").required()
}

const SCHEDULE_KEYS: &[Key] = &[
    form("occurrence", POSITIVE, "That match alone.").nullable(),
    form("occurrences", Items(&POSITIVE), "Those matches, strictly increasing.").nullable(),
    form("from", POSITIVE, "All matches from this one on."),
    key("to", POSITIVE, "The last match of the range.").needs("from"),
    form("every", POSITIVE, "Every nth match."),
    form("first_attempts", POSITIVE, "The first attempts of every distinct call."),
    form("during", DURING, "An outage, timed from the rule's first match."),
    form("probability", Number, "Above 0 and at most 1, with six decimals at most."),
    key("seed", COUNT, "The probability's own seed.").needs("probability"),
    key("window", WINDOW, "Limits the probability to these matches.").needs("probability"),
];

const DURING: Shape = Object(&[
    key("start", Duration, "When it starts. 0s by default."),
    key("end", Duration, "When it ends.").required(),
]);

const WINDOW: Shape = Object(&[
    key("start_occurrence", POSITIVE, "The first match that may be picked.").required(),
    key("end_occurrence", POSITIVE, "The last one. The run must reach it.").required(),
]);
