//! Converts between the Rust type of a parameter and a `Value`.

use std::time::Duration;

use super::parameter::{Argument, Form, Parameter, Value};
use super::{StreamAt, Target};

/// A type that a parameter can have.
pub(crate) trait Typed: Sized {
    fn to_value(&self) -> Value;
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! typed {
    ($($variant:ident($type:ty)),*) => {$(
        impl Typed for $type {
            fn to_value(&self) -> Value {
                Value::$variant(self.clone().into())
            }

            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { inner.try_into().ok() } else { None }
            }
        }
    )*};
}

typed!(Integer(u16), Integer(u64), Integer(i32), Integer(i64), Number(f64), Duration(Duration));
typed!(
    Flag(bool),
    Text(String),
    Texts(Vec<String>),
    ExitCodes(Vec<i32>),
    Headers(Vec<(String, String)>),
    StreamAt(StreamAt),
    Target(Target)
);

/// An enum whose variants have names in YAML, and paths in Rust. `choices!` implements it.
pub(crate) trait Choice: Copy + PartialEq + 'static {
    const VARIANTS: &[Self];
    const NAMES: &[&str];
    const PATHS: &[&str];
}

/// Names each variant of an enum. One that is left out is a compile error.
macro_rules! choices {
    ($type:ident { $($variant:ident: $name:literal),* $(,)? }) => {
        #[allow(dead_code, reason = "not every enum needs both")]
        impl $type {
            pub(crate) const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }

        impl $crate::plan::Choice for $type {
            const VARIANTS: &[Self] = &Self::ALL;
            const NAMES: &[&str] = &[$($name),*];
            const PATHS: &[&str] = &[$(concat!(stringify!($type), "::", stringify!($variant))),*];
        }
    };
}
pub(super) use choices;

pub(super) const fn choice<T: Choice>(meaning: &'static str) -> Parameter<T> {
    Parameter::new(Form::Choice(T::NAMES, T::PATHS), meaning)
}

impl<T: Choice> Typed for T {
    fn to_value(&self) -> Value {
        let index = T::VARIANTS.iter().position(|variant| variant == self).expect("all are listed");
        Value::Choice { name: T::NAMES[index], path: T::PATHS[index] }
    }

    fn from_value(value: Value) -> Option<Self> {
        T::VARIANTS.iter().copied().find(|variant| variant.to_value() == value)
    }
}

/// A field that stores a parameter, as its type or an `Option` of that.
pub(crate) trait Field {
    fn get(&self) -> Option<Value>;
    fn set(&mut self, value: Value);
}

impl<T: Typed> Field for T {
    fn get(&self) -> Option<Value> {
        Some(self.to_value())
    }

    fn set(&mut self, value: Value) {
        *self = T::from_value(value).expect(MISMATCH);
    }
}

impl<T: Typed> Field for Option<T> {
    fn get(&self) -> Option<Value> {
        self.as_ref().map(T::to_value)
    }

    fn set(&mut self, value: Value) {
        *self = Some(T::from_value(value).expect(MISMATCH));
    }
}

/// Has the compiler check that a field suits a `Parameter<T>`.
pub(super) trait Holds<T>: Field {}
impl<T: Typed> Holds<T> for T {}
impl<T: Typed> Holds<T> for Option<T> {}

const MISMATCH: &str = "a parameter's form suits its Rust type";

/// A parameter, and the field of one fault or plan that stores it.
pub(crate) struct Slot<'a> {
    pub(crate) parameter: Parameter,
    pub(crate) field: &'a mut dyn Field,
}

impl Slot<'_> {
    pub(super) fn argument(&self) -> Option<Argument> {
        Some(Argument { parameter: self.parameter, value: self.field.get()? })
    }
}

impl<T: Typed> Parameter<T> {
    pub(super) fn required<'a>(self, key: &'static str, field: &'a mut impl Holds<T>) -> Slot<'a> {
        Slot { parameter: self.named(key, true), field }
    }

    pub(super) fn option<'a>(self, key: &'static str, field: &'a mut impl Holds<T>) -> Slot<'a> {
        Slot { parameter: self.named(key, false), field }
    }

    pub(super) fn switch<'a>(self, key: &'static str, field: &'a mut impl Holds<T>) -> Slot<'a> {
        Slot { parameter: self.named(key, false).into_switch(), field }
    }

    /// The argument that was given under `key`, if any.
    pub(super) fn find(self, key: &str, given: &[Argument]) -> Option<T> {
        let argument = given.iter().find(|argument| argument.parameter.key == key)?;
        Some(T::from_value(argument.value.clone()).expect(MISMATCH))
    }
}

/// The options in `slots` that differ from the same options in `defaults`.
pub(super) fn changed_options(slots: &[Slot<'_>], defaults: &[Slot<'_>]) -> Vec<Argument> {
    let options = slots.iter().zip(defaults).filter(|(slot, _)| !slot.parameter.required);
    let changed = options.filter(|(slot, default)| slot.field.get() != default.field.get());
    changed.filter_map(|(slot, _)| slot.argument()).collect()
}
