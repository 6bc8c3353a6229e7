//! The annotated function. Its body is left unparsed, so that rustc reports what is wrong in it.

use proc_macro2::{Ident, TokenStream};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, Pat, Result, Signature, Type, Visibility};

const SHAPE: &str = "a chaos test is `fn` or `async fn`, takes `chaos: Chaos` or nothing, and returns `()` or a `Result`";

pub(crate) struct Function {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) body: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let signature = input.parse().map_err(|error: Error| Error::new(error.span(), SHAPE))?;
        let function = Self { attributes, visibility, signature, body: input.parse()? };
        function.check()?;
        Ok(function)
    }
}

impl Function {
    fn check(&self) -> Result<()> {
        let signature = &self.signature;
        if let Some(attribute) = self.attributes.iter().find(|attribute| makes_a_test(attribute)) {
            return Err(Error::new_spanned(
                attribute,
                "`#[chaos_test]` makes the test and its runtime; remove this attribute",
            ));
        }
        if !signature.generics.params.is_empty() {
            return refuse(&signature.generics, "it cannot be generic");
        }
        Ok(())
    }

    /// The parameters that an axis of the matrix may be named after.
    pub(crate) fn value_names(&self) -> Vec<Ident> {
        self.signature.inputs.iter().filter_map(value_name).cloned().collect()
    }

    /// But for those that the matrix gives, it may have one: the `Chaos`.
    pub(crate) fn check_arguments(&self, is_given: impl Fn(&Ident) -> bool) -> Result<()> {
        let inputs = self.signature.inputs.iter();
        let others: Vec<_> = inputs.filter(|it| !value_name(it).is_some_and(&is_given)).collect();
        match others[..] {
            [first, second, ..] => {
                let extra = if is_chaos(second) && !is_chaos(first) { first } else { second };
                let help = "any other parameter needs an axis of its name, as in `matrix(stream = [true, false])`";
                Err(Error::new_spanned(extra, format!("one argument too many: {SHAPE}; {help}")))
            }
            [FnArg::Receiver(receiver)] => refuse(receiver, "it cannot be a method"),
            [FnArg::Typed(argument)]
                if matches!(*argument.ty, Type::Reference(_) | Type::ImplTrait(_)) =>
            {
                refuse(&argument.ty, "take `Chaos` by value")
            }
            _ => Ok(()),
        }
    }
}

fn refuse(tokens: &dyn quote::ToTokens, what: &str) -> Result<()> {
    Err(Error::new_spanned(tokens, format!("{what}: {SHAPE}")))
}

/// None for the `Chaos`, whatever it is called, and for a pattern.
pub(crate) fn value_name(argument: &FnArg) -> Option<&Ident> {
    let FnArg::Typed(typed) = argument else { return None };
    let Pat::Ident(pattern) = &*typed.pat else { return None };
    (!is_chaos(argument)).then_some(&pattern.ident)
}

fn is_chaos(argument: &FnArg) -> bool {
    let FnArg::Typed(typed) = argument else { return false };
    let Type::Path(path) = &*typed.ty else { return false };
    path.path.segments.last().is_some_and(|segment| segment.ident == "Chaos")
}

fn makes_a_test(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last().map(|segment| &segment.ident);
    name.is_some_and(|name| name == "test" || name == "chaos_test")
}
