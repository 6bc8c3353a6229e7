//! The keys of a target.

use super::SECRET_PAIRS;
use crate::scenario::shape::Shape::{self, Either, Json, Map, Name, Named, Object, Secret};
use crate::scenario::shape::{Key, key};

const METHOD: Key = key("method", Name, "An HTTP method, in any case.").nullable();
const PATH: Key = key("path", Name, "A path, where `*` matches any run of characters.");
const QUERY: Key =
    key("query", SECRET_PAIRS, "Parameters that the query has, with their exact values.");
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
    QUERY,
    HEADERS,
    JSON,
    TOOL,
    key("call", Name, "The name given to `Chaos::call`. It takes no other condition."),
    key("fingerprint", Name, "The first hex digits of a call's fingerprint, as reports print it."),
];

/// The target of a mock's route.
pub(super) const REQUEST: Shape =
    Either(&[Name, Object(&[METHOD, PATH, QUERY, HEADERS, JSON, TOOL])], TARGET_FORMS);
