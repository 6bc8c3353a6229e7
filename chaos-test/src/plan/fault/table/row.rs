//! Expands the table of faults. Only a macro can make one list both enumerable and exhaustive.
//!
//! A variant with no row, a field with no parameter, a row with no constructor or option method,
//! and a type that differs between any of them are all compile errors.

macro_rules! faults {
    ($(
        $name:ident($($argument:ident: $required:expr),*) $(.$option:ident($optional:expr))*
        $(with $switch:ident($flag:expr))*
        $(+ $shared:ident)* $meaning:literal $kind:pat => $behaviour:expr;
    )*) => {
        pub(crate) const FAULTS: &[super::FaultDeclaration] = &[$(super::FaultDeclaration {
            name: stringify!($name),
            meaning: $meaning,
            parameters: &[
                $($required.named(stringify!($argument), true),)*
                $($optional.named(stringify!($option), false),)*
                $($flag.named(stringify!($switch), false).into_switch(),)*
                $($shared().named(stringify!($shared), false),)*
            ],
            build: |_given| {
                Fault::$name($($required.find(stringify!($argument), _given).expect("required")),*)
                    $(.with_some($optional.find(stringify!($option), _given), Fault::$option))*
                    $(.with_some(
                        $flag.find(stringify!($switch), _given).filter(|is_on| *is_on),
                        |fault, _| fault.$switch(),
                    ))*
                    $(.with_some($shared().find(stringify!($shared), _given), Fault::$shared))*
            },
        }),*];

        #[allow(unused_variables)]
        impl Fault {
            /// The constructor's name, which is also the YAML `type` and the name in reports.
            pub(crate) fn name(&self) -> &'static str {
                match &self.kind {
                    $($kind => stringify!($name),)*
                }
            }

            pub(crate) fn behaviour(&self) -> Behaviour {
                match &self.kind {
                    $($kind => $behaviour,)*
                }
            }

            #[deny(unused_variables)]
            pub(super) fn slots(&mut self) -> Vec<crate::plan::Slot<'_>> {
                match self {
                    $(Self { kind: $kind, $($shared,)* .. } => vec![
                        $($required.required(stringify!($argument), $argument),)*
                        $($optional.option(stringify!($option), $option),)*
                        $($flag.switch(stringify!($switch), $switch),)*
                        $(self::$shared().option(stringify!($shared), $shared),)*
                    ],)*
                }
            }
        }
    };
}
pub(super) use faults;
