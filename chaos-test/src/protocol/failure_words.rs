//! Finds the signs by which a tool's result tells a model that the tool failed.

use std::collections::BTreeSet;

use http::StatusCode;
use serde_json::Value;

use super::http::MALFORMED_JSON;

/// The list is generous, since a sign counts only if the same result lacks it with no fault.
const WORDS: &str = "aborted, auth required, authentication required, not authorized, \
    unauthenticated, broken, canceled, cancelled, cannot, can't, closed, could not, \
    couldn't, crashed, denied, disconnected, empty reply, eof, err, error, errored, errors, \
    exceeded, exception, expecting, expired, fail, failed, failing, fails, failure, failures, \
    forbidden, hang up, hung up, incomplete, interrupted, invalid, malformed, no response, \
    not available, not found, not responding, offline, overloaded, panicked, problem, rate limit, \
    rate limited, refused, rejected, reset, sorry, terminated, throttled, timed out, timeout, \
    too many requests, traceback, truncated, try again, unable, unauthorized, unavailable, \
    unexpected, unparseable, unreachable, unsuccessful, unterminated, went wrong, bad gateway, \
    bad request, incompleteread, remotedisconnected, econnaborted, econnrefused, econnreset, \
    enotfound, epipe, etimedout, no such, unknown tool, unknown function, not a valid, \
    not valid, does not exist, not registered, not supported, unsupported, unrecognized";

/// A name in code that ends so is a failure word, as `ReadTimeout` and `tool_error` are.
const ENDINGS: [&str; 7] =
    ["Error", "Exception", "Timeout", "_error", "_failed", "_ERROR", "_FAILED"];
const NEGATIONS: [&str; 7] = ["no", "not", "never", "without", "zero", "0", "non"];
/// As the value of a key such as `error`, in the spellings of JSON and Python.
const EMPTY_VALUES: [&str; 9] = ["null", "none", "nil", "false", "0", "''", "\"\"", "[]", "{}"];
/// A result can put a model's own call right with no word of failure.
const CALL_WORDS: [&str; 6] =
    ["argument", "parameter", "schema", "json object", "valid json", "available tools"];
/// How a sign starts that is no word.
pub(crate) const FLAGGED: &str = "flagged as an error";

pub(crate) fn failure_signs<'a>(
    content: &Value,
    is_error: bool,
    own_words: impl Iterator<Item = &'a str>,
) -> BTreeSet<String> {
    let own_words: Vec<_> = own_words.map(str::to_lowercase).collect();
    let mut search =
        Search { own_words, found: BTreeSet::from_iter(is_error.then(|| FLAGGED.into())) };
    search.value(content);
    search.found
}

pub(crate) fn speaks_of_the_call(content: &Value) -> bool {
    match content {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => speaks_of_the_call(&inner),
            _ => {
                let text = text.to_lowercase();
                CALL_WORDS.iter().any(|word| text.contains(word))
            }
        },
        Value::Array(items) => items.iter().any(speaks_of_the_call),
        Value::Object(fields) => fields.values().any(speaks_of_the_call),
        _ => false,
    }
}

struct Search {
    own_words: Vec<String>,
    found: BTreeSet<String>,
}

impl Search {
    /// A key is no text: `"error": null` says that all is well.
    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => match serde_json::from_str(text) {
                Ok(inner @ (Value::Object(_) | Value::Array(_))) => self.value(&inner),
                _ => self.text(text),
            },
            Value::Array(items) => items.iter().for_each(|item| self.value(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.found.extend(flag(key, value));
                    self.value(value);
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_named =
            |word: &&str| ENDINGS.iter().any(|end| word.len() > end.len() && word.ends_with(end));
        let names = text.split(|letter| !is_letter(letter)).filter(is_named).map(str::to_lowercase);
        let names: BTreeSet<_> = names.collect();
        // A tool that passes our broken body on has noticed nothing, whatever words that holds.
        let text = text.replace(MALFORMED_JSON, "").to_lowercase().replace('’', "'");
        let own = self.own_words.iter().chain(&names).map(|word| word.trim());
        for word in WORDS.split(", ").chain(own) {
            // A script with no spaces has no borders between words.
            let (opens, closes) = (word.starts_with(is_spaced), word.ends_with(is_spaced));
            let counts = |(at, _): (usize, &str)| {
                let (before, after) = (&text[..at], &text[at + word.len()..]);
                let is_in_a_word =
                    opens && before.ends_with(is_letter) || closes && after.starts_with(is_letter);
                !is_in_a_word && !is_negated(before, after)
            };
            if text.match_indices(word).any(counts) {
                self.found.insert(word.to_owned());
            }
        }
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        for (at, word) in words.iter().enumerate() {
            let follows_exit = matches!(
                &words[..at],
                [.., "exit" | "exited" | "exitcode" | "returncode"]
                    | [.., "exit", "code" | "status"]
                    | [.., "exited", "with"]
                    | [.., "exited", "with", "code" | "status"]
            );
            self.found.extend(failing_exit(word).filter(|_| follows_exit));
            let Some(status) = error_status(word) else { continue };
            // There is room for a version or the word `code`, as in `HTTP/1.1 503`.
            let is_labelled = matches!(
                &words[..at],
                [.., label] | [.., label, "code" | "2"] | [.., label, "1", _]
                    if matches!(*label, "http" | "status" | "statuscode")
            );
            let phrase = status.canonical_reason().unwrap_or("-").to_lowercase();
            if is_labelled || words[at + 1..].starts_with(&Vec::from_iter(phrase.split(' '))) {
                self.found.insert(format!("status {word}"));
            }
        }
    }
}

fn is_spaced(letter: char) -> bool {
    letter.is_alphanumeric() && letter < '\u{0e00}'
}

fn error_status(word: &str) -> Option<StatusCode> {
    word.parse()
        .ok()
        .filter(|status: &StatusCode| status.is_client_error() || status.is_server_error())
}

/// A shell tool says no more than that of a command which failed quietly.
fn failing_exit(word: &str) -> Option<String> {
    word.parse().ok().filter(|code: &i32| *code != 0).map(|code| format!("exit {code}"))
}

/// The sign that a field of a JSON object gives by its key.
fn flag(key: &str, value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned).to_lowercase();
    let is_flagged = match &*key.to_lowercase().replace('_', "") {
        "error" | "errors" | "iserror" | "exception" | "failed" => {
            !text.is_empty() && !EMPTY_VALUES.contains(&&*text)
        }
        "ok" | "success" | "succeeded" => *value == false,
        "exitcode" | "returncode" => return failing_exit(&text),
        "status" | "statuscode" | "http" | "httpstatus" => {
            return error_status(&text).map(|_| format!("status {text}"));
        }
        _ => false,
    };
    is_flagged.then(|| format!("{FLAGGED} by {key}"))
}

/// `no errors`, `without any error`, `didn't fail`, `error-free`, `'error': None`.
fn is_negated(before: &str, after: &str) -> bool {
    let before = before.trim_end_matches([' ', '-']);
    let before = before.strip_suffix(" any").unwrap_or(before);
    let last =
        before.rsplit(|letter: char| letter.is_whitespace() || "(\"".contains(letter)).next();
    let value = after.trim_start_matches(['\'', '"']).strip_prefix([':', '=']).map(str::trim_start);
    let is_empty = |value: &str| {
        let mut rests = EMPTY_VALUES.iter().filter_map(|empty| value.strip_prefix(empty));
        rests.any(|rest| rest.is_empty() || rest.starts_with([',', '}', ')', ';', '\n']))
    };
    last.is_some_and(|word| NEGATIONS.contains(&word) || word.ends_with("n't"))
        || after.starts_with("-free")
        || value.is_some_and(is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn says_so(content: impl Into<Value>) -> bool {
        !failure_signs(&content.into(), false, ["Kaputt", "失败"].into_iter()).is_empty()
    }

    #[test]
    fn what_frameworks_and_runtimes_say_of_a_failure_counts() {
        for text in [
            "HTTP 503",
            "HTTP/1.1 502",
            "got status code: 429",
            "503 Service Unavailable",
            "fetch failed",
            "terminated",
            "Unexpected end of JSON input",
            "Internal error",
            "The tool failed.",
            "An error occurred while running the tool.",
            "ConnectionResetError(104)",
            "httpx.ReadTimeout",
            "Expecting value: line 1 column 1 (char 0)",
            "read ECONNRESET",
            "I couldn’t reach the shop",
            "No luck: error",
            "{'error': 'gone'}",
            "Error: 0 bytes came",
            r#"{"error":{"code":7}}"#,
            r#"{"success":false}"#,
            r#"{"statusCode":500}"#,
            "Process exited with code 52",
            "Exit Code: 7",
            "Authentication required",
            r#"{"metadata":{"exit_code":22}}"#,
            "alles kaputt",
            "退款失败了",
        ] {
            assert!(says_so(text), "{text}");
        }
        assert!(says_so(json!([{ "type": "text", "text": "{\"isError\":true}" }])));
        assert_eq!(Vec::from_iter(failure_signs(&json!("ok"), true, [].into_iter())), [FLAGGED]);
    }

    #[test]
    fn a_success_does_not_count_whatever_words_it_brushes() {
        for text in [
            "Refunded, no errors",
            "done without any error",
            "0 failures",
            "it didn't fail",
            "an error-free run",
            "paid 503 dollars for order 404",
            "terror, preset, failsafe",
            "{'paid': True, 'error': None}",
            "errors=0",
            MALFORMED_JSON,
            "Process exited with code 0",
            r#"{"exit_code":0,"code":7}"#,
            r#"{"error":null,"errors":[],"failed":false,"timeout":30,"status":200}"#,
            r#"{"error":""}"#,
        ] {
            let signs = failure_signs(&text.into(), false, [].into_iter());
            assert!(signs.is_empty(), "{text}: {signs:?}");
        }
    }
}
