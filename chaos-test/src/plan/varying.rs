//! The parts of requests and of the output that vary from run to run, as `log` learns them.
//!
//! They are known by their place and not by their value, so what is learnt also holds for values,
//! and for list items, that no baseline had.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use super::words::{self, is_id_like, prefixes, without_ids};

/// A part of a request, or the workload's output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Field {
    Path,
    Query(String),
    /// A JSON pointer with `*` for each index, or `/name` for a form's field.
    Body(String),
    Output,
}

impl Field {
    pub(crate) fn in_form(name: String) -> Self {
        Self::Body(format!("/{name}"))
    }
}

impl fmt::Display for Field {
    /// A key can itself be an id or a token, which must not be shown.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path => f.write_str("the path"),
            Self::Query(name) => write!(f, "?{}", without_ids(name)),
            Self::Body(pointer) if pointer.is_empty() => f.write_str("the body"),
            Self::Body(pointer) => f.write_str(&without_ids(pointer)),
            Self::Output => f.write_str("the output"),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Varying {
    pub(crate) fields: BTreeMap<Field, Mask>,
    /// How many requests of a baseline differed only in what varies, by their one fingerprint.
    pub(crate) twins: HashMap<[u8; 32], u32>,
}

/// What varies in one field.
#[derive(Clone, PartialEq)]
pub(crate) enum Mask {
    /// With the length of the shortest value that a baseline had.
    Whole(usize),
    Words {
        /// The words that can be a `Place`'s anchor.
        anchors: HashSet<String>,
        places: HashMap<Place, Variation>,
    },
}

/// A word's place in a text: the last fixed word before it, and how many words lie between.
pub(crate) type Place = (String, usize);

/// The words that were seen at a place where some vary.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Variation {
    /// Those that every baseline had, which keep their calls distinct.
    pub(crate) constants: HashSet<String>,
    /// The fixed starts of the others, such as `msg_`.
    pub(crate) prefixes: HashSet<String>,
    /// The length of the shortest of those.
    pub(crate) shortest: Option<usize>,
}

/// Gives each word of one text its place, in order.
pub(crate) struct Places<'a> {
    anchors: &'a HashSet<String>,
    next: Place,
}

impl<'a> Places<'a> {
    pub(crate) fn new(anchors: &'a HashSet<String>) -> Self {
        Self { anchors, next: Place::default() }
    }

    pub(crate) fn of(&mut self, word: &str) -> Place {
        let next = match self.anchors.contains(word) {
            true => (word.to_owned(), 0),
            false => (self.next.0.clone(), self.next.1 + 1),
        };
        std::mem::replace(&mut self.next, next)
    }
}

impl Varying {
    pub(crate) fn in_requests(&self) -> bool {
        self.fields.keys().any(|field| *field != Field::Output)
    }

    /// The field's text with `*` for what varies. None if nothing in it does.
    pub(crate) fn mask(&self, field: &Field, text: &str) -> Option<String> {
        let (anchors, variations) = match self.fields.get(field)? {
            Mask::Whole(shortest) => return is_plausible(text, *shortest).then(|| "*".to_owned()),
            Mask::Words { anchors, places } => (anchors, places),
        };
        let mut places = Places::new(anchors);
        let masked = words::replace(text, |word| variations.get(&places.of(word))?.mask(word));
        (masked != text).then_some(masked)
    }

    /// What is left out, by name and never by value.
    pub(crate) fn names(&self) -> Vec<String> {
        let name = |(field, mask): (&Field, &Mask)| match mask {
            Mask::Whole(_) => field.to_string(),
            Mask::Words { .. } => format!("part of {field}"),
        };
        let mut names: Vec<_> = self.fields.iter().map(name).collect();
        names.dedup();
        names
    }
}

impl Variation {
    fn mask(&self, word: &str) -> Option<String> {
        if self.constants.contains(word) || !is_plausible(word, self.shortest.unwrap_or(0)) {
            return None;
        }
        match prefixes(word).find(|prefix| self.prefixes.contains(*prefix)) {
            Some(prefix) => Some(format!("{prefix}*")),
            // An id of a kind that only a faulted run has.
            None => is_id_like(word).then(|| "*".to_owned()),
        }
    }
}

/// Whether a value can stand where values of at least that length vary. What a bug leaves in place
/// of an id or a time cannot: a word for nothing, the start of an era, or something far too short.
fn is_plausible(value: &str, shortest: usize) -> bool {
    const SHORTEST_ID: usize = 8;
    const TOO_SHORT_FOR_AN_ID: usize = 4;
    const NOTHING: [&str; 7] = ["", "None", "null", "nil", "undefined", "NaN", "[object Object]"];
    let is_nothing = NOTHING.contains(&value)
        || value.starts_with("1970-01-01")
        || value.starts_with("0001-01-01");
    let is_too_short = shortest >= SHORTEST_ID && value.len() <= TOO_SHORT_FOR_AN_ID;
    shortest == 0 || !(is_nothing || is_too_short)
}
