//! The keys of faults, checks and settings, made from their declarations in `plan`.

use std::sync::LazyLock;

use super::{COUNT, POSITIVE, SECRET_PAIRS, TARGET, TYPE};
use crate::plan::{
    CHECKS, Choice as _, FAULTS, Form, Outcome, Parameter, Plan, Provider, Reason, StreamAt, Unit,
};
use crate::scenario::shape::Shape::{
    self, Choice, Duration, Either, Flag, Integer, Items, Json, List, Name, Named, Number, Object,
    Secret, Text, Typed,
};
use crate::scenario::shape::{Key, Kind, key, kind};

/// The statuses 1 to 16.
pub(in crate::scenario) const GRPC_CODES: [&str; 16] = [
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

// These tables are built once, and leaked since a `Shape` holds only `'static` references.
pub(in crate::scenario) static FAULT_KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    FAULTS.iter().map(|fault| kind(fault.name, fault.meaning, keys(fault.parameters))).collect()
});

/// A fault with no target or schedule of its own.
pub(super) const FAULT: Shape = Named("fault", || Typed(&FAULT_KINDS, &[TYPE]));

pub(super) fn settings() -> &'static [Key] {
    let mut all: Vec<_> = Plan::default().settings().iter().map(|slot| slot.parameter).collect();
    all.retain(|setting| !setting.meaning.is_empty());
    // Messages list `seed` before `timeout`, and a pasted attribute has them the other way round.
    let at = |key| all.iter().position(|setting| setting.key == key).expect("it is a setting");
    let (seed, timeout) = (at("seed"), at("timeout"));
    all.swap(seed, timeout);
    keys(&all)
}

/// The codes of the reasons that are wanted.
pub(super) fn findings(is_wanted: fn(Reason) -> bool) -> Shape {
    let wanted = Reason::ALL.iter().filter(|reason| is_wanted(**reason));
    Choice(Vec::from_iter(wanted.map(|reason| reason.code())).leak())
}

pub(super) fn expect() -> Shape {
    let outcomes = Choice(Outcome::PLAIN.map(Outcome::name).to_vec().leak());
    let allowed = List(Box::leak(findings(|it| Reason::ON_BY_DEFAULT.contains(&it)).into()));
    let mut all = vec![
        key("outcome", outcomes, "How the run ends. `survives` by default.").group("outcome"),
        key(
            "fails_with",
            findings(Reason::is_finding),
            "A negative control: the run gets this finding.",
        )
        .group("outcome"),
        key("allow", allowed, "Turns off checks that are on by default."),
        key("pair_each_failure", Flag, "Asks for one success for each failure."),
    ];
    for check in CHECKS {
        let value = match check.parameters {
            [] => Flag,
            [only] => shape(only.form),
            several => Object(keys(several)),
        };
        all.push(key(check.name, value, check.meaning));
    }
    Object(all.leak())
}

fn keys(parameters: &[Parameter]) -> &'static [Key] {
    parameters.iter().flat_map(spellings).collect::<Vec<_>>().leak()
}

/// A parameter's own key, and any that may stand in for it.
fn spellings(&Parameter { key: name, required, form, meaning, .. }: &Parameter) -> Vec<Key> {
    let own = Key { required, ..key(name, shape(form), meaning).group(name) };
    let in_unit = |suffix, shape, unit| Key {
        name: format!("{name}_{suffix}").leak(),
        meaning: format!("`{name}`, in {unit}.").leak(),
        shape,
        ..own
    };
    match (form, form.unit()) {
        (_, Some(Unit::Millis)) => vec![own, in_unit("ms", COUNT, "milliseconds")],
        (_, Some(Unit::Seconds)) => vec![own, in_unit("seconds", Number, "seconds")],
        (Form::StreamAt, _) => {
            let meaning = "How many events get through.";
            vec![Key { name: "after_events", shape: COUNT, meaning, ..own }, own]
        }
        _ => vec![own],
    }
}

fn shape(form: Form) -> Shape {
    const STREAM_POINT: Shape = Either(
        &[Choice(&StreamAt::NAMES), COUNT],
        "`tool_arguments`, `before_end` or a number of events",
    );
    match form {
        Form::Duration(_) | Form::PositiveDuration(_) => Duration,
        Form::Integer(least, most) => Integer(least, most),
        Form::Size(..) => POSITIVE,
        Form::GrpcCode => Either(
            &[Choice(&GRPC_CODES), Integer(1, 16)],
            "a name such as `UNAVAILABLE`, or its number",
        ),
        Form::Number => Number,
        Form::Flag => Flag,
        Form::Text => Name,
        Form::SecretText => Secret(&Name),
        Form::Texts => Items(&Name),
        Form::ExitCodes => Items(&Integer(1, 255)),
        Form::JsonPointer => Text,
        Form::Body => Secret(&Json),
        Form::Headers => SECRET_PAIRS,
        Form::Choice(Provider::NAMES, _) => Named("provider", || Choice(Provider::NAMES)),
        Form::Choice(names, _) => Choice(names),
        Form::StreamAt => Named("stream_point", || STREAM_POINT),
        Form::Faults => Items(&FAULT),
        Form::Target => TARGET,
        Form::Targets => Either(&[TARGET, Items(&TARGET)], "a target, or a list of targets"),
    }
}
