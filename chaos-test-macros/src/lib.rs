//! The `#[chaos_test]` attribute. Depend on `chaos-test`, which re-exports it.

mod expand;
mod function;
mod keys;
mod naming;

use proc_macro::TokenStream;

/// Makes a function a test that runs behind an injecting proxy, and asserts the verdict.
///
/// The function is `async` or blocking, takes `Chaos` or nothing, and returns `()` or a `Result`
/// whose two sides are `Debug`. Each key but `matrix` and `crate` is the `Experiment` method of
/// that name, and its value is an ordinary expression, evaluated afresh for each run.
///
/// | Key | Value | Default |
/// |---|---|---|
/// | `fault`, `schedule`, `target` | The one rule of a simple test | no fault; first match; every request |
/// | `rule` (repeats) | `Rule::new(fault).target(..).schedule(..)` | |
/// | `mock` (repeats) | A `wiremock::Mock`, several, or a preset | `200 {}` for everything |
/// | `upstream` | The URL of a real service | |
/// | `dependency` (repeats) | `Dependency::new("llm").mock(..)` | one unnamed dependency |
/// | `expect` | An `Expect` | `Expect::survives()` |
/// | `same_call` | A `SameCall` | |
/// | `clock` | `Clock::Real` or `Clock::Virtual` | real |
/// | `timeout` | The workload's deadline, in real time | 60 s |
/// | `seed` | Seeds every random choice | 0 |
/// | `max_requests` | The run stops past it | 100,000 |
/// | `worker_threads` | Threads of a multi-thread runtime | one thread |
/// | `dry_run` | Log what would be injected, and inject nothing | `false` |
/// | `explore` | An `Explore` | |
/// | `matrix(key = [..], ..)` | One test for each combination, named by its labels or tokens | |
/// | `crate` | The path of a renamed or re-exported `chaos_test` | |
#[proc_macro_attribute]
pub fn chaos_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let expansion = syn::parse(arguments)
        .and_then(|keys| Ok(expand::tests(&keys, &syn::parse2(item.clone())?)));
    expansion.unwrap_or_else(|error| expand::error(&error, item)).into()
}
