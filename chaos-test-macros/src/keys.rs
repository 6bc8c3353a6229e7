//! The attribute's arguments.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Expr, LitStr, Path, Result, Token, bracketed, parenthesized, token};

use crate::naming;

/// The keys that are methods of `Experiment`. They come from the attribute's documentation, so that
/// no key is accepted without being documented.
fn methods() -> Vec<&'static str> {
    let cells = include_str!("keys.md").lines().filter_map(|row| row.split('|').nth(1));
    let keys = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    keys.filter(|key| *key != "crate" && !key.starts_with("matrix")).collect()
}

const REPEATING: [&str; 3] = ["rule", "mock", "dependency"];
const MOST_TESTS: usize = 4096;

#[derive(Default)]
pub(crate) struct Keys {
    pub(crate) settings: Vec<Setting>,
    pub(crate) crate_path: Option<Path>,
}

pub(crate) struct Setting {
    pub(crate) key: Ident,
    pub(crate) value: Value,
}

pub(crate) enum Value {
    One(Box<Expr>),
    /// An axis of the matrix: each value with the name that it gives its tests.
    Each(Vec<(Ident, Expr)>),
    /// The same for an axis whose values go to the function's parameter of that name.
    Passed(Vec<(Ident, Expr)>),
}

impl Value {
    pub(crate) fn axis(&self) -> Option<&[(Ident, Expr)]> {
        match self {
            Self::Each(values) | Self::Passed(values) => Some(values),
            Self::One(_) => None,
        }
    }

    fn is_passed(&self) -> bool {
        matches!(self, Self::Passed(_))
    }
}

impl Keys {
    pub(crate) fn axes(&self) -> impl Iterator<Item = &[(Ident, Expr)]> {
        self.settings.iter().filter_map(|setting| setting.value.axis())
    }

    /// Whether an axis gives the parameter of this name its values.
    pub(crate) fn passes(&self, name: &Ident) -> bool {
        self.settings.iter().any(|setting| setting.value.is_passed() && setting.key == *name)
    }

    fn add(&mut self, key: Ident, value: Value) -> Result<()> {
        let repeats = !value.is_passed() && REPEATING.iter().any(|name| key == name);
        let is_the_same = |it: &Setting| it.key == key && it.value.is_passed() == value.is_passed();
        if !repeats && self.settings.iter().any(is_the_same) {
            let rule = "only `rule`, `mock` and `dependency` repeat";
            return Err(Error::new(key.span(), format!("`{key}` is given twice; {rule}")));
        }
        self.settings.push(Setting { key, value });
        Ok(())
    }

    fn parse_matrix(
        &mut self,
        matrix: &Ident,
        input: ParseStream<'_>,
        parameters: &[Ident],
    ) -> Result<()> {
        let usage = "write `matrix(key = [value, label = value, ..], ..)`";
        if !input.peek(token::Paren) {
            return Err(Error::new(matrix.span(), usage));
        }
        let axes;
        parenthesized!(axes in input);
        if axes.is_empty() {
            return Err(Error::new(matrix.span(), format!("the matrix is empty; {usage}")));
        }
        while !axes.is_empty() {
            let key = key(&axes)?;
            let is_passed = parameters.contains(&key);
            let key =
                if is_passed { key } else { method(key, ", or a parameter of the function")? };
            equals(&key, &axes)?;
            let values = axis(&key, &axes)?;
            self.add(key, if is_passed { Value::Passed(values) } else { Value::Each(values) })?;
            comma(&axes)?;
        }
        if self.axes().fold(1, |tests, axis| axis.len().saturating_mul(tests)) > MOST_TESTS {
            let problem = format!("a matrix may give at most {MOST_TESTS} tests");
            return Err(Error::new(matrix.span(), problem));
        }
        Ok(())
    }

    /// `parameters` are the function's, which win over keys in a matrix.
    pub(crate) fn parse(input: ParseStream<'_>, parameters: &[Ident]) -> Result<Self> {
        let mut keys = Self::default();
        while !input.is_empty() {
            let key = key(input)?;
            if key == "matrix" {
                keys.parse_matrix(&key, input, parameters)?;
            } else if key == "crate" {
                equals(&key, input)?;
                let path = if input.peek(LitStr) {
                    input.parse::<LitStr>()?.parse()?
                } else {
                    input.call(Path::parse_mod_style)?
                };
                if keys.crate_path.replace(path).is_some() {
                    return Err(Error::new(key.span(), "`crate` is given twice"));
                }
            } else {
                let key = method(key, ", matrix(..), crate")?;
                equals(&key, input)?;
                keys.add(key, Value::One(input.parse()?))?;
            }
            comma(input)?;
        }
        Ok(keys)
    }
}

fn key(input: ParseStream<'_>) -> Result<Ident> {
    Ident::parse_any(input).map_err(|error| {
        Error::new(error.span(), format!("expected a key: {}", methods().join(", ")))
    })
}

fn method(key: Ident, other_keys: &str) -> Result<Ident> {
    if methods().iter().any(|name| key == name) {
        return Ok(key);
    }
    let known = methods().join(", ") + other_keys;
    Err(Error::new(key.span(), format!("unknown key `{key}`; expected one of: {known}")))
}

fn equals(key: &Ident, input: ParseStream<'_>) -> Result<()> {
    let missing = |_| Error::new(key.span(), format!("`{key}` needs a value: write `{key} = ..`"));
    input.parse::<Token![=]>().map(drop).map_err(missing)
}

fn comma(input: ParseStream<'_>) -> Result<()> {
    if input.is_empty() { Ok(()) } else { input.parse::<Token![,]>().map(drop) }
}

fn axis(key: &Ident, input: ParseStream<'_>) -> Result<Vec<(Ident, Expr)>> {
    if !input.peek(token::Bracket) {
        return Err(
            input.error(format!("in a matrix, `{key}` takes a list: `[value, label = value, ..]`"))
        );
    }
    let list;
    let brackets = bracketed!(list in input);
    let mut values: Vec<(Ident, Expr)> = Vec::new();
    while !list.is_empty() {
        let labelled = list.peek(syn::Ident) && list.peek2(Token![=]) && !list.peek2(Token![==]);
        let label = labelled
            .then(|| Ok::<_, Error>((list.parse::<Ident>()?, list.parse::<Token![=]>()?)))
            .transpose()?;
        let value = list.parse()?;
        let name = label.map_or_else(|| naming::from_tokens(key, &value), |(label, _)| label);
        if values.iter().any(|(other, _)| *other == name) {
            let help = "label them, as in `[one = .., other = ..]`";
            return Err(Error::new(
                name.span(),
                format!("two tests would be named `{name}`; {help}"),
            ));
        }
        values.push((name, value));
        comma(&list)?;
    }
    if values.is_empty() {
        return Err(Error::new(brackets.span.join(), "an empty list would leave no test to run"));
    }
    Ok(values)
}
