use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Call, Message, Traffic, lines};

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
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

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
