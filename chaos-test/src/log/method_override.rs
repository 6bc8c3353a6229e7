//! The method that a request asks to be taken for, as clients do where only GET and POST get through.

use http::HeaderName;

use super::query::pairs;
use crate::plan::RequestView;

pub(super) static HEADERS: [HeaderName; 3] = [
    HeaderName::from_static("x-http-method-override"),
    HeaderName::from_static("x-http-method"),
    HeaderName::from_static("x-method-override"),
];

/// In a query or a form, where the headers' names are used too.
const PARAMETERS: [&str; 3] = ["_method", "_httpmethod", "$httpmethod"];

/// In upper case. `form` is a URL-encoded body.
pub(super) fn of(request: &RequestView<'_>, form: &[u8]) -> Option<Box<str>> {
    let upper = |method: &[u8]| String::from_utf8_lossy(method).trim().to_ascii_uppercase().into();
    let is_it = |name: &[u8]| {
        let mut names = PARAMETERS.into_iter().chain(HEADERS.iter().map(HeaderName::as_str));
        names.any(|known| known.as_bytes().eq_ignore_ascii_case(name))
    };
    let mut parameters = pairs(request.query.as_bytes()).chain(pairs(form));
    (HEADERS.iter().find_map(|name| request.headers.get(name)).map(|it| upper(it.as_bytes())))
        .or_else(|| parameters.find(|(name, _)| is_it(name)).map(|(_, method)| upper(&method)))
        .or_else(|| request.json?.get("_method")?.as_str().map(|method| upper(method.as_bytes())))
}
