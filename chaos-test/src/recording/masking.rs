//! Masks the ids and times of a request, which differ from run to run.

use std::collections::HashSet;
use std::ops::Range;

use super::Call;
use super::secrets::{STAND_IN, numbered_stand_in};
use crate::log::Token;
use crate::plan::words::{holds_a_uuid, is_id_like, prefixes, spans, starts_like, words};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The headers in which a server says where to go next.
const LINKS: [&str; 5] =
    ["azure-asyncoperation", "content-location", "link", "location", "operation-location"];

/// The ids that a server made up. A replay gives them again, so a request must repeat them.
pub(super) type ServedIds = HashSet<Token>;

/// A word that was masked.
#[derive(Clone, PartialEq)]
pub(super) enum Masked {
    Time,
    Id(String),
}

pub(super) fn served_ids(calls: &[Call]) -> ServedIds {
    let (mut sent, mut served) = (HashSet::new(), HashSet::new());
    let ids = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let is_a_key = |word: &str| word.contains(STAND_IN) && numbered_stand_in(word).is_none();
        let ids = words(&text).filter(|it| is_an_id(it) && !is_a_time(it) && !is_a_key(it));
        Vec::from_iter(ids.map(Token::of))
    };
    for call in calls {
        let request = super::request_fields::of(call).into_iter().map(|(_, value)| value);
        let is_sure = |id: &Token| !sent.contains(id);
        let own: Vec<_> = request.flat_map(|value| ids(value.as_bytes())).collect();
        let links = LINKS.iter().filter_map(|name| call.response.headers.get(*name));
        let given = links.map(String::as_bytes).chain([&*call.response.body]).flat_map(ids);
        served.extend(given.filter(is_sure).filter(|id| !own.contains(id)));
        sent.extend(own);
    }
    served
}

fn is_an_id(word: &str) -> bool {
    is_id_like(word) || word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether it reads as random, as a UUID does and an order's number does not.
pub(super) fn is_generated(id: &str) -> bool {
    let letters = id.bytes().filter(u8::is_ascii_alphabetic).count();
    id.len() >= 16 && letters >= 2 || id.contains(STAND_IN)
}

/// A Unix time, an ISO date or a time of day. It may follow a label, as in `run-`.
fn is_a_time(word: &str) -> bool {
    prefixes(word).map(|label| &word.as_bytes()[label.len()..]).any(|bytes| {
        match bytes.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            10 | 13 | 16 | 19 => bytes[0] == b'1' && bytes[1] >= b'6' || bytes[0] == b'2',
            8 | 14 => starts_like(bytes, b"20dd0") || starts_like(bytes, b"20dd1"),
            _ => [&b"dddd-dd-dd"[..], b"dd:dd", b"dd.dd.dddd"]
                .iter()
                .any(|it| starts_like(bytes, it)),
        }
    })
}

fn is_named_in(names: &[&str], word: &str) -> bool {
    names.iter().any(|name| *name == word || name[..3] == *word)
}

/// Which of the words are part of a time, also of one such as `Friday, 5 June 2026, 9:30 PM`.
fn times(text: &str, all: &[Range<usize>]) -> Vec<bool> {
    let word = |index: usize| all.get(index).map_or("", |span| &text[span.clone()]);
    let is_small = |index| {
        let digits = word(index).trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']);
        (1..=4).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let joins = |index: usize, mark| {
        is_small(index)
            && is_small(index + 1)
            && &text[all[index].end..all[index + 1].start] == mark
    };
    let mut times = vec![false; all.len()];
    for index in 0..all.len() {
        let (own, before) = (word(index), index.wrapping_sub(1));
        let is_a_month = is_named_in(&MONTHS, own) && (is_small(before) || is_small(index + 1));
        let has_a_year =
            || [index, index + 2].iter().any(|it| starts_like(word(*it).as_bytes(), b"20dd"));
        let part = match () {
            () if is_a_month => index.saturating_sub(1)..index + 3,
            () if joins(index, "/") && joins(index + 1, "/") && has_a_year() => index..index + 3,
            () if joins(index, ":") && word(index + 1).len() == 2 => index..index + 2,
            // The hour of `9:30:15` is too short to be one word with the rest.
            () if starts_like(&text.as_bytes()[all[index].start..], b"d:dd:dd") => index..index + 1,
            () => index..index,
        };
        part.filter(|it| is_small(*it)).for_each(|it| times[it] = true);
        times[index] |= is_a_month
            || is_named_in(&DAYS, own)
            // A zone may stand between a time and its year.
            || own.len() == 4 && starts_like(own.as_bytes(), b"20dd") && times[index.saturating_sub(2)..index].contains(&true)
            || own.contains(|it: char| it.is_ascii_digit()) && is_a_time(own)
            || matches!(own, "AM" | "PM" | "am" | "pm") && times.get(before) == Some(&true);
    }
    times
}

/// A nonce in standard base64, whose slashes would cut it into words of any length.
fn is_padded_base64(text: &str) -> bool {
    let body = text.trim_end_matches('=');
    (16..=88).contains(&text.len())
        && text.len().is_multiple_of(4)
        && body.len() < text.len()
        && body.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// The text with `*` for each id and time, which are added to `masked`.
pub(super) fn mask(text: &str, served: &ServedIds, masked: &mut Vec<Masked>) -> String {
    let is_served = |word: &str| served.contains(&Token::of(word));
    let value = text.trim_start_matches('"');
    if is_padded_base64(value) && !words(value).any(is_served) {
        masked.push(Masked::Id(value.to_owned()));
        return text.replace(value, "*");
    }
    replace_times(text, |word| {
        let Some(word) = word else {
            masked.push(Masked::Time);
            return Some("*");
        };
        if let Some(first) = numbered_stand_in(word).filter(|it| is_served(it)) {
            return Some(first);
        }
        (is_an_id(word) && !is_served(word)).then(|| {
            masked.push(Masked::Id(word.to_owned()));
            "*"
        })
    })
}

/// The text with `*` for each word that is sure to differ between runs.
pub(super) fn without_fresh_words(text: &str) -> String {
    let is_fresh = |word: &str| holds_a_uuid(word) || word.contains(STAND_IN);
    replace_times(text, |word| word.is_none_or(is_fresh).then_some("*"))
}

/// `replacement` gets None for each time, and each other word as it is.
fn replace_times<'a>(
    text: &'a str,
    mut replacement: impl FnMut(Option<&'a str>) -> Option<&'a str>,
) -> String {
    let all: Vec<_> = spans(text).collect();
    let (times, mut kept, mut done) = (times(text, &all), String::new(), 0);
    for (index, span) in all.into_iter().enumerate() {
        // One date is one mask, however its parts are spaced.
        if times[index] && index > 0 && times[index - 1] {
            done = span.end;
        } else if let Some(new) = replacement((!times[index]).then(|| &text[span.clone()])) {
            kept.extend([&text[done..span.start], new]);
            done = span.end;
        }
    }
    kept + &text[done..]
}
