//! The generated tests. They name nothing but `chaos_test`.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Expr, FnArg, ReturnType};

use crate::function::{Function, value_name};
use crate::keys::{Keys, Setting, Value};

pub(crate) fn tests(keys: &Keys, function: &Function) -> TokenStream {
    let Function { attributes, visibility, signature, body } = function;
    let root =
        keys.crate_path.as_ref().map_or_else(|| quote!(::chaos_test), ToTokens::to_token_stream);
    let name = &signature.ident;
    let (cell, path) = (hidden("cell"), hidden("path"));
    let (experiment, workload) =
        (experiment(keys, &root, &cell), workload(keys, function, &root, &cell));
    let is_ignored = attributes.iter().any(|attribute| attribute.path().is_ident("ignore"));
    let run = quote! {
        #signature #body
        #root::macro_support::run(
            #root::macro_support::Site {
                path: #path,
                file: ::core::file!(),
                line: ::core::line!(),
                package: ::core::option_env!("CARGO_PKG_NAME"),
                binary: ::core::option_env!("CARGO_BIN_NAME"),
                is_integration_test: ::core::option_env!("CARGO_TARGET_TMPDIR").is_some(),
                is_ignored: #is_ignored,
            },
            move || #experiment,
            #workload,
        )
    };
    let axes: Vec<_> = keys.axes().collect();
    if axes.is_empty() {
        let own_path = test_path(name);
        return quote! {
            #(#attributes)*
            #[::core::prelude::v1::test]
            #visibility fn #name() {
                let #path = #own_path;
                #run
            }
        };
    }
    // The values stay in the user's own module, where their names mean what the user meant.
    let (lints, for_tests): (Vec<_>, Vec<_>) =
        attributes.iter().partition(|attribute| is_lint(attribute));
    let count = axes.len();
    let cells = cells(name, &axes, &for_tests, &[]);
    quote! {
        #(#lints)*
        #[cfg_attr(not(test), allow(dead_code))]
        fn #name(#cell: [usize; #count], #path: &'static str) {
            #run
        }
        #visibility mod #name {
            #cells
        }
    }
}

/// The error, and the item too, so that an editor still sees it and no other error follows.
pub(crate) fn error(error: &syn::Error, item: TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    quote!(#error #[allow(unused)] #item)
}

fn hidden(name: &str) -> Ident {
    Ident::new(&format!("chaos_test_{name}"), Span::mixed_site())
}

fn test_path(name: &Ident) -> TokenStream {
    quote!(::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)))
}

fn is_lint(attribute: &Attribute) -> bool {
    ["allow", "expect", "warn", "deny", "forbid"]
        .iter()
        .any(|level| attribute.path().is_ident(level))
}

/// Each setting with the index that its axis has in a cell, if it is one.
fn numbered(keys: &Keys) -> impl Iterator<Item = (usize, &Setting)> {
    keys.settings.iter().scan(0, |axes, setting| {
        let axis = *axes;
        *axes += usize::from(setting.value.axis().is_some());
        Some((axis, setting))
    })
}

/// Evaluates the one of `choices` that the cell has on this axis.
fn choice(cell: &Ident, axis: usize, choices: impl Iterator<Item = TokenStream>) -> TokenStream {
    let arms = choices.enumerate().map(|(index, choice)| quote!(#index => #choice,));
    quote!(match #cell[#axis] { #(#arms)* _ => ::core::unreachable!() })
}

fn experiment(keys: &Keys, root: &TokenStream, cell: &Ident) -> TokenStream {
    let built = hidden("experiment");
    let steps = numbered(keys).filter_map(|(axis, Setting { key, value })| match value {
        Value::One(value) => Some(quote!(#built.#key(#value))),
        Value::Each(values) => {
            Some(choice(cell, axis, values.iter().map(|(_, value)| quote!(#built.#key(#value)))))
        }
        Value::Passed(_) => None,
    });
    quote!({
        let #built = #root::Experiment::new();
        #(let #built = #steps;)*
        #built
    })
}

/// The value that the matrix gives this parameter, if it does.
fn passed(keys: &Keys, argument: &FnArg, cell: &Ident) -> Option<TokenStream> {
    let name = value_name(argument)?;
    numbered(keys).find_map(|(axis, setting)| match &setting.value {
        Value::Passed(values) if setting.key == *name => {
            Some(choice(cell, axis, values.iter().map(|(_, value)| quote!(#value))))
        }
        _ => None,
    })
}

/// A wrong argument or return type is reported at the user's own type.
fn workload(keys: &Keys, function: &Function, root: &TokenStream, cell: &Ident) -> TokenStream {
    let signature = &function.signature;
    let (name, chaos) = (&signature.ident, hidden("chaos"));
    let arguments = signature.inputs.iter().map(|argument| {
        let span =
            if let FnArg::Typed(typed) = argument { typed.ty.span() } else { argument.span() };
        let chaos = Ident::new(&chaos.to_string(), chaos.span().located_at(span));
        passed(keys, argument, cell).unwrap_or_else(|| chaos.into_token_stream())
    });
    let span = match &signature.output {
        ReturnType::Type(_, output) => output.span(),
        ReturnType::Default => name.span(),
    };
    let relocated = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    let root: TokenStream = root.clone().into_iter().map(relocated).collect();
    let kind = if signature.asyncness.is_some() { "asynchronous" } else { "blocking" };
    let wrapper = Ident::new(kind, span);
    quote_spanned!(span=> #root::macro_support::#wrapper(move |#chaos: #root::Chaos| #name(#(#arguments),*)))
}

/// One module for each value of every axis but the last, and one test for each value of that.
fn cells(
    function: &Ident,
    axes: &[&[(Ident, Expr)]],
    attributes: &[&Attribute],
    chosen: &[usize],
) -> TokenStream {
    let items = axes[chosen.len()].iter().enumerate().map(|(index, (name, _))| {
        let chosen = [chosen, &[index]].concat();
        if chosen.len() < axes.len() {
            let inner = cells(function, axes, attributes, &chosen);
            return quote!(mod #name { #inner });
        }
        let (up, path) = (axes.iter().map(|_| quote!(super::)), test_path(name));
        quote! {
            #(#attributes)*
            #[::core::prelude::v1::test]
            fn #name() {
                #(#up)* #function([#(#chosen),*], #path);
            }
        }
    });
    // Another macro's attribute on the tests must still resolve.
    quote!(#[allow(unused_imports)] use super::*; #(#items)*)
}
