//! Names for the matrix values that have no label.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::Expr;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

const LONGEST_NAME: usize = 64;

/// `Fault::http_error(503)` gives `http_error_503`, and `schedule = 1..=3` gives `schedule_1_to_3`.
pub(crate) fn from_tokens(key: &Ident, value: &Expr) -> Ident {
    let text = value
        .to_token_stream()
        .to_string()
        .replace("..=", " to ")
        .replace("..", " until ")
        .replace(" ::", "::");
    let is_separator = |character: char| !(character.is_ascii_alphanumeric() || character == ':');
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    // The type before `::` is the same for every value, and says nothing.
    let words = words
        .filter_map(|word| word.rsplit("::").next())
        .flat_map(|word| word.split(':'))
        .filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if let Some(start) = name.strip_suffix("_until") {
        name = format!("{start}_on");
    }
    name.truncate(LONGEST_NAME);
    if syn::parse_str::<syn::Ident>(&name).is_err() || name == "gen" {
        name = format!("{}_{name}", key.unraw());
    }
    Ident::new(name.trim_end_matches('_'), value.span())
}
