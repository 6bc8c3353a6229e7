//! Patterns in which `*` matches any run of characters.

use std::ops::Range;

pub(crate) fn glob(pattern: &str, text: &str) -> bool {
    walk(pattern, text, |_| {}).is_some()
}

/// What each `*` stands for, if the text matches.
pub(super) fn wildcards(pattern: &str, text: &str) -> Option<Vec<Range<usize>>> {
    let mut spans = Vec::new();
    walk(pattern, text, |span| spans.push(span)).map(|()| spans)
}

fn walk(pattern: &str, text: &str, mut wildcard: impl FnMut(Range<usize>)) -> Option<()> {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return (pattern == text).then_some(());
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(prefix)?.strip_suffix(suffix)?;
    let (mut at, end) = (prefix.len(), prefix.len() + between.len());
    for part in middle.split('*') {
        let found = at + text[at..end].find(part)?;
        wildcard(at..found);
        at = found + part.len();
    }
    wildcard(at..end);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::glob;

    #[test]
    fn a_star_matches_any_run_of_characters() {
        for (pattern, text, expected) in [
            ("/a", "/a", true),
            ("/a", "/a/", false),
            ("/a/*", "/a/", true),
            ("/a/*", "/a/b/c", true),
            ("/a/*", "/a", false),
            ("/*/b", "/x/y/b", true),
            ("/a*a", "/a", false),
            ("/*b*b*", "/abab", true),
            ("/*b*b*", "/ab", false),
            ("/**", "/", true),
            ("/é*é", "/éxé", true),
        ] {
            assert_eq!(glob(pattern, text), expected, "{pattern} against {text}");
        }
    }
}
