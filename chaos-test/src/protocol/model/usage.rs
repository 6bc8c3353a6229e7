//! Counts of tokens, as a provider reports them or as they are estimated.

use serde_json::Value;

use crate::protocol::json;

/// Token counts, where they were reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) input: Option<u64>,
    pub(crate) output: Option<u64>,
}

impl Usage {
    /// Adds up the named counts of a usage object.
    pub(super) fn read(usage: &Value, input: &[&str], output: &[&str]) -> Self {
        let sum = |keys: &[&str]| {
            keys.iter().filter_map(|key| usage[key].as_u64()).reduce(u64::saturating_add)
        };
        Self { input: sum(input), output: sum(output) }
    }

    /// A stream's counts are running totals, so the later ones win.
    pub(crate) fn updated_by(self, later: Self) -> Self {
        Self { input: later.input.or(self.input), output: later.output.or(self.output) }
    }

    pub(crate) fn total(self) -> u64 {
        self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0))
    }
}

/// The usual rule of thumb: four bytes make a token.
pub(crate) fn tokens_in(bytes: u64) -> u64 {
    bytes.div_ceil(4)
}

pub(crate) fn estimate_tokens(value: &Value) -> u64 {
    let mut bytes = 0;
    json::visit_strings("", value, &mut |_, line| bytes += line.len() as u64 + 1);
    tokens_in(bytes)
}
