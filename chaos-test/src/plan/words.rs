//! Splits text into words, so that an id or a time inside it can be told from the rest.

use std::ops::Range;

const UUID: &[u8] = b"hhhhhhhh-hhhh-hhhh-hhhh-hhhhhhhhhhhh";

/// Where each word lies. A UUID, a time such as `2030-01-02T03:04:05.6Z` and a decimal number are
/// one word each.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let is_letter = |letter: char| letter.is_alphanumeric() || "-_+".contains(letter);
    std::iter::from_fn(move || {
        let start = at + text[at..].find(is_letter)?;
        let ends_it = |&(offset, letter): &(usize, char)| {
            let (before, after) = bytes[start..].split_at(offset);
            !(is_letter(letter) || ".:".contains(letter) && joins(before, after[0], &after[1..]))
        };
        at = text[start..].char_indices().find(ends_it).map_or(text.len(), |(end, _)| start + end);
        Some(start..at)
    })
}

/// Whether a `.` or `:` stands inside a number or a time. Both sides must be whole numbers, or a hex
/// id beside it would be joined only in the runs in which it happens to end in a digit.
fn joins(before: &[u8], mark: u8, after: &[u8]) -> bool {
    fn digits<'a>(side: impl Iterator<Item = &'a u8>) -> usize {
        let mut hex = side.take_while(|byte| byte.is_ascii_hexdigit());
        hex.try_fold(0, |count, byte| byte.is_ascii_digit().then_some(count + 1)).unwrap_or(0)
    }
    let ends_a_uuid = || starts_like(&before[before.len().saturating_sub(UUID.len())..], UUID);
    match (digits(before.iter().rev()), mark, digits(after.iter())) {
        (2, b':', 2) => true,
        (1.., b'.', 1..) => !ends_a_uuid(),
        _ => false,
    }
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|span| &text[span])
}

/// Whether it reads as something that a program made up, or as a time.
pub(crate) fn is_id_like(word: &str) -> bool {
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    word.len() >= 8 && has(u8::is_ascii_digit)
        || word.len() >= 20 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
}

pub(crate) fn holds_a_uuid(word: &str) -> bool {
    word.as_bytes().windows(UUID.len()).any(|part| starts_like(part, UUID))
}

/// The text with `*` for each id and time.
pub(crate) fn without_ids(text: &str) -> String {
    replace(text, |word| is_id_like(word).then(|| "*".to_owned()))
}

/// The text with each word replaced for which `replacement` gives another.
pub(crate) fn replace<'a>(
    text: &'a str,
    mut replacement: impl FnMut(&'a str) -> Option<String>,
) -> String {
    let (mut changed, mut done) = (String::new(), 0);
    for span in spans(text) {
        if let Some(new) = replacement(&text[span.clone()]) {
            changed.extend([&text[done..span.start], &new]);
            done = span.end;
        }
    }
    changed + &text[done..]
}

/// The starts of a word that can be a fixed label, longest first: `job-5-` and `job-` of
/// `job-5-x8k2`. The last is empty. None reaches into a UUID or a date, whose starts change slowly.
pub(crate) fn prefixes(word: &str) -> impl Iterator<Item = &str> {
    let is_whole = |at: &usize| {
        [UUID, b"dddd-dd-dd"].iter().any(|shape| starts_like(&word.as_bytes()[*at..], shape))
    };
    let limit = (0..word.len()).find(is_whole).unwrap_or(word.len());
    let ends = word[..limit].rmatch_indices(['-', '_']).map(|(at, _)| at + 1);
    ends.filter(|end| (2..word.len()).contains(end)).chain([0]).map(|end| &word[..end])
}

/// In a shape, `d` is a digit and `h` a hex digit.
pub(crate) fn starts_like(text: &[u8], shape: &[u8]) -> bool {
    let fits = |(byte, wanted): (&u8, &u8)| match wanted {
        b'd' => byte.is_ascii_digit(),
        b'h' => byte.is_ascii_hexdigit(),
        _ => byte == wanted,
    };
    text.len() >= shape.len() && text.iter().zip(shape).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0190a6e2-7c3b-4def-8123-456789abcdef";

    #[test]
    fn an_id_a_time_and_a_decimal_are_one_word_each() {
        let text = format!("Zoë: {ID} at 2030-01-02T03:04:05.6+01:00, took 0.25 s. id=7/x.");
        let expected = ["Zoë", ID, "at", "2030-01-02T03:04:05.6+01:00", "took", "0.25", "s", "id"];
        assert_eq!(Vec::from_iter(words(&text)), [&expected[..], &["7", "x"]].concat());
        assert_eq!(without_ids(&text), "Zoë: * at *, took 0.25 s. id=7/x.");
    }

    #[test]
    fn how_an_id_splits_does_not_depend_on_its_digits() {
        let numeric = ID.replace("abcdef", "012345");
        for id in [ID, &numeric, "9f3b12", "12ab9f"] {
            for text in ["ID:0", "ID:12", "ID.1", "7.ID", "12:ID"] {
                assert_eq!(words(&text.replace("ID", id)).count(), 2, "{id} in {text}");
            }
        }
    }

    #[test]
    fn a_prefix_stops_short_of_a_uuid_or_a_date() {
        let of = |word: &str| Vec::from_iter(prefixes(word).map(str::to_owned));
        assert_eq!(of("job-5-x8k2"), ["job-5-", "job-", ""]);
        assert_eq!(of(&format!("é_{ID}")), ["é_", ""]);
        assert_eq!(of("log_2030-01-02"), ["log_", ""]);
        assert_eq!(of("-x-"), [""]);
    }
}
