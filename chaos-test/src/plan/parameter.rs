//! The terms in which faults, checks and settings declare their parameters.
//!
//! Validation, the scenario file's keys, its reader and writer, reports and the text to paste all
//! work from these, so none of them has a case for each fault, check or setting.

use std::marker::PhantomData;
use std::time::Duration;

use super::error::{self, Error, in_range, json_pointer, require, response_header, sane_duration};
use super::{StreamAt, Target};

/// One row of the table of faults, or of checks.
pub(crate) struct Declaration<Build> {
    /// The Rust method, which is also the name in YAML and in reports.
    pub(crate) name: &'static str,
    pub(crate) meaning: &'static str,
    pub(crate) parameters: &'static [Parameter],
    /// Passes arguments to the public methods. Each required one must be there.
    pub(crate) build: Build,
}

/// A parameter whose values have the type `T` in Rust. A table drops `T` once it has checked it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Parameter<T = ()> {
    pub(crate) key: &'static str,
    pub(crate) required: bool,
    /// In Rust, its method takes no argument and sets it.
    pub(crate) is_switch: bool,
    pub(crate) form: Form,
    /// Its description in the schema. With none, a setting is no key of a scenario file.
    pub(crate) meaning: &'static str,
    rust_type: PhantomData<T>,
}

/// What a parameter accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// With a unit, YAML also takes a bare number under `<key>_ms` or `<key>_seconds`.
    Duration(Option<Unit>),
    PositiveDuration(Option<Unit>),
    /// The least and the greatest.
    Integer(i128, i128),
    /// The same, where the schema promises only a positive number.
    Size(i128, i128),
    GrpcCode,
    Number,
    Flag,
    /// Text that is not empty.
    Text,
    /// The same, hidden when a message quotes the file.
    SecretText,
    /// A list of such texts, which is not empty.
    Texts,
    /// The same of codes with which a command can fail.
    ExitCodes,
    JsonPointer,
    /// A response's body, which no report may hold.
    Body,
    Headers,
    /// The name in YAML and the path in Rust of each variant of an enum.
    Choice(&'static [&'static str], &'static [&'static str]),
    StreamAt,
    Faults,
    Target,
    /// In YAML, a list of targets repeats the check.
    Targets,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Millis,
    Seconds,
}

/// The value of any parameter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Duration(Duration),
    Integer(i128),
    Number(f64),
    Flag(bool),
    Text(String),
    Texts(Vec<String>),
    ExitCodes(Vec<i32>),
    Headers(Vec<(String, String)>),
    Choice { name: &'static str, path: &'static str },
    StreamAt(StreamAt),
    Faults(Vec<Invocation>),
    Target(Target),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Argument {
    pub(crate) parameter: Parameter,
    pub(crate) value: Value,
}

/// A fault or a check as it is written: its name, the required arguments, then any options.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Invocation {
    pub(crate) name: &'static str,
    pub(crate) arguments: Vec<Argument>,
}

impl<T> Parameter<T> {
    /// The table gives it its key.
    pub(super) const fn new(form: Form, meaning: &'static str) -> Self {
        Self { key: "", required: false, is_switch: false, form, meaning, rust_type: PhantomData }
    }

    pub(super) const fn named(self, key: &'static str, required: bool) -> Parameter {
        let is_private = matches!(self.form, Form::Body | Form::Headers);
        assert!(!(required && is_private), "a pasted failure leaves it out, so make it an option");
        Parameter { key, required, ..Parameter::new(self.form, self.meaning) }
    }

    pub(super) const fn into_switch(self) -> Self {
        Self { is_switch: true, ..self }
    }
}

pub(super) const fn duration(meaning: &'static str) -> Parameter<Duration> {
    Parameter::new(Form::Duration(None), meaning)
}

pub(super) const fn positive_duration(meaning: &'static str) -> Parameter<Duration> {
    Parameter::new(Form::PositiveDuration(None), meaning)
}

pub(super) const fn at_least(least: u64, meaning: &'static str) -> Parameter<u64> {
    Parameter::new(Form::Integer(least as i128, u64::MAX as i128), meaning)
}

pub(super) const fn flag(meaning: &'static str) -> Parameter<bool> {
    Parameter::new(Form::Flag, meaning)
}

impl Form {
    pub(crate) fn unit(self) -> Option<Unit> {
        if let Self::Duration(unit) | Self::PositiveDuration(unit) = self { unit } else { None }
    }
}

impl Argument {
    /// An error names `key`.
    pub(super) fn validate(&self, key: &'static str) -> Result<(), Error> {
        let within = |number: &i128, least, most| {
            in_range(*number, least, most).map_err(|problem| Error::invalid(key, problem))
        };
        match (&self.value, self.parameter.form) {
            (Value::Duration(wait), Form::PositiveDuration(_)) => {
                error::positive_duration(key, *wait)
            }
            (Value::Duration(wait), _) => sane_duration(key, *wait),
            (Value::Integer(number), Form::Integer(least, most) | Form::Size(least, most)) => {
                within(number, least, most)
            }
            (Value::Integer(code), Form::GrpcCode) => within(code, 1, 16),
            (Value::Text(pointer), Form::JsonPointer) => json_pointer(key, pointer),
            (Value::Text(text), Form::Text | Form::SecretText) => {
                require(!text.is_empty(), key, "must not be empty")
            }
            (Value::Texts(texts), _) => {
                require(!texts.is_empty(), key, "must hold at least one text")?;
                require(texts.iter().all(|text| !text.trim().is_empty()), key, "a text is empty")
            }
            (Value::ExitCodes(codes), _) => {
                require(!codes.is_empty(), key, "must hold at least one exit code")?;
                codes.iter().try_for_each(|code| within(&i128::from(*code), 1, 255))
            }
            (Value::Headers(headers), _) => {
                headers.iter().try_for_each(|(name, value)| response_header(name, value))
            }
            (Value::Target(target), _) => target.validate(),
            _ => Ok(()),
        }
    }
}
