//! Reads a target as it was most likely meant: as a route template or a regular expression, with a
//! misspelt method, or with the path spelt otherwise than the client spells it.

use percent_encoding::percent_decode_str;

use super::pattern::glob;
use super::{Redaction, Target};

/// Nobody writes one of these for another.
const METHODS: [&str; 10] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"];

/// Segments that look like variables, and are sent as they stand.
const ODATA: [&str; 5] = ["$batch", "$count", "$metadata", "$ref", "$value"];

impl Target {
    /// The target to write for a request whose method and path this one matches, or nearly does.
    pub(crate) fn as_meant(&self, method: &str, path: &str, redact: &Redaction) -> Option<Self> {
        let method = match self.method.as_deref() {
            None | Some("ANY" | "ALL") => None,
            Some(own) => {
                let sent = method.to_ascii_uppercase();
                Some(own.split(['|', '+', '&']).any(|it| means(it, &sent)).then_some(sent)?)
            }
        };
        let path = match &self.path {
            None => None,
            Some(own) => Some(path_as_meant(own, path, redact)?),
        };
        Some(Self { method, path, ..self.clone() })
    }

    /// What is left of it without the base path, or without each end of that with which it starts.
    pub(crate) fn without_base_path(&self, base_path: &str) -> Vec<Self> {
        let Some(own) = &self.path else { return Vec::new() };
        let decoded = percent_decode_str(base_path).decode_utf8_lossy();
        let ends =
            [base_path, &decoded].map(|base| base.match_indices('/').map(|(at, _)| &base[at..]));
        let rests = ends.into_iter().flatten().filter_map(|end| match own.strip_prefix(end)? {
            "" => Some("/"),
            "*" => Some("/*"),
            rest => rest.starts_with('/').then_some(rest),
        });
        rests.map(|rest| Self { path: Some(rest.to_owned()), ..self.clone() }).collect()
    }
}

/// Whether it is that method, but for its end, two letters that are swapped or one that is wrong.
fn means(written: &str, method: &str) -> bool {
    if METHODS.contains(&written) {
        return written == method;
    }
    if written.len() >= 3 && method.starts_with(written) {
        return true;
    }
    let (mut ours, mut theirs) = (written.as_bytes(), method.as_bytes());
    while let ([a, rest @ ..], [b, others @ ..]) = (ours, theirs)
        && a == b
    {
        (ours, theirs) = (rest, others);
    }
    let same_end = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(a, b)| a == b).count();
    match (&ours[..ours.len() - same_end], &theirs[..theirs.len() - same_end]) {
        ([a, b], [c, d]) => (a, b) == (d, c),
        (ours, theirs) => ours.len() <= 1 && theirs.len() <= 1,
    }
}

fn path_as_meant(own: &str, path: &str, redact: &Redaction) -> Option<String> {
    if glob(own, path) {
        return Some(own.to_owned());
    }
    let decoded = percent_decode_str(own).decode_utf8_lossy();
    let alternatives = decoded.replace("|/", "\n/");
    alternatives.lines().flat_map(readings).find_map(|pattern| {
        let other_end = pattern.strip_suffix('/').map_or(format!("{pattern}/"), str::to_owned);
        // `/users/*` is a fair way to allow `/users`, so a last `*` keeps its slash.
        let is_alike = !forbids_a_spelling(&pattern) && glob(&normal(&pattern), &normal(path));
        let written = [pattern, other_end].into_iter().find(|it| glob(it, path));
        let written = written.or_else(|| is_alike.then(|| redact.pattern(path)))?;
        Some(written.replace(['?', '[', ']'], "*"))
    })
}

/// As `/*/../*` does, where the oddity is the very point.
fn forbids_a_spelling(pattern: &str) -> bool {
    [";", "//", "/..", "/./"].iter().any(|oddity| pattern.contains(oddity))
}

/// The pattern with a `*` for each placeholder. `/a.*` can stand for `/a` and for what is below it.
fn readings(pattern: &str) -> Vec<String> {
    let segments: Vec<_> = pattern.trim_end_matches('$').split('/').map(wildcarded).collect();
    let pattern = segments.join("/");
    match pattern.strip_suffix(".*").filter(|start| !start.ends_with('*')) {
        Some(start) => vec![start.to_owned(), format!("{start}/*"), pattern],
        None => vec![pattern],
    }
}

fn wildcarded(segment: &str) -> String {
    let segment = segment.replace("\\.", ".");
    let is_a_name = segment.len() > 1
        && segment.starts_with([':', '$'])
        && segment[1..].chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
        && !ODATA.contains(&&*segment);
    let is_an_expression = segment.contains('\\')
        || segment.starts_with('(') && segment.contains(['|', '.'])
        || [".*", ".+", "%s", "%d"].contains(&&*segment);
    if is_a_name || is_an_expression {
        return "*".to_owned();
    }
    // As in `re_.*`. A name such as `report.*` is a fair pattern.
    let start = segment.strip_suffix(".*").filter(|it| it.ends_with(['_', '-']));
    if let Some(start) = start.or(segment.strip_suffix(".+")) {
        return format!("{start}*");
    }
    match (segment.find(['{', '<']), segment.rfind(['}', '>'])) {
        (Some(start), Some(end)) if start < end => {
            format!("{}*{}", segment[..start].trim_end_matches('$'), &segment[end + 1..])
        }
        _ => segment,
    }
}

/// Without what many a server overlooks: case, path parameters, dots, and extra slashes.
fn normal(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/').filter_map(|segment| segment.split(';').next()) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            segment => segments.push(segment),
        }
    }
    format!("/{}", segments.join("/")).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(target: &str, request: &str) -> Option<String> {
        let (method, path) = request.split_once(' ').unwrap();
        Some(Target::new(target).as_meant(method, path, &Redaction::default())?.to_string())
    }

    #[test]
    fn a_slip_is_read_as_it_was_meant() {
        for path in ["{id}", "{{id}}", "${id}", ":id", "$id", "<int:id>", ".*", ".+$", r"\d+", "%s"]
        {
            let target = format!("POST /refunds/{path}");
            assert_eq!(meant(&target, "POST /refunds/7").unwrap(), "POST /refunds/*", "{path}");
        }
        for method in ["PSOT", "POS", "POSTT", "PIST", "PUT|POST"] {
            assert_eq!(meant(&format!("{method} /a"), "POST /a").unwrap(), "POST /a", "{method}");
        }
        for (target, request, written) in [
            ("ANY /a/*", "PUT /a/7", "/a/*"),
            ("DEL /a", "DELETE /a", "DELETE /a"),
            ("/a%20b", "GET /a b", "/a b"),
            ("/a/", "GET /a", "/a"),
            ("/a/{id}/b", "GET /a/7/b/", "/a/*/b/"),
            ("/models/{name}:run", "GET /models/m:run", "/models/*:run"),
            ("/a|/b", "GET /b", "/b"),
            ("/a.*", "GET /a/7", "/a/*"),
            ("/a", "GET //A", "//A"),
            ("/a", "GET /a;jsessionid=1", "/a;jsessionid=*"),
        ] {
            assert_eq!(meant(target, request).unwrap(), written, "{target}");
        }
    }

    #[test]
    fn a_sound_target_is_near_no_other_request() {
        for (target, request) in [
            ("GET /users/*", "GET /users"),
            ("GET /users/*", "GET /users-old/7"),
            ("POST /a", "PUT /a"),
            ("PURGE /a", "PUT /a"),
            ("PSOT /a", "GET /a"),
            ("/refunds/{id}", "GET /orders/7"),
            ("/refunds", "GET /refunds/7"),
            ("/models/m:run", "GET /models/m:count"),
            ("/files/*.exe", "GET /files/a.txt"),
            ("/report.*", "GET /reports"),
            ("/files/*.*", "GET /files/a"),
            ("/*/../*", "GET /a/b"),
            ("/*;*", "GET /a"),
        ] {
            assert_eq!(meant(target, request), None, "{target} and {request}");
        }
    }
}
