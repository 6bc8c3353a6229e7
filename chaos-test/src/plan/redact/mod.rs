//! Masks the secrets in a path. Matching and a call's identity go by the path as it was sent.
//!
//! The mask is made of `*`, so a masked path is also a target that matches its request.

mod secret_like;

use std::fmt;
use std::ops::Range;

pub(crate) use secret_like::is_a_known_key;

use super::error::{Error, require};
use super::pattern::{glob, wildcards};

const MASK: &str = "***";

/// What a test's `redact` names. What looks like a secret is masked even with none.
#[derive(Clone, Default)]
pub(crate) struct Redaction(pub(crate) Vec<String>);

impl Redaction {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let problem = "each entry must be a path such as `/hooks/*`, or the text of a secret";
        let is_a_target =
            |entry: &str| entry.split_once(" /").is_some_and(|it| !it.0.contains('/'));
        require(self.0.iter().all(|it| !it.is_empty() && !is_a_target(it)), "redact", problem)
    }

    /// The entries that are secrets themselves.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|entry| !entry.contains('*'))
    }

    /// Where the path's secrets lie, in order and apart.
    pub(crate) fn spans(&self, path: &str) -> Vec<Range<usize>> {
        let mut spans = secret_like::spans(path);
        for entry in &self.0 {
            if !entry.contains('*') {
                let slash = usize::from(entry.starts_with('/'));
                let found = path.match_indices(entry.as_str());
                spans.extend(found.map(|(at, text)| at + slash..at + text.len()));
            } else if entry.starts_with('/') {
                spans.extend(wildcards(entry, path).into_iter().flatten());
            } else {
                let segments = pieces(path, 0, |letter| letter == '/');
                spans.extend(segments.filter(|it| glob(entry, it.1)).map(|(span, _)| span));
            }
        }
        spans.retain(|span| path[span.clone()].contains(|letter| letter != '*'));
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        spans
    }

    /// The path as a report shows it.
    pub(crate) fn path(&self, path: &str) -> String {
        self.replace(path, MASK)
    }

    /// The path as a target has it.
    pub(crate) fn pattern(&self, path: &str) -> String {
        self.replace(path, "*")
    }

    /// A sentence or some source, with each word masked that is a path.
    pub(crate) fn text(&self, text: &str) -> String {
        let mask = |piece: &str| {
            let rest = piece.trim_start_matches(['"', '\'', '`']);
            let path = rest.trim_end().trim_end_matches(['"', '\'', '`', ',', ';', ':', '.', ')']);
            match path.starts_with('/') {
                true => piece.replacen(path, &self.path(path), 1),
                false => piece.to_owned(),
            }
        };
        text.split_inclusive(|it: char| it.is_whitespace() || it == '"').map(mask).collect()
    }

    fn replace(&self, path: &str, mask: &str) -> String {
        let mut masked = path.to_owned();
        for span in self.spans(path).into_iter().rev() {
            masked.replace_range(span, mask);
        }
        masked
    }
}

impl fmt::Debug for Redaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Redaction")
    }
}

/// The parts between the separators, each with its place if `text` starts at `offset`.
fn pieces(
    text: &str,
    offset: usize,
    is_separator: impl FnMut(char) -> bool,
) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split(is_separator).filter(|piece| !piece.is_empty()).map(move |piece| {
        let start = offset + piece.as_ptr().addr() - text.as_ptr().addr();
        (start..start + piece.len(), piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_looks_like_a_secret_is_masked_and_still_matches() {
        for (path, shown) in [
            ("/bot123:SECRET/sendMessage", "/bot***/sendMessage"),
            ("/cart;jsessionid=a1;v=2/items", "/cart;jsessionid=***;v=***/items"),
            ("/cart;a1b2", "/cart;***"),
            ("/services/T0/B0/SECRET", "/services/T0/B0/***"),
            ("/api/webhooks/123456789/aB-cD_eF1", "/api/webhooks/***/***"),
            ("/v3/9aa3d95b3bc440fa88ea12eaa4456161", "/v3/***"),
            ("/a/Zx3-qT9_LmK2pR7-vWn4Yb8Q.json", "/a/***.json"),
            ("/a/Zx3qT9Lm+K2p/R7vWn4Yb8Q==", "/a/***/***"),
            ("/a/sk-live-abcdefgh/b", "/a/***/b"),
            ("/reset/eyJhbGciOiJub25lIn0.e30.", "/reset/***"),
            ("/token/0190a6e2-7c3b-4def-8123-456789abcdef", "/token/***"),
            ("/a/api_key=abc/é", "/a/api_key=***/é"),
            ("/fetch/http://ann:pw@host/a", "/fetch/http://***@host/a"),
        ] {
            assert_eq!(Redaction::default().path(path), shown);
            assert_eq!(Redaction::default().path(shown), shown);
            assert!(glob(&Redaction::default().pattern(path), path), "{path}");
        }
    }

    #[test]
    fn names_and_plain_ids_stay() {
        for path in [
            "/orders/0190a6e2-7c3b-4def-8123-456789abcdef",
            "/customers/cus_9f3k2/2030-01-02T03:04:05Z",
            "/v1beta/models/gemini-2.5-flash-preview-05-20:streamGenerateContent",
            "/model/anthropic.claude-3-5-sonnet-20241022-v2:0/invoke",
            "/models/Meta-Llama-3-70B-Instruct",
            "/google.firestore.v1.Firestore/BatchGetDocumentsV2Request",
            "/oauth/token/introspect",
            "/internationalizations/sk-SK",
            "/users/ann@example.com",
        ] {
            assert_eq!(Redaction::default().path(path), path);
        }
    }

    #[test]
    fn a_test_names_more_by_path_by_segment_or_by_text() {
        let own = Redaction(["/in/*/send", "pin-*", "sesame"].map(str::to_owned).to_vec());
        assert_eq!(own.path("/in/ab/send"), "/in/***/send");
        assert_eq!(own.path("/a/pin-12/open-sesame"), "/a/***/open-***");
        assert_eq!(own.text(r#"at "PUT /in/ab/send", /b."#), r#"at "PUT /in/***/send", /b."#);
        assert!(Redaction(vec!["POST /in/*".to_owned()]).validate().is_err());
    }
}
