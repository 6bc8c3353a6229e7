//! The keys of an exploration.

use std::sync::LazyLock;

use super::declared::{FAULT, findings};
use super::{POSITIVE, TARGET};
use crate::plan::{Choice as _, FAULTS, FaultSet, Known};
use crate::scenario::limits;
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Integer, Items, List, Name, Named, Object,
};
use crate::scenario::shape::key;

// The shapes that are made from `plan`'s tables are leaked, as those in `declared` are.
static PATTERN: LazyLock<Shape> = LazyLock::new(|| {
    let types = Choice(Vec::from_iter(FAULTS.iter().map(|fault| fault.name)).leak());
    Either(vec![types, FAULT].leak(), "a fault's type, or a map such as `{ type: http_reset }`")
});

/// Every fault of one type, or one fault.
const FAULT_PATTERN: Shape = Named("fault_pattern", || *PATTERN);

const MUST_SURVIVE: Shape = Object(&[
    key("target", TARGET, "The calls that get the faults.").required(),
    key("faults", List(&FAULT_PATTERN), "By default, every transient one, outages included."),
]);

pub(super) fn explore() -> Shape {
    let known = vec![
        key("finding", findings(Known::can_name), "The finding's code.").required(),
        key("target", TARGET, "The calls whose faults cause it.").required(),
        key("why", Name, "Why it is accepted.").required(),
        key("faults", Items(&FAULT_PATTERN), "The faults that cause it. By default, any."),
    ];
    let known = List(Box::leak(Object(known.leak()).into()));
    let keys = vec![
        key("set", Choice(FaultSet::NAMES), "Which faults and checks. `standard` by default."),
        key("depth", Integer(1, 2), "How many faults one run may hold. 1 by default."),
        key(
            "max_runs",
            POSITIVE,
            "With more plans than this, a fixed sample runs. 500 by default.",
        ),
        key("faults", Items(&FAULT), "Replaces the set's faults."),
        key("jobs", Integer(1, 256), "How many runs go at once. 1 by default."),
        key("shards", Integer(1, limits::SHARDS as i128), "Splits the runs over this many tests."),
        key("target", TARGET, "Limits the calls that get faults."),
        key("skip", List(&TARGET), "Calls that get no faults."),
        key("without", List(&FAULT_PATTERN), "Faults to take out of the set."),
        key("with", List(&FAULT), "Faults to add to the set."),
        key("budget", Duration, "No plan is started after this much real time."),
        key("known", known, "Findings that are shown, and do not fail the test."),
        key("must_survive", List(&MUST_SURVIVE), "Faults on which the workload may not give up."),
    ];
    Object(keys.leak())
}
