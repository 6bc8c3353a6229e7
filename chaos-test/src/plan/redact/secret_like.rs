//! Which parts of a path look like secrets. A long random id does, and a UUID by itself does not.

use std::ops::Range;

use super::pieces;

/// How the keys of well-known services start. `eyJ` is a JSON Web Token.
const KEY_PREFIXES: [&str; 16] = [
    "sk-",
    "sk_",
    "rk_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "hf_",
    "hvs.",
    "AKIA",
    "AIza",
    "eyJ",
];
/// How the names end that announce a secret, in the singular.
const SECRET_NAMES: [&str; 6] = ["token", "key", "secret", "password", "hook", "signature"];
/// What follows a prefix or a name is a secret from this length on.
const SHORTEST_ANNOUNCED: usize = 8;
/// With no such sign, it must look random and have this length.
const SHORTEST_RANDOM: usize = 20;

/// Whether a word of any text is a key, which takes more than it does in a path.
pub(crate) fn is_a_known_key(word: &str) -> bool {
    word.len() >= SHORTEST_RANDOM
        && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.contains(|it: char| it.is_ascii_uppercase() || it.is_ascii_digit())
        // Any JSON in base64 starts as a JSON Web Token does.
        && (!word.starts_with("eyJ") || word.split('.').count() == 3)
        && word.split(['-', '_', '.']).any(|part| part.len() >= 2 * SHORTEST_ANNOUNCED)
}

/// They may overlap.
pub(super) fn spans(path: &str) -> Vec<Range<usize>> {
    let (mut spans, mut before, mut last) = (Vec::new(), [""; 3], 0..0);
    for (whole, segment) in pieces(path, 0, |letter| letter == '/') {
        let name = segment.split(';').next().unwrap_or_default();
        let own = whole.start..whole.start + name.len();
        if let Some(secret) = in_segment(name, before) {
            spans.push(own.start + secret.start..own.start + secret.end);
        }
        if name.len() >= SHORTEST_RANDOM {
            spans.extend(random_parts(name, own.start));
        }
        for (span, parameter) in pieces(&segment[name.len()..], own.end, |letter| letter == ';') {
            spans.push(span.start + parameter.find('=').map_or(0, |at| at + 1)..span.end);
        }
        // A slash of base64 cuts a token into parts that are each too short.
        if before[2].len() + name.len() + 1 >= SHORTEST_RANDOM
            && [before[2], name].into_iter().all(is_mixed)
        {
            spans.extend([last, own.clone()]);
        }
        last = own;
        before = [before[1], before[2], name];
    }
    spans
}

/// The part that the segment's shape, or the three segments before it, show to be a secret.
fn in_segment(segment: &str, before: [&str; 3]) -> Option<Range<usize>> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let is_long = |text: &str| text.len() >= SHORTEST_ANNOUNCED;
    let is_no_word =
        || segment.contains(|it: char| it.is_ascii_digit()) || !is_mostly_words(segment);
    let has_prefix = |prefix: &&str| segment.strip_prefix(prefix).is_some_and(is_long);
    // Discord has `/webhooks/<id>/<token>`, and Slack `/services/<team>/<bot>/<token>`.
    let is_announced =
        || names_a_secret(before[2]) || names_a_secret(before[1]) && is_number(before[2]);
    let is_slack =
        before[0] == "services" && before[1].starts_with('T') && before[2].starts_with('B');
    if is_slack
        || is_long(segment)
            && (is_announced() && is_no_word() || KEY_PREFIXES.iter().any(has_prefix))
    {
        return Some(0..segment.len());
    }
    let telegram = segment.strip_prefix("bot").and_then(|token| token.split_once(':'));
    if telegram.is_some_and(|(bot, _)| is_number(bot)) {
        return Some("bot".len()..segment.len());
    }
    match (segment.split_once('='), segment.rsplit_once('@')) {
        (Some((name, _)), _) if names_a_secret(name) => Some(name.len() + 1..segment.len()),
        (_, Some((credentials, _))) if credentials.contains(':') => Some(0..credentials.len()),
        _ => None,
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.strip_suffix('s').unwrap_or(name).as_bytes();
    SECRET_NAMES.iter().any(|word| {
        name[name.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
    })
}

fn random_parts(segment: &str, offset: usize) -> impl Iterator<Item = Range<usize>> {
    let is_long = |(_, text): &(_, &str)| text.len() >= SHORTEST_RANDOM;
    let runs = pieces(segment, offset, |it| !it.is_ascii_alphanumeric()).filter(is_long);
    let runs = runs.filter(|(_, run)| {
        let has = |test: fn(&u8) -> bool| run.as_bytes().iter().any(test);
        match has(u8::is_ascii_uppercase) {
            true => !is_mostly_words(run),
            false => has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase),
        }
    });
    // In base64 a run may be broken, as in a name. A name changes case less often.
    let in_base64 = |letter: char| letter.is_ascii_alphanumeric() || "-_+".contains(letter);
    let broken = pieces(segment, offset, move |it| !in_base64(it)).filter(is_long);
    let broken = broken.filter(|(_, text)| {
        let rises = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        text.as_bytes().windows(2).filter(rises).count() >= 2 && !is_mostly_words(text)
    });
    runs.chain(broken).map(|(span, _)| span)
}

fn is_mixed(text: &str) -> bool {
    let has = |test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    text.bytes().all(|it| it.is_ascii_alphanumeric() || b"+=".contains(&it))
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
        && !is_mostly_words(text)
}

/// As `BatchGetDocumentsV2` is.
fn is_mostly_words(text: &str) -> bool {
    let words = text.split(|it: char| !it.is_ascii_lowercase()).filter(|word| word.len() >= 3);
    // Each comes with a capital or a separator.
    words.map(|word| word.len() + 1).sum::<usize>() * 5 >= text.len() * 3
}
