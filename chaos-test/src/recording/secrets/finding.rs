//! Where in a call the secrets are.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{STAND_IN, SecretRules, Secrets};
use crate::log::credentials;
use crate::plan::words::is_id_like;
use crate::protocol::{json, sse};
use crate::recording::{Call, Headers, Message, headers};

/// Names are in lower case, with no `-` or `_`. These hold a secret in JSON, XML, a form or a query.
const FIELDS: [&str; 17] = [
    "accesstoken",
    "apikey",
    "assertion",
    "authtoken",
    "clientassertion",
    "clientsecret",
    "codeverifier",
    "devicecode",
    "idtoken",
    "password",
    "privatekey",
    "refreshtoken",
    "secret",
    "secretaccesskey",
    "securitytoken",
    "sessiontoken",
    "subjecttoken",
];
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
/// A header that sounds secret is none if its name holds one of these.
const HARMLESS: [&str; 8] =
    ["access-control", "authenticate", "continuation", "count", "idempot", "limit", "next", "page"];
/// A shorter `token` or `key` may be a word of a model's, or the name of a record.
const SHORTEST_OPAQUE: usize = 16;
/// A shorter cookie is likelier a setting, such as `system`, than a secret.
const SHORTEST_ECHOED_COOKIE: usize = 8;

fn bare(name: &str) -> String {
    name.replace(['-', '_'], "").to_ascii_lowercase()
}

fn is_opaque(value: &str) -> bool {
    value.len() >= SHORTEST_OPAQUE && !value.contains(' ')
}

impl SecretRules {
    /// It replaces those of the path and the headers at once, since some are too short to look for.
    pub(super) fn find_in(&self, call: &mut Call, secrets: &mut Secrets) {
        let (server, target) = call.split_url();
        let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
        self.in_pairs(query.trim_start_matches('?'), secrets);
        call.url = [server.unwrap_or_default(), &self.in_path(path, secrets), query].concat();
        self.in_headers(&mut call.trailers, secrets);
        for message in [&mut call.request, &mut call.response] {
            self.in_headers(&mut message.headers, secrets);
            self.in_body(message, secrets);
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
            || FIELDS.iter().chain(&URL_FIELDS).any(|known| *known == bare)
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
                || credentials::sounds_secret(name) && !HARMLESS.iter().any(|it| name.contains(it));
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

    fn in_body(&self, Message { headers, body }: &Message, secrets: &mut Secrets) {
        let text = String::from_utf8_lossy(body);
        self.in_urls(&text, secrets);
        if headers::is_an_event_stream(headers) {
            sse::events(body).for_each(|event| in_json(&event.json(), secrets));
        } else if let Ok(json) = serde_json::from_str(&text) {
            in_json(&json, secrets);
        } else if text.trim_start().starts_with('<') {
            for (name, value) in text.split('<').filter_map(|element| element.split_once('>')) {
                if FIELDS.contains(&&*bare(name)) {
                    secrets.add_field(name, value.trim());
                }
            }
        } else if !text.trim().contains(char::is_whitespace) {
            self.in_pairs(text.trim(), secrets);
        }
    }
}

fn in_json(json: &Value, secrets: &mut Secrets) {
    json::items(json).iter().for_each(|item| in_json(item, secrets));
    for (name, value) in json.as_object().into_iter().flatten() {
        let Some(text) = value.as_str() else {
            in_json(value, secrets);
            continue;
        };
        if FIELDS.contains(&&*bare(name))
            || name == "token" && is_opaque(text)
            || name == "code" && json.get("grant_type").is_some()
        {
            secrets.add_field(name, text);
        }
    }
}

/// What follows its scheme, and each secret inside that.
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
        parts.filter(|it| !it.contains(';')).for_each(|part| _ = secrets.add(part));
    }
    secrets.add(rest)
}

fn cookie(pair: &str, secrets: &mut Secrets) -> String {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    let value = value.trim().trim_matches('"');
    match value.len() >= SHORTEST_ECHOED_COOKIE {
        true => format!("{name}={}", secrets.add(value)),
        false => format!("{name}={STAND_IN}0"),
    }
}

/// It loses its expiry, which a later day would be past.
fn new_cookie(header: &str, secrets: &mut Secrets) -> String {
    let mut parts = header.split(';');
    let first = cookie(parts.next().unwrap_or_default(), secrets);
    let is_kept = |part: &&str| {
        ["path=", "domain="].iter().any(|it| part.trim().to_ascii_lowercase().starts_with(it))
    };
    parts.filter(is_kept).fold(first, |header, part| header + ";" + part)
}
