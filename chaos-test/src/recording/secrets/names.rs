//! Which names of variables and fields announce a secret.

use super::SHORTEST_OPAQUE;
use crate::plan::words::is_id_like;

/// A field whose name ends so holds a secret, whatever its value. See [`bare`].
const FIELDS: &str = "accesskey accesstoken apikey assertion authorization authtoken codeverifier \
    devicecode encryptionkey idtoken masterkey passphrase passwd password privatekey refreshtoken \
    secret secretkey securitytoken sessiontoken signingkey subjecttoken";
/// With one of these endings, it does if its value reads as random.
const DOUBTFUL_FIELDS: &str = "credential jwt pwd token";
/// A name that sounds secret is none if it holds one of these.
const HARMLESS: &str = "accesscontrol authenticate continuation cursor idempot limit next \
    page pagination progress";
/// A variable is a secret if its name has one of these words, and ends in none of the next.
const VARIABLES: &str = "APIKEY CREDENTIAL DSN KEY PASS PASSPHRASE PASSWD PAT SECRET";
const SETTINGS: &str = "ALGORITHM BUDGET COUNT DIR ENABLED ENDPOINT EXPIRY FILE FORMAT HEADER \
    LENGTH LIMIT MODE MODEL NAME PATH PREFIX REGION SIZE SUFFIX TIMEOUT TTL TYPE URI URL";

/// In lower case, with no `-` or `_`.
pub(super) fn bare(name: &str) -> String {
    name.replace(['-', '_'], "").to_ascii_lowercase()
}

pub(super) fn is_opaque(value: &str) -> bool {
    value.len() >= SHORTEST_OPAQUE && !value.contains(' ')
}

pub(super) fn is_harmless(name: &str) -> bool {
    let bare = bare(name);
    HARMLESS.split(' ').any(|word| bare.contains(word)) || bare.ends_with("count")
}

/// In JSON, XML, a form or a query.
pub(super) fn is_a_secret_field(name: &str, value: &str) -> bool {
    let bare = bare(name);
    let ends_in = |name: &str, endings: &str| endings.split(' ').any(|it| name.ends_with(it));
    // A plural may be a count, as in `max_tokens`, or a list of names.
    let singular = bare.strip_suffix('s').unwrap_or(&bare);
    let is_random = || {
        (is_id_like(value) || is_opaque(value))
            && !value.contains(' ')
            && !value.starts_with('/')
            && value.parse::<f64>().is_err()
    };
    ends_in(&bare, FIELDS)
        || (ends_in(singular, FIELDS) || ends_in(singular, DOUBTFUL_FIELDS))
            && is_random()
            && !is_harmless(name)
}

/// Of an environment variable.
pub(in crate::recording) fn is_a_secret_name(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let is_secret = |word: &str| {
        is_in(VARIABLES, word) || word.ends_with("TOKEN") || word.ends_with("PASSWORD")
    };
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && (upper.split('_').any(is_secret) || upper.ends_with("_PWD"))
        && !upper.rsplit('_').take(1).any(|last| is_in(SETTINGS, last))
}
