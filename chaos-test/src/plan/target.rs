//! Targets, and how a request is matched against one.

use std::fmt;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::error::{Error, header_name, json_pointer, require};
use super::pattern::glob;
use super::redact::Redaction;

/// Which requests a rule or a check is about.
///
/// A string `[METHOD] /path` converts to a target. `*` matches any run of characters, `/`
/// included. Methods match in any case, the path is percent-decoded first, and the query counts
/// only where [`query`](Self::query) names it.
///
/// ```
/// use chaos_test::prelude::*;
///
/// let lookups = Target::new("GET /customer/*");
/// let big_model = Target::any().dependency("llm").json("/model", "large");
/// let refunds = Target::any().tool("refund");
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct Target {
    pub(crate) dependency: Option<String>,
    pub(crate) method: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) query: Vec<(String, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) json: Vec<(String, Value)>,
    pub(crate) tool: Option<String>,
    pub(crate) call: Option<String>,
    pub(crate) fingerprint: Option<String>,
}

/// Whether a request is one that a target means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    Yes,
    No,
    /// It depends on a body that could not be read.
    Unknown,
}

/// A request's body, as far as a target can look into it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum JsonBody<'a> {
    Parsed(&'a Value),
    NotJson,
    /// Too large, compressed or still arriving.
    Unread,
}

/// What a target can ask about a request.
pub(crate) trait Subject {
    /// The name given to `Chaos::call`, if it is such a call.
    fn call_name(&self) -> Option<&str>;
    fn dependency(&self) -> &str;
    fn method(&self) -> &str;
    /// Percent-decoded, without the query.
    fn path(&self) -> &str;
    /// As it was sent, without the `?`.
    fn query(&self) -> &str;
    fn has_header(&self, name: &str, value: &str) -> bool;
    fn json(&self) -> JsonBody<'_>;
    fn calls_tool(&self, name: &str) -> Match;
    fn fingerprint_starts_with(&self, hex: &str) -> bool;
}

impl Target {
    /// Requests that match `[METHOD] /path`.
    pub fn new(pattern: impl AsRef<str>) -> Self {
        let pattern = pattern.as_ref().trim();
        let (method, path) = match pattern.split_once(char::is_whitespace) {
            Some((method, path)) if !pattern.starts_with('/') => (Some(method), path.trim_start()),
            _ => (None, pattern),
        };
        Self {
            method: method.map(str::to_ascii_uppercase),
            path: Some(path.to_owned()),
            ..Self::default()
        }
    }

    /// Every request.
    pub fn any() -> Self {
        Self::default()
    }

    /// Futures run by [`Chaos::call`](crate::Chaos::call) under this name, where `*` is a wildcard.
    pub fn call(name: impl Into<String>) -> Self {
        Self { call: Some(name.into()), ..Self::default() }
    }

    /// Only traffic to the dependency of this name.
    pub fn dependency(mut self, name: impl Into<String>) -> Self {
        self.dependency = Some(name.into());
        self
    }

    /// Only requests whose query has this parameter with exactly this value, once decoded.
    ///
    /// ```
    /// # use chaos_test::prelude::*;
    /// let second_page = Target::new("GET /items").query("page", "2");
    /// ```
    pub fn query(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Only requests that carry this header with exactly this value.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into().to_ascii_lowercase(), value.into()));
        self
    }

    /// Only requests whose JSON body has this value at this JSON pointer.
    pub fn json(mut self, pointer: impl Into<String>, value: impl Into<Value>) -> Self {
        self.json.push((pointer.into(), value.into()));
        self
    }

    /// Only an MCP `tools/call` of this tool.
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.tool = Some(name.into());
        self
    }

    /// Only the call whose fingerprint starts with these hex digits, as reports print it.
    ///
    /// This tells apart calls that differ only in their query or body, without quoting either.
    pub fn fingerprint(mut self, hex: impl Into<String>) -> Self {
        self.fingerprint = Some(hex.into().to_ascii_lowercase());
        self
    }

    /// Whether it asks about anything that a bare connection does not have.
    pub(crate) fn needs_a_request(&self) -> bool {
        *self != Self { dependency: self.dependency.clone(), ..Self::default() }
    }

    /// Whether a request's head is too little to tell if it matches.
    pub(crate) fn needs_a_body(&self) -> bool {
        !self.json.is_empty() || self.tool.is_some() || self.fingerprint.is_some()
    }

    /// Whether it holds values that may be secrets.
    pub(crate) fn has_values(&self) -> bool {
        !self.query.is_empty() || !self.headers.is_empty() || !self.json.is_empty()
    }

    pub(crate) fn covers_dependency(&self, name: &str) -> bool {
        self.call.is_none() && self.dependency.as_deref().is_none_or(|wanted| wanted == name)
    }

    pub(crate) fn matches(&self, request: &dyn Subject) -> Match {
        let same_kind = match (&self.call, request.call_name()) {
            (Some(pattern), Some(name)) => return Match::of(glob(pattern, name)),
            (_, name) => name.is_none() && self.covers_dependency(request.dependency()),
        };
        let head_matches = same_kind
            && self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(request.method()))
            && self.path.as_ref().is_none_or(|pattern| glob(pattern, request.path()))
            && self.query.iter().all(|(name, value)| has_parameter(request.query(), name, value))
            && self.headers.iter().all(|(name, value)| request.has_header(name, value))
            && self.fingerprint.as_ref().is_none_or(|hex| request.fingerprint_starts_with(hex));
        if !head_matches {
            return Match::No;
        }
        match self.tool.as_ref().map_or(Match::Yes, |tool| request.calls_tool(tool)) {
            Match::Yes if !self.json.is_empty() => self.matches_json(request.json()),
            answer => answer,
        }
    }

    fn matches_json(&self, body: JsonBody<'_>) -> Match {
        match body {
            JsonBody::Parsed(body) => Match::of(self.json.iter().all(|(pointer, wanted)| {
                Value::pointer(body, pointer).is_some_and(|found| same_value(found, wanted))
            })),
            JsonBody::NotJson => Match::No,
            JsonBody::Unread => Match::Unknown,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let check = |holds, problem: &str| require(holds, "target", problem);
        if let Some(name) = &self.call {
            check(*self == Self::call(name), "a call target takes a name and no other condition")?;
            return check(!name.is_empty(), "a call's name must not be empty");
        }
        if let Some(method) = &self.method {
            let valid = method.parse::<http::Method>().is_ok() && !method.contains('*');
            check(valid, "must be `[METHOD] /path`; leave the method out to match any")?;
        }
        // The text is not echoed, since a query or a whole URL may hold a secret.
        if let Some(path) = &self.path {
            check(
                path.starts_with('/'),
                "must be `[METHOD] /path`, where the path starts with `/`, as in `GET /customer/*`",
            )?;
            check(
                !path.contains(['?', '[', ']']),
                "a path may not hold `?`, `[` or `]`: `*` is the only wildcard, and the query \
                 is matched by `query`",
            )?;
        }
        // A whole `name=value` is the usual mistake, so the name is not echoed.
        let is_a_name = |name: &str| !name.is_empty() && !name.contains(['=', '&', '?']);
        let problem = "a query parameter's name must not be empty, or hold `=`, `&` or `?`";
        check(self.query.iter().all(|(name, _)| is_a_name(name)), problem)?;
        self.headers.iter().try_for_each(|(name, _)| header_name("target", name))?;
        self.json.iter().try_for_each(|(pointer, _)| json_pointer("target", pointer))?;
        check(self.tool.as_deref() != Some(""), "a tool's name must not be empty")?;
        let Some(hex) = &self.fingerprint else { return Ok(()) };
        let is_hex = (4..=64).contains(&hex.len()) && hex.bytes().all(|b| b.is_ascii_hexdigit());
        check(is_hex, "a fingerprint must be 4 to 64 hex digits")
    }
}

impl Match {
    pub(crate) fn of(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }

    pub(crate) fn is_yes(self) -> bool {
        self == Self::Yes
    }
}

fn has_parameter(query: &str, name: &str, value: &str) -> bool {
    // Servers differ on whether `+` is a space, so it stands for either.
    let spells = |sent: &str, wanted: &str| {
        let is_it = |sent: &str| percent_decode_str(sent).eq(wanted.bytes());
        is_it(sent) || is_it(&sent.replace('+', " "))
    };
    let mut pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.any(|pair| spells(pair.0, name) && spells(pair.1, value))
}

/// `100` and `100.0` are one number in JSON, though not to `serde_json`.
fn same_value(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => found == wanted,
    }
}

impl From<&str> for Target {
    fn from(pattern: &str) -> Self {
        Self::new(pattern)
    }
}

impl From<String> for Target {
    fn from(pattern: String) -> Self {
        Self::new(pattern)
    }
}

impl From<&String> for Target {
    fn from(pattern: &String) -> Self {
        Self::new(pattern)
    }
}

/// Query, header and JSON values are left out, since they may be secrets, and so is what looks like
/// one in the path.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.as_ref().map(|path| Redaction::default().path(path));
        match (&self.call, &self.method, &path) {
            (Some(name), ..) => write!(f, "call {name}")?,
            (_, Some(method), Some(path)) => write!(f, "{method} {path}")?,
            (_, Some(method), None) => write!(f, "any {method}")?,
            (_, None, Some(path)) => f.write_str(path)?,
            (_, None, None) => f.write_str("any request")?,
        }
        self.dependency.iter().try_for_each(|name| write!(f, " to {name}"))?;
        self.tool.iter().try_for_each(|name| write!(f, " calling {name}"))?;
        self.query.iter().try_for_each(|(name, _)| write!(f, " [query {name}]"))?;
        self.headers.iter().try_for_each(|(name, _)| write!(f, " [header {name}]"))?;
        self.json.iter().try_for_each(|(pointer, _)| write!(f, " [json {pointer}]"))?;
        self.fingerprint.iter().try_for_each(|hex| write!(f, " [fingerprint {hex}]"))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({self})")
    }
}
