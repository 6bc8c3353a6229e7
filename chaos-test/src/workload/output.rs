//! What a function returns, as the log keeps it.

use std::fmt::Debug;

use crate::log::WorkloadEnd;

/// What a workload may return: `()`, or a `Result` whose two sides are `Debug`.
///
/// `Ok` is success and `Err` is a reported failure. The trait is sealed.
///
/// ```
/// use chaos_test::prelude::*;
///
/// assert!(Experiment::new().run_blocking(|_| ())?.expectation_met());
/// let failed = Experiment::new().run_blocking(|_| "seven".parse::<u32>())?;
/// assert_eq!(failed.reason(), Reason::WorkloadFailed);
/// # anyhow::Ok(())
/// ```
#[diagnostic::on_unimplemented(
    message = "a workload cannot return `{Self}`",
    label = "expected `()` or `Result<T, E>`, where `T` and `E` are `Debug`"
)]
pub trait WorkloadOutput {
    #[doc(hidden)]
    fn into_text(self) -> Text;
}

/// It cannot be named outside the crate, which seals the trait.
#[allow(missing_debug_implementations, unreachable_pub)]
pub struct Text(Result<String, String>);

impl WorkloadOutput for () {
    fn into_text(self) -> Text {
        Text(Ok("()".to_owned()))
    }
}

impl<T: Debug, E: Debug> WorkloadOutput for Result<T, E> {
    fn into_text(self) -> Text {
        Text(self.map(|value| format!("{value:?}")).map_err(|error| format!("{error:?}")))
    }
}

pub(crate) fn end_of(output: impl WorkloadOutput) -> WorkloadEnd {
    match output.into_text().0 {
        Ok(output) => WorkloadEnd::Returned { output },
        Err(mut error) => {
            // anyhow adds a backtrace under RUST_BACKTRACE, which must not change a verdict.
            error.truncate(error.find("\n\nStack backtrace:").unwrap_or(error.len()));
            WorkloadEnd::Failed { error }
        }
    }
}
