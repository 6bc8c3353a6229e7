use proptest::prelude::*;

use super::{Call, Headers, Message, SecretRules, Traffic, lines, request_fields};

fn body() -> impl Strategy<Value = Vec<u8>> {
    let leaf = prop_oneof![any::<i64>().prop_map(Into::into), ".{0,6}".prop_map(Into::into)];
    let json = leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(serde_json::Value::from),
            prop::collection::vec((".{0,3}", inner), 0..3).prop_map(serde_json::Value::from_iter),
        ]
    });
    prop_oneof![
        json.clone().prop_map(|json| json.to_string().into_bytes()),
        json.prop_map(|json| format!("{json:#}\n").into_bytes()),
        "[\\[\\]{}\",:\\\\ \n\r1a]{0,12}".prop_map(String::into_bytes),
        prop::collection::vec(any::<u8>(), 0..8),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_body_is_read_back_as_it_was_written(body in body()) {
        let call = Call {
            method: "GET".into(),
            url: "http://a.test/".into(),
            status: 200,
            response: Message { body, ..Message::default() },
            place: "line 2".into(),
            ..Call::default()
        };
        let traffic = Traffic { calls: vec![call], ..Traffic::default() };
        prop_assert_eq!(lines::read(&lines::write(&traffic)), Ok(traffic));
    }
}

#[test]
fn a_variable_is_a_secret_by_the_words_of_its_name() {
    let secrets = "OPENAI_API_KEY GH_TOKEN PGPASSWORD AWS_ACCESS_KEY_ID client_secret SENTRY_DSN";
    let others = "MAX_TOKENS TOKENIZERS_PARALLELISM KEYBOARD SSH_KEY_FILE PATH LD_PRELOAD A=KEY";
    for (names, expected) in [(secrets, true), (others, false)] {
        for name in names.split(' ') {
            assert_eq!(super::secrets::is_a_secret_name(name), expected, "{name}");
        }
    }
}

/// The URL and the reply of a call, as they are stored.
fn cleaned(url: &str, reply: &str) -> (String, String) {
    let response = Message { body: reply.into(), ..Message::default() };
    let call = Call { url: url.into(), response, ..Call::default() };
    let call = SecretRules::default().clean(vec![call]).calls.remove(0);
    (call.url, String::from_utf8(call.response.body).unwrap())
}

#[test]
fn a_short_secret_in_its_field_hides_no_other_and_changes_no_longer_value() {
    let (url, reply) = cleaned("/a?token=1&token=1Zq7x9Kw2", "Go to /b?page_token=100 now");
    assert_eq!(url, "/a?token=REDACTED-0&token=REDACTED-1");
    assert_eq!(reply, "Go to /b?page_token=100 now");

    let (_, reply) = cleaned("/a?token=1Zq7x9Kw2", "/1Zq7x9Kw2/login?password=ab");
    assert_eq!(reply, "/REDACTED-1/login?password=REDACTED-0");
}

#[test]
fn a_secret_is_found_inside_a_word_that_starts_as_another_does() {
    let (_, reply) = cleaned("/a?password=postgres&token=sZq7x9Kw2", "postgresZq7x9Kw2");
    assert_eq!(reply, "postgreREDACTED-2");
}

#[test]
fn a_secret_is_found_after_a_byte_order_mark() {
    for body in [r#"{"access_token": "?"}"#, "<Key><Secret>?</Secret></Key>"] {
        let with = |value| format!("\u{feff}{}", body.replace('?', value));
        assert_eq!(cleaned("/a", &with("Zq7x9Kw2")).1, with("REDACTED-1"));
    }
}

#[test]
fn a_boundary_does_not_count_when_a_parameter_follows_it() {
    let fields = |boundary: &str| {
        let media_type = format!("multipart/form-data; boundary={boundary}; charset=UTF-8");
        let headers = Headers::from([("content-type".to_owned(), media_type)]);
        let body =
            [b"--", boundary.as_bytes(), b"\r\n\r\n\xff\r\n--", boundary.as_bytes()].concat();
        request_fields::of(&Call { request: Message { headers, body }, ..Call::default() })
    };
    assert_eq!(fields("first"), fields("second"));
}
