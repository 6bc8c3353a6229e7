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
#[doc = include_str!("keys.md")]
#[proc_macro_attribute]
pub fn chaos_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    let expansion = syn::parse(arguments)
        .and_then(|keys| Ok(expand::tests(&keys, &syn::parse2(item.clone())?)));
    expansion.unwrap_or_else(|error| expand::error(&error, item)).into()
}
