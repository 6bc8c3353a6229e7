//! The `#[chaos_test]` attribute. Depend on `chaos-test`, which re-exports it.

mod expand;
mod function;
mod keys;
mod naming;

use function::Function;
use keys::Keys;
use proc_macro::TokenStream;
use syn::parse::{ParseStream, Parser};

/// Makes a function a test that runs behind an injecting proxy, and asserts the verdict.
///
/// The function is `async` or blocking, takes `Chaos` or nothing, and returns `()` or a `Result`
/// whose two sides are `Debug`. Each key but `matrix` and `crate` is the `Experiment` method of
/// that name, and its value is an ordinary expression, evaluated afresh for each run.
///
/// An axis of the matrix that has the name of one of the function's parameters is passed to it,
/// even if a key has that name too.
///
#[doc = include_str!("keys.md")]
#[proc_macro_attribute]
pub fn chaos_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let expansion = syn::parse2(item.clone()).and_then(|function: Function| {
        let parameters = function.value_names();
        let keys =
            Parser::parse(|input: ParseStream<'_>| Keys::parse(input, &parameters), arguments)?;
        function.check_arguments(|name| keys.passes(name))?;
        Ok(expand::tests(&keys, &function))
    });
    expansion.unwrap_or_else(|error| expand::error(&error, item)).into()
}
