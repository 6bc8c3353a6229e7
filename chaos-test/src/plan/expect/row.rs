//! Expands the table of checks.
//!
//! A row with no `Expect` method, or with no function in `judge`, is a compile error, and so is a
//! type that differs between them.

macro_rules! checks {
    ($(
        $variant:ident $name:ident($($argument:ident: $type:ty = $parameter:expr),*)
        $meaning:literal;
    )*) => {
        /// A check that a test asked for.
        #[derive(Clone, Debug)]
        pub(crate) enum Check {
            $($variant($($type),*),)*
            Custom(CustomCheck),
            /// Always holds. It keeps the place of a check, since a log knows checks by index.
            SetAside,
        }

        pub(crate) const CHECKS: &[Declaration<fn(Expect, &[Argument]) -> Expect>] = &[$(Declaration {
            name: stringify!($name),
            meaning: $meaning,
            parameters: &[$(Parameter::<$type>::named($parameter, stringify!($argument), true)),*],
            build: |expect, _given| expect.$name($(
                Parameter::<$type>::find($parameter, stringify!($argument), _given).expect("required")
            ),*),
        }),*];

        impl Check {
            /// Its `Expect` method, which is also its YAML key.
            pub(crate) fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant(..) => stringify!($name),)*
                    Self::Custom(_) | Self::SetAside => "check",
                }
            }

            /// `None` if it cannot be written down, as a closure cannot.
            pub(crate) fn invocation(&self) -> Option<Invocation> {
                let arguments = match self {
                    $(Self::$variant($($argument),*) => vec![$(Argument {
                        parameter: Parameter::<$type>::named($parameter, stringify!($argument), true),
                        value: $argument.to_value(),
                    }),*],)*
                    Self::Custom(_) | Self::SetAside => return None,
                };
                Some(Invocation { name: self.key(), arguments })
            }

            /// The target against which the proxy matches each request for this check.
            pub(crate) fn target(&self) -> Option<&Target> {
                match self {
                    $(Self::$variant($($argument),*) => {
                        None$(.or(<dyn Any>::downcast_ref($argument)))*
                    })*
                    Self::Custom(_) | Self::SetAside => None,
                }
            }
        }

        /// Calls the function in scope that has the check's name, with `$case` and the arguments.
        macro_rules! call_by_name {
            ($check:expr, $case:expr) => {
                match $check.clone() {
                    $(Check::$variant($($argument),*) => $name($case $(, $argument)*),)*
                    Check::Custom(check) => custom($case, &check),
                    Check::SetAside => Ok(Vec::new()),
                }
            };
        }
        pub(crate) use call_by_name;
    };
}
pub(super) use checks;
