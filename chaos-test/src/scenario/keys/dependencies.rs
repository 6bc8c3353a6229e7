//! The keys of each kind of dependency.

use std::sync::LazyLock;

use super::target::REQUEST;
use super::{COMMAND, CWD, ENV, POSITIVE, SECRET_PAIRS, TYPE};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Flag, Integer, Items, Json, List, Map, Name, Named, Number,
    Object, Secret, Text, Typed,
};
use crate::scenario::shape::{Key, Kind, key, kind};
use crate::{Reply, llm};

pub(super) const DEPENDENCY: Shape = Named("dependency", || Typed(&KINDS, &[TYPE]));

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let models = MODELS.iter().map(|(name, meaning, _)| kind(name, meaning, MODEL));
    SERVICES.iter().copied().chain(models).chain([MCP]).collect()
});

pub(in crate::scenario) type Script = fn(Vec<Reply>) -> llm::Model;

/// The scripted models: each one's `type`, meaning and constructor.
pub(in crate::scenario) const MODELS: &[(&str, &str, Script)] = &[
    ("openai", "A scripted model that speaks OpenAI's APIs.", llm::openai),
    ("anthropic", "A scripted model that speaks Anthropic's API.", llm::anthropic),
    ("gemini", "A scripted model that speaks Gemini's API.", llm::gemini),
];

const SERVICES: &[Kind] = &[
    kind("mock", "Fixed responses.", MOCK),
    kind("http", "A real HTTP service.", HTTP),
    kind("tcp", "A real TCP service.", TCP),
    kind("stdio", "A real MCP server, started over stdio.", &[COMMAND, CWD, ENV]),
];

const HOST: Key =
    key("host", Name, "The name by which a client keeps its real URL, such as `api.example.com`.");

const MOCK: &[Key] = &[
    key("routes", Items(&ROUTE), "The first match answers. With no routes, all get `200 {}`."),
    HOST,
];

const HTTP: &[Key] = &[
    key("base_url", Name, "An `http://` or `https://` URL.").required(),
    key("ca_file", Name, "A PEM file of more certificates to trust."),
    key("keep_host", Flag, "Sends it the client's `Host`, for links and signatures."),
    HOST,
    key("start", HTTP_START, START).nullable(),
];

const TCP: &[Key] =
    &[key("address", Name, "`host:port`.").required(), key("start", TCP_START, START).nullable()];

const MCP: Kind = kind(
    "mcp",
    "A scripted MCP server.",
    &[
        key("tools", Map(&TOOL), "Its tools, by name.").required(),
        key(
            "transport",
            Choice(&["http", "stdio"]),
            "By default it is served over HTTP, at `/mcp`.",
        ),
        key("strict", Flag, "It refuses all that the client's revision forbids."),
        ROUTES,
        HOST,
    ],
);

const ROUTES: Key = key("routes", Items(&ROUTE), "Fixed responses, which come before the script.");

const ROUTE: Shape = Named("route", || Object(ROUTE_KEYS));
const ROUTE_KEYS: &[Key] = &[
    key("request", REQUEST, "The requests that it answers.").required(),
    STATUS,
    HEADERS,
    JSON,
    BODY,
    FILE,
    SSE,
    key("responses", Items(&RESPONSE), "Given in turn, and the last for ever.").group("body"),
];

const RESPONSE: Shape = Object(&[STATUS, HEADERS, JSON, BODY, FILE, SSE]);
const STATUS: Key = key("status", Integer(200, 599), "200 by default.");
const HEADERS: Key = key("headers", SECRET_PAIRS, "Added to the response.");
const JSON: Key = key("json", Secret(&Json), "A JSON body.").group("body");
const BODY: Key = key("body", Secret(&Text), "A text body.").group("body");
const FILE: Key = key("file", Name, "A file that holds the body.").group("body");
const SSE: Key =
    key("sse", Secret(&STREAM), "A stream: the data of each event, or `events`.").group("body");

const STREAM: Shape = Either(
    &[List(&DATA), Object(&[key("events", List(&EVENT), "Each with its fields.").required()])],
    "a list of each event's data, or a map such as `{ events: [{ id: 1, data: a }] }`",
);

const EVENT: Shape = Object(&[
    key("data", DATA, "Text, or a map that is sent as JSON.").required(),
    key("id", Name, "A request with this `Last-Event-ID` gets the events after it."),
    key("event", Name, "The event's name."),
    key("retry", Duration, "How long the client should wait before it reconnects."),
]);

const DATA: Shape = Either(&[Text, Map(&Json)], "text or a map; quote text such as \"[DONE]\"");

const START: &str = "Starts the dependency before the workload, and stops it after.";
const READINESS: &str = "When it counts as ready.";
const TIMEOUT: Key =
    key("timeout", Duration, "How long to wait: 5s by default, or 30s for a `service`.")
        .group("timeout");
const TIMEOUT_SECONDS: Key =
    key("timeout_seconds", Number, "`timeout`, in seconds.").group("timeout");
const PATH: Key =
    key("path", Name, "Ready on any 2xx or 3xx here. By default, once the port accepts.");

pub(super) const HTTP_START: Shape = Object(&[
    COMMAND,
    CWD,
    ENV,
    key("readiness", Object(&[PATH, TIMEOUT, TIMEOUT_SECONDS]), READINESS),
]);
const TCP_START: Shape =
    Object(&[COMMAND, CWD, ENV, key("readiness", Object(&[TIMEOUT, TIMEOUT_SECONDS]), READINESS)]);

const MODEL: &[Key] = &[
    key("replies", Items(&REPLY), "The script.").required(),
    HOST,
    key("models", Items(&Name), "The names that it answers to. Any other gets a 404."),
    key("context_window", POSITIVE, "A request of more tokens gets the error for an overflow."),
    key("count_own_turns", Flag, "Only the script's own replies in a history are turns."),
    ROUTES,
];

const REPLY: Shape = Named("reply", || Object(REPLY_KEYS));
const REPLY_KEYS: &[Key] = &[
    key("text", Secret(&Text), "A reply in words.").group("reply").combinable().required(),
    key("tool_call", TOOL_CALL, "A call of one tool.").group("reply").required(),
    key("tool_calls", Items(&TOOL_CALL), "Calls of several tools at once.")
        .group("reply")
        .required(),
    key("thinking", Secret(&Name), "What the model thinks first. It is signed."),
    key("when", Secret(&Name), "Picks this reply when the latest turn holds this text."),
    key("when_model", Name, "Only for requests for this model. `*` is a wildcard."),
    key("when_system", Secret(&Name), "Only for requests whose system prompt holds this text."),
];

const TOOL_CALL: Shape = Object(&[
    key("name", Name, "The tool's name.").required(),
    key("arguments", Secret(&Map(&Json)), "Its arguments. None by default."),
]);

const TOOL: Shape = Object(&[
    key("result", Secret(&Json), "Text, or structured content.").required(),
    key("description", Text, "What `tools/list` says of it."),
    key("input_schema", Map(&Json), "The JSON Schema of its arguments."),
    key("annotations", ANNOTATIONS, "Its title and hints, as MCP spells them."),
]);

const ANNOTATIONS: Shape = Object(&[
    key("readOnlyHint", Flag, "It changes nothing."),
    key("destructiveHint", Flag, "It may destroy something."),
    key("idempotentHint", Flag, "A second call with the same arguments changes nothing more."),
    key("openWorldHint", Flag, "It reaches outside the server."),
    key("title", Text, "A name for people."),
]);
