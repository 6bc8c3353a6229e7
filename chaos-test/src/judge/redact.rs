//! Makes text from a workload or a request safe to print.

use crate::plan::Redaction;

const LONGEST_QUOTE: usize = 600;
/// Shorter values would blank out ordinary words.
const SHORTEST_SECRET: usize = 6;

/// Spells out control codes and direction overrides, so that text cannot drive a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A workload's own words on one line, without known credentials or the secret parts of URLs.
pub(crate) fn quote(text: &str, secrets: &[String]) -> String {
    let line = without_secrets(text, secrets).split_whitespace().collect::<Vec<_>>().join(" ");
    printable(&shortened(line, LONGEST_QUOTE))
}

/// At most that many characters, and `...` in place of any more.
pub(super) fn shortened(mut text: String, longest: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(longest) {
        text.replace_range(end.., "...");
    }
    text
}

pub(super) fn without_secrets(text: &str, secrets: &[String]) -> String {
    let mut text = text.to_owned();
    let mut secrets: Vec<_> =
        secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
    // One may be the start of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets {
        let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy();
        text = text.replace(secret, "***").replace(&*decoded, "***");
    }
    let hide =
        |piece: &str| without_url_secrets(piece.trim_end()) + &piece[piece.trim_end().len()..];
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

fn without_url_secrets(word: &str) -> String {
    let mut word = word.to_owned();
    if let Some(start) = word.find("://").map(|index| index + 3) {
        let authority = word[start..].split(['/', '?']).next().unwrap_or_default();
        if let Some(length) = authority.rfind('@') {
            word.replace_range(start..start + length, "***");
        }
        if let Some(path) = word[start..].find('/').map(|at| start + at) {
            let end = word[path..].find('?').map_or(word.len(), |at| path + at);
            word.replace_range(path..end, &Redaction::default().text(&word[path..end]));
        }
    }
    let query = word.find('/').and_then(|path| Some(path + word[path..].find('?')? + 1));
    if let Some(start) = query {
        let closes = |c: char| c.is_control() || ")\"',>}]:.".contains(c);
        let end = word.trim_end_matches(closes).len();
        if start < end {
            word.replace_range(start..end, "***");
        }
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_keeps_the_sense_and_loses_the_secrets() {
        let error =
            "failed for url (http://ann:pw@host/a?key=k1&b=2):\n  sent sk-12345678, ok?\x1b[2J";
        assert_eq!(
            quote(error, &["sk-12345678".to_owned(), "ok".to_owned()]),
            "failed for url (http://***@host/a?***): sent ***, ok?\\u{1b}[2J"
        );
    }
}
