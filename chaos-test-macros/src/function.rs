//! The annotated function. Its body is left unparsed, so that rustc reports what is wrong in it.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, Result, Signature, Type, Visibility};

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
        let refuse = |tokens: &dyn quote::ToTokens, what: &str| {
            Err(Error::new_spanned(tokens, format!("{what}: {SHAPE}")))
        };
        if let Some(attribute) = self.attributes.iter().find(|attribute| makes_a_test(attribute)) {
            return Err(Error::new_spanned(
                attribute,
                "`#[chaos_test]` makes the test and its runtime; remove this attribute",
            ));
        }
        if !signature.generics.params.is_empty() {
            return refuse(&signature.generics, "it cannot be generic");
        }
        if let Some(extra) = signature.inputs.iter().nth(1) {
            return refuse(extra, "one argument too many");
        }
        match signature.inputs.first() {
            Some(FnArg::Receiver(receiver)) => refuse(receiver, "it cannot be a method"),
            Some(FnArg::Typed(argument))
                if matches!(*argument.ty, Type::Reference(_) | Type::ImplTrait(_)) =>
            {
                refuse(&argument.ty, "take `Chaos` by value")
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn makes_a_test(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last().map(|segment| &segment.ident);
    name.is_some_and(|name| name == "test" || name == "chaos_test")
}
