//! What a node means where a given type is wanted. No message repeats a value, which may be secret.

use std::time::Duration;

use super::problem::{Problem, unknown};
use super::tree::{Node, Value};
use crate::plan::LONGEST_DURATION;

impl Node {
    /// Any scalar, as it was typed.
    pub(super) fn text(&self) -> Result<&str, Problem> {
        self.scalar().ok_or_else(|| match self.value {
            Value::Null => self.problem("has no value").help("empty text is written \"\""),
            _ => self
                .problem("must be text")
                .help("quote text that starts with `[` or `{`, or holds `: `"),
        })
    }

    pub(super) fn owned_text(&self) -> Result<String, Problem> {
        self.text().map(str::to_owned)
    }

    pub(super) fn flag(&self) -> Result<bool, Problem> {
        match self.scalar().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Ok(true),
            Some("false" | "no" | "off") => Ok(false),
            _ => Err(self.problem("must be `true` or `false`")),
        }
    }

    pub(super) fn integer<T: TryFrom<i128>>(&self) -> Result<T, Problem> {
        self.whole_number()?.try_into().map_err(|_| self.problem("is out of range"))
    }

    fn whole_number(&self) -> Result<i128, Problem> {
        let text = self.digits()?;
        let (digits, radix) = match text.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0o", digits)) => (digits, 8),
            Some(("0b", digits)) => (digits, 2),
            _ => (text.strip_suffix(".0").unwrap_or(&text), 10),
        };
        i128::from_str_radix(digits, radix).map_err(|_| self.problem("must be a whole number"))
    }

    pub(super) fn count(&self) -> Result<u64, Problem> {
        self.integer()
    }

    pub(super) fn number(&self) -> Result<f64, Problem> {
        let text = self.digits()?;
        let number = match text.to_ascii_lowercase().as_str() {
            ".inf" => Some(f64::INFINITY),
            _ => text.parse().ok().filter(|number: &f64| number.is_finite()),
        };
        number.ok_or_else(|| self.problem("must be a number, such as `10` or `0.5`"))
    }

    fn digits(&self) -> Result<String, Problem> {
        let text = self.scalar().unwrap_or_default().trim().replace('_', "");
        match text.trim_start_matches(['-', '+']).as_bytes() {
            [b'0', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit) => {
                Err(self
                    .problem("a leading zero means octal in YAML 1.1 and decimal in 1.2")
                    .help("drop the zero"))
            }
            _ => Ok(text),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration, Problem> {
        if let Ok(number) = self.number()
            && number > 0.0
        {
            return Err(self
                .problem("the duration has no unit")
                .help(format!("write `{number}ms`, `{number}s` or `{number}m`")));
        }
        let duration = super::duration::parse(self.scalar().unwrap_or_default());
        duration.ok_or_else(|| {
            self.problem("must be a duration, such as `250ms`, `1.5s` or `1m 30s`")
                .help("the units are ns, us, ms, s, m, h and d")
        })
    }

    /// A bare number of seconds, where `.inf` is as long as can be.
    pub(super) fn seconds(&self) -> Result<Duration, Problem> {
        match self.number()? {
            f64::INFINITY => Ok(LONGEST_DURATION),
            seconds => Duration::try_from_secs_f64(seconds)
                .map_err(|_| self.problem("must be 0 to 365 days, in seconds")),
        }
    }

    pub(super) fn choice<T>(
        &self,
        choices: impl IntoIterator<Item = (&'static str, T)>,
    ) -> Result<T, Problem> {
        let mut names = Vec::new();
        for (name, value) in choices {
            if self.scalar() == Some(name) {
                return Ok(value);
            }
            names.push(name);
        }
        Err(self.none_of(&names))
    }

    fn none_of(&self, names: &[&str]) -> Problem {
        match self.scalar() {
            Some(given) => unknown(self.span, "name", given, names),
            None => self.problem(format!("must be one of {}", names.join(", "))),
        }
    }

    pub(super) fn json(&self) -> Result<serde_json::Value, Problem> {
        serde_json::from_str(&self.json_text())
            .map_err(|_| self.problem("holds a number that is too large; quote it"))
    }

    /// Compact JSON, with keys in their order and numbers as they were typed.
    pub(super) fn json_text(&self) -> String {
        let string = |text: &str| serde_json::Value::from(text).to_string();
        match &self.value {
            Value::Null => "null".to_owned(),
            Value::Plain(text) => json_literal(text).unwrap_or_else(|| string(text)),
            Value::Quoted(text) => string(text),
            Value::List(items) => {
                format!("[{}]", items.iter().map(Node::json_text).collect::<Vec<_>>().join(","))
            }
            Value::Map(entries) => {
                let pairs =
                    entries.iter().map(|entry| string(&entry.key) + ":" + &entry.value.json_text());
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
            }
        }
    }

    /// A scalar as it was typed, and anything else as JSON.
    pub(super) fn text_or_json(&self) -> String {
        self.scalar().map_or_else(|| self.json_text(), str::to_owned)
    }
}

/// The boolean or number that unquoted text stands for. `no`, `010` and `0x1f` stay text.
pub(super) fn json_literal(text: &str) -> Option<String> {
    if matches!(text, "true" | "True" | "TRUE" | "false" | "False" | "FALSE") {
        return Some(text.to_ascii_lowercase());
    }
    let is_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
        && serde_json::from_str::<serde_json::Number>(text).is_ok();
    is_number.then(|| text.to_owned())
}
