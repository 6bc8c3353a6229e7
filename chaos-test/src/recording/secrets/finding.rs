//! Where in a call the secrets are.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use super::names::{bare, is_a_secret_field, is_harmless, is_opaque};
use super::{STAND_IN, SecretRules, Secrets, bodies, is_distinctive};
use crate::log::credentials;
use crate::plan::is_a_known_key;
use crate::plan::words::is_id_like;
use crate::recording::{Call, Headers, Message};

/// These sign a URL, or name the key that did.
const URL_FIELDS: [&str; 9] = [
    "awsaccesskeyid",
    "googleaccessid",
    "sig",
    "signature",
    "token",
    "xamzcredential",
    "xamzsignature",
    "xgoogcredential",
    "xgoogsignature",
];
/// A shorter cookie is likelier a setting, such as `system`, than a secret.
const SHORTEST_ECHOED_COOKIE: usize = 8;

impl SecretRules {
    /// Adds the call's secrets. Those of the path and the headers are also replaced here, since some
    /// are too short to be looked for later.
    pub(super) fn find_in(&self, call: &mut Call, secrets: &mut Secrets) {
        let (server, target) = call.split_url();
        let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
        self.in_pairs(query.trim_start_matches('?'), secrets);
        call.url = [server.unwrap_or_default(), &self.in_path(path, secrets), query].concat();
        self.in_headers(&mut call.trailers, secrets);
        for (message, is_a_reply) in [(&mut call.request, false), (&mut call.response, true)] {
            self.in_headers(&mut message.headers, secrets);
            self.in_body(message, is_a_reply, secrets);
        }
    }

    fn in_path(&self, sent: &str, secrets: &mut Secrets) -> String {
        let decoded = percent_decode_str(sent).decode_utf8_lossy();
        let mut path = sent.to_owned();
        for span in self.redact.spans(sent).into_iter().rev() {
            if !sent[span.clone()].contains(STAND_IN) {
                path.replace_range(span.clone(), &secrets.add_part_of_a_path(&sent[span]));
            }
        }
        if decoded != sent && !sent.contains(STAND_IN) {
            for span in self.redact.spans(&decoded) {
                secrets.add_part_of_a_path(&decoded[span]);
            }
        }
        path
    }

    fn is_a_parameter(&self, name: &str, value: &str) -> bool {
        let bare = bare(name);
        credentials::is_parameter(&self.same_call, name.as_bytes(), value.as_bytes())
            || is_a_secret_field(name, value)
            || URL_FIELDS.contains(&&*bare)
            || bare == "key" && is_opaque(value) && is_id_like(value)
    }

    /// A query or a form.
    fn in_pairs(&self, pairs: &str, secrets: &mut Secrets) {
        let is_oauth = pairs.contains("grant_type=");
        for (name, value) in pairs.split('&').filter_map(|pair| pair.split_once('=')) {
            if self.is_a_parameter(name, value) || is_oauth && name == "code" {
                secrets.add_field(name, value);
            }
        }
    }

    /// Any URL that the text holds, such as a presigned one. Code and prose have no random values.
    fn in_urls(&self, text: &str, secrets: &mut Secrets) {
        for (at, _) in text.match_indices('=') {
            let is_in_a_name =
                |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
            let before = text[..at].trim_end_matches(is_in_a_name);
            let name = &text[before.len()..at];
            let name = match name.strip_prefix("u0026") {
                Some(name) => name,
                None if before.ends_with(['?', '&', ';', '#']) => name,
                None => continue,
            };
            let ends_it = |letter: char| letter.is_whitespace() || "&\"'<>\\#);,=".contains(letter);
            let value = text[at + 1..].split(ends_it).next().unwrap_or_default();
            if (is_id_like(value) || is_opaque(value)) && self.is_a_parameter(name, value) {
                secrets.add(value);
            }
        }
    }

    fn in_headers(&self, headers: &mut Headers, secrets: &mut Secrets) {
        for (name, values) in headers {
            let is_secret = credentials::is_header(&self.same_call, name)
                || credentials::sounds_secret(name) && !is_harmless(name);
            let clean = |value: &str| match &**name {
                "cookie" => {
                    Vec::from_iter(value.split(';').map(|it| cookie(it, secrets))).join(";")
                }
                "set-cookie" => new_cookie(value, secrets),
                _ if is_secret => credential(value, secrets),
                _ => {
                    self.in_urls(value, secrets);
                    value.to_owned()
                }
            };
            *values = Vec::from_iter(values.split('\n').map(clean)).join("\n");
        }
    }

    fn in_body(&self, message: &Message, is_a_reply: bool, secrets: &mut Secrets) {
        let text = String::from_utf8_lossy(&message.body);
        self.in_urls(&text, secrets);
        by_their_shape(&text, secrets);
        let has_fields = bodies::visit_fields(message, &mut |name, value, is_an_oauth_code| {
            let value = value.strip_prefix("Bearer ").unwrap_or(value);
            match is_an_oauth_code || is_a_secret_field(name, value) {
                // A reply's `"password": "required"` is no secret that anything would echo.
                true if is_a_reply && !is_distinctive(value) => {
                    secrets.add_in_its_field(name, value)
                }
                true => secrets.add_field(name, value),
                false => {}
            }
        });
        if !has_fields && !text.trim().contains(char::is_whitespace) {
            self.in_pairs(text.trim(), secrets);
        }
    }
}

/// The keys of well-known services, and the password of any URL.
fn by_their_shape(text: &str, secrets: &mut Secrets) {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it));
    for key in words.map(|it| it.trim_end_matches('.')).filter(|it| is_a_known_key(it)) {
        secrets.add(key);
    }
    for rest in text.split("://").skip(1) {
        let server = rest.split(|it: char| it.is_whitespace() || "/\"'<>\\".contains(it)).next();
        let credentials = server.and_then(|it| it.rsplit_once('@')?.0.split_once(':'));
        // Documentation has `user:password@`.
        if let Some((_, password)) = credentials.filter(|it| is_distinctive(it.1)) {
            secrets.add(password);
        }
    }
}

/// Gives the stand-in for what follows a header's scheme. Each secret inside that is added too.
fn credential(value: &str, secrets: &mut Secrets) -> String {
    let (scheme, rest) = value.trim().split_once(' ').unwrap_or(("", value.trim()));
    let pair = scheme.eq_ignore_ascii_case("basic").then(|| STANDARD.decode(rest).ok()).flatten();
    if let Some((user, password)) =
        pair.as_deref().and_then(|it| str::from_utf8(it).ok()?.split_once(':'))
    {
        secrets.add(if password.is_empty() { user } else { password });
    }
    if rest.contains(',') {
        let parts =
            rest.split([' ', ',', '=', '/', '"']).filter(|it| is_opaque(it) && is_id_like(it));
        for part in parts.filter(|it| !it.contains(';')) {
            secrets.add(part);
        }
    }
    secrets.add(rest)
}

fn cookie(pair: &str, secrets: &mut Secrets) -> String {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    let (value, lower) = (value.trim().trim_matches('"'), name.to_ascii_lowercase());
    let is_a_secret =
        is_distinctive(value) || credentials::sounds_secret(&lower) || lower.ends_with("sid");
    match value.len() {
        0 => pair.to_owned(),
        SHORTEST_ECHOED_COOKIE.. if is_a_secret => format!("{name}={}", secrets.add(value)),
        _ => format!("{name}={STAND_IN}0"),
    }
}

/// It loses its expiry, which a later day would be past, unless it deletes the cookie.
fn new_cookie(header: &str, secrets: &mut Secrets) -> String {
    let mut parts = header.split(';');
    let first = cookie(parts.next().unwrap_or_default(), secrets);
    let is_kept = |part: &&str| {
        let part = part.trim().to_ascii_lowercase();
        ["path=", "domain=", "max-age=-"].iter().any(|it| part.starts_with(it))
            || part == "max-age=0"
            || part.starts_with("expires=") && part.contains("1970")
    };
    parts.filter(is_kept).fold(first, |header, part| header + ";" + part)
}
