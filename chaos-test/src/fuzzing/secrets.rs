//! The input is a request and its response, as [`messages`] reads them. Each `^` stands for a secret,
//! which the request also sends as its bearer token.

use http::HeaderValue;
use http::header::AUTHORIZATION;

use super::messages;
use crate::recording::fuzzing::{ask_each, stored_texts, written_and_read};
use crate::recording::{Captures, SecretRules, Side};

const SECRET: &str = "Zq7x9Kw2Lm4Pv8Rt";

/// The call is recorded without the secret, reads back as it was written, and answers its request.
pub fn check(input: &[u8]) {
    let planted = Vec::from_iter(input.split(|byte| *byte == b'^')).join(SECRET.as_bytes());
    let Some((mut request, response)) = messages::read(&planted) else { return };
    let token = HeaderValue::try_from(format!("Bearer {SECRET}")).expect("it is ASCII");
    request.headers_mut().append(AUTHORIZATION, token);

    let captures = Captures::default();
    let url = format!("https://api.test{}", request.uri());
    let copy = captures.of(None).begin(request.method().as_str(), url, request.headers(), None);
    copy.append(Side::Request, request.body());
    copy.respond(200, response.headers());
    copy.append(Side::Response, response.body());
    copy.end(Side::Response);
    let Ok(traffic) = captures.finish(&SecretRules::default()) else { return };

    for text in stored_texts(&traffic) {
        assert!(!text.contains(SECRET), "{text}");
    }
    for dependency in written_and_read(&traffic).dependencies {
        ask_each(&dependency.calls);
    }
}
