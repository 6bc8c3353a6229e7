//! Deserialises strictly, and builds no tree of the JSON, which would take several times its size.
//!
//! Serde accepts a missing field as null, a list as a struct, and `{"NAME": null}` as a unit
//! variant. So the result is serialised again, and each part of that is looked up in the original.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::vec;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use serde_json::value::RawValue;

/// An object whose values have not been parsed.
pub(super) type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// `path` is where the JSON stands in the report, and empty for the whole.
pub(super) fn strictly<T: Serialize + DeserializeOwned>(
    json: &str,
    path: &str,
) -> Result<T, String> {
    let typed: T = serde_json::from_str(json).map_err(|cause| problem(&cause, path))?;
    let comparison = Comparison { root: path, given: json, open: Vec::new(), key: None };
    let compared = typed.serialize(&mut Serializer::with_formatter(io::sink(), comparison));
    compared.map(|()| typed).map_err(|mismatch| mismatch.to_string())
}

/// Leaves out the list of valid names, and the position, which is in a part and not in the file.
pub(super) fn problem(cause: &serde_json::Error, path: &str) -> String {
    let position = format!(" at line {} column {}", cause.line(), cause.column());
    let cause = cause.to_string();
    let cause = cause.trim_end_matches(&position).split(", expected one of").next();
    let cause = cause.unwrap_or_default();
    if path.is_empty() { cause.to_owned() } else { format!("in `{path}`, {cause}") }
}

/// A formatter that writes nothing. It keeps its place in the original as the serialiser goes, and
/// fails at the first part that the original lacks.
struct Comparison<'a> {
    root: &'a str,
    /// The original of the value that is being serialised.
    given: &'a str,
    /// The originals of the objects and lists around that value, outermost first.
    open: Vec<Container<'a>>,
    /// The JSON of a key so far, while one is being serialised.
    key: Option<Vec<u8>>,
}

enum Container<'a> {
    Object { fields: Fields<'a>, key: String },
    List { rest: vec::IntoIter<&'a RawValue>, index: usize },
}

impl Comparison<'_> {
    fn mismatch(&self, problem: &str) -> io::Error {
        let steps = self.open.iter().map(|container| match container {
            Container::Object { key, .. } => format!(".{key}"),
            Container::List { index, .. } => format!("[{index}]"),
        });
        let path = self.root.to_owned() + &String::from_iter(steps);
        io::Error::other(format!("{problem} `{}`", path.trim_start_matches('.')))
    }
}

impl Formatter for Comparison<'_> {
    fn begin_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let fields = serde_json::from_str(self.given).unwrap_or_default();
        self.open.push(Container::Object { fields, key: String::new() });
        Ok(())
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, _: &mut W, _: bool) -> io::Result<()> {
        self.key = Some(vec![b'"']);
        Ok(())
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        if let Some(Container::Object { fields, key }) = self.open.last_mut()
            && let Some(mut json) = self.key.take()
        {
            json.push(b'"');
            *key = serde_json::from_slice(&json)?;
            self.given =
                fields.get(key).copied().ok_or_else(|| self.mismatch("missing field"))?.get();
        }
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.open.pop();
        Ok(())
    }

    fn begin_array<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let items: Vec<_> = serde_json::from_str(self.given)?;
        self.open.push(Container::List { rest: items.into_iter(), index: 0 });
        Ok(())
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, _: &mut W, first: bool) -> io::Result<()> {
        if let Some(Container::List { rest, index }) = self.open.last_mut() {
            *index += usize::from(!first);
            self.given = rest.next().ok_or_else(|| self.mismatch("missing item"))?.get();
        }
        Ok(())
    }

    fn end_array<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.open.pop();
        Ok(())
    }

    fn begin_string<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let is_text = self.key.is_some() || self.given.starts_with('"');
        if is_text { Ok(()) } else { Err(self.mismatch("expected text in")) }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        text: &str,
    ) -> io::Result<()> {
        self.key.as_mut().map_or(Ok(()), |key| key.write_all(text.as_bytes()))
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        it: CharEscape,
    ) -> io::Result<()> {
        self.key.as_mut().map_or(Ok(()), |key| CompactFormatter.write_char_escape(key, it))
    }
}
