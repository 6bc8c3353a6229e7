//! Puts JSON on one line, and back. Only white space changes, since an agent may hand a body to its
//! model as it came.

/// Each character, and whether it is inside a string.
fn characters(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.chars().map(move |letter| {
        let was_in_string = in_string;
        in_string ^= letter == '"' && !is_escaped;
        is_escaped = in_string && letter == '\\' && !is_escaped;
        (letter, in_string || was_in_string)
    })
}

pub(super) fn on_one_line(json: &str) -> String {
    let kept =
        characters(json).filter(|(letter, in_string)| *in_string || !letter.is_ascii_whitespace());
    kept.map(|(letter, _)| letter).collect()
}

/// The usual layout, with that many spaces for each level. None if that is longer than `limit`.
pub(super) fn indented(json: &str, indent: usize, limit: usize) -> Option<String> {
    let (mut text, mut depth, mut last) = (String::new(), 0_usize, ' ');
    for (letter, in_string) in characters(&on_one_line(json)) {
        let mark = if in_string { '"' } else { letter };
        let (has_opened, closes) = (matches!(last, '{' | '['), matches!(mark, '}' | ']'));
        depth = (depth + usize::from(has_opened)).saturating_sub(usize::from(closes));
        if has_opened != closes || last == ',' {
            text.push('\n');
            text.extend(std::iter::repeat_n(' ', depth * indent));
        }
        text.push(letter);
        if mark == ':' {
            text.push(' ');
        }
        last = mark;
        (text.len() <= limit).then_some(())?;
    }
    Some(text)
}

/// The indent from which [`indented`] gives back this very text.
pub(super) fn indent_of(json: &str) -> Option<u8> {
    let second = json.lines().nth(1)?;
    let indent = u8::try_from(second.len() - second.trim_start_matches(' ').len()).ok()?;
    (indented(json, indent.into(), json.len())? == json).then_some(indent)
}
