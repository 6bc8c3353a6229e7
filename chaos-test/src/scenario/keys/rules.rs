//! The keys of a rule and of its schedule.

use super::{COUNT, FAULT_KINDS, POSITIVE, TARGET, TYPE};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Items, Named, Number, Object, Typed,
};
use crate::scenario::shape::{Key, key};

pub(super) const RULE: Shape = Named("rule", || Typed(&FAULT_KINDS, RULE_KEYS));

const RULE_KEYS: &[Key] = &[
    TYPE,
    key("target", TARGET, "Which requests match. By default, all."),
    key("schedule", SCHEDULE, "Which matches get the fault. By default, the first.")
        .group("schedule"),
    key("trigger", SCHEDULE, "Another name for `schedule`.").group("schedule"),
];

const SCHEDULE: Shape = Named("schedule", || SCHEDULE_FORMS);

const SCHEDULE_FORMS: Shape = Either(
    &[Choice(&["always"]), POSITIVE, Items(&POSITIVE), Object(SCHEDULE_KEYS)],
    "a number, a list of numbers, `always`, or a map such as `{ from: 1, to: 3 }`",
);

const fn form(name: &'static str, shape: Shape, meaning: &'static str) -> Key {
    key(name, shape, meaning).group("form").required()
}

const SCHEDULE_KEYS: &[Key] = &[
    form("occurrence", POSITIVE, "That match alone.").nullable(),
    form("occurrences", Items(&POSITIVE), "Those matches, strictly increasing.").nullable(),
    form("from", POSITIVE, "All matches from this one on."),
    key("to", POSITIVE, "The last match of the range.").needs("from"),
    form("every", POSITIVE, "Every nth match."),
    form("first_attempts", POSITIVE, "The first attempts of every distinct call."),
    form("during", DURING, "An outage, timed from the rule's first match."),
    form("probability", Number, "Above 0 and at most 1, with six decimals at most."),
    key("seed", COUNT, "The probability's own seed.").needs("probability"),
    key("window", WINDOW, "Limits the probability to these matches.").needs("probability"),
];

const DURING: Shape = Object(&[
    key("start", Duration, "When it starts. 0s by default."),
    key("end", Duration, "When it ends.").required(),
]);

const WINDOW: Shape = Object(&[
    key("start_occurrence", POSITIVE, "The first match that may be picked.").required(),
    key("end_occurrence", POSITIVE, "The last one. The run must reach it.").required(),
]);
