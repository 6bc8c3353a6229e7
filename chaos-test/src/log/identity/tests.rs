use http::HeaderMap;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::body::CANONICAL_LIMIT;
use super::{BodyDigest, Digest, Identity};
use crate::plan::{Dialect, Provider, RequestView, SameCall};
use crate::seeded;

#[derive(Clone, Default)]
struct Sample<'a> {
    same_call: SameCall,
    dialect: Dialect,
    query: &'a str,
    content_type: &'a str,
    chunk_size: Option<usize>,
}

impl Sample<'_> {
    fn fingerprint(&self, body: impl AsRef<[u8]>) -> Digest {
        let mut headers = HeaderMap::new();
        headers.insert("content-type", self.content_type.parse().unwrap());
        let mut digest = BodyDigest::new(&headers);
        body.as_ref()
            .chunks(self.chunk_size.unwrap_or(usize::MAX))
            .for_each(|chunk| digest.push(chunk));
        digest.end();
        let json: Option<Value> = digest.whole().and_then(|body| serde_json::from_slice(body).ok());
        let request = RequestView {
            method: "POST",
            path: "/x",
            query: self.query,
            headers: &headers,
            body: digest.kept(),
            json: json.as_ref(),
        };
        Identity::of_request(&self.same_call, "", self.dialect, &request, &digest).fingerprint
    }
}

fn multipart(boundary: &str, parts: &[Vec<u8>], chunk_size: usize) -> Digest {
    let mut body = Vec::new();
    for part in parts {
        body.extend(format!("--{boundary}\r\ncontent-disposition: form-data\r\n\r\n").bytes());
        body.extend(part);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    let content_type = &format!("multipart/form-data; boundary=\"{boundary}\"");
    Sample { content_type, chunk_size: Some(chunk_size), ..Sample::default() }.fingerprint(body)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn json_order_and_spacing_do_not_count(fields in btree_map("[a-z]{1,4}", any::<i32>(), 1..6)) {
        let backwards: Vec<_> = fields.iter().rev().map(|(k, v)| format!("\"{k}\" :\n {v}")).collect();
        let sample = Sample::default();
        let original = sample.fingerprint(json!({ "in": fields }).to_string());
        prop_assert_eq!(original, sample.fingerprint(format!("{{\"in\": {{ {} }} }}", backwards.join(", "))));

        let mut changed = fields;
        let value = changed.values_mut().next().unwrap();
        *value = value.wrapping_add(1);
        prop_assert_ne!(original, sample.fingerprint(json!({ "in": changed }).to_string()));
    }

    #[test]
    fn query_and_form_order_do_not_count(pairs in vec("[a-c]{1,2}=[a-z0-9]{0,3}", 1..6)) {
        let forwards = pairs.join("&");
        let backwards = pairs.iter().rev().cloned().collect::<Vec<_>>().join("&");
        let longer = format!("{forwards}x");
        let by_query = |query| Sample { query, ..Sample::default() }.fingerprint("");
        prop_assert_eq!(by_query(&forwards), by_query(&backwards));
        prop_assert_ne!(by_query(&forwards), by_query(&longer));

        let form = Sample { content_type: "application/x-www-form-urlencoded", ..Sample::default() };
        prop_assert_eq!(form.fingerprint(&forwards), form.fingerprint(&backwards));
        prop_assert_ne!(form.fingerprint(&forwards), form.fingerprint(&longer));
    }

    #[test]
    fn a_multipart_boundary_does_not_count(
        parts in vec(vec(any::<u8>(), 0..40), 1..4),
        boundaries in ["[a-f0-9]{8,30}", "[a-f0-9]{8,30}"],
        chunk_size in 1..50usize,
    ) {
        let original = multipart(&boundaries[0], &parts, 1000);
        prop_assert_eq!(original, multipart(&boundaries[1], &parts, chunk_size));
        let mut changed = parts;
        changed[0].push(0);
        prop_assert_ne!(original, multipart(&boundaries[0], &changed, 1000));
    }
}

#[test]
fn a_body_past_the_limit_is_hashed_to_its_last_byte() {
    let mut parts = [vec![b'a'; CANONICAL_LIMIT], b"tail".to_vec()];
    let original = multipart("first-boundary", &parts, 1 << 20);
    assert_eq!(original, multipart("second", &parts, 65_521));
    parts[1][3] = b'L';
    assert_ne!(original, multipart("first-boundary", &parts, 1 << 20));
}

#[test]
fn only_json_rpc_loses_its_id_and_only_a_model_its_stream_flag() {
    let plain = Sample::default();
    let rpc = |id: u32| json!({"jsonrpc": "2.0", "id": id, "method": "m", "params": {"_meta": {"progressToken": id}}});
    assert_eq!(plain.fingerprint(rpc(1).to_string()), plain.fingerprint(rpc(2).to_string()));
    assert_ne!(plain.fingerprint(r#"{"id":1}"#), plain.fingerprint(r#"{"id":2}"#));

    let model = Sample { dialect: Dialect::Model(Provider::OpenAi), ..Sample::default() };
    let streamed = r#"{"model":"m","stream":true,"stream_options":{}}"#;
    assert_eq!(model.fingerprint(streamed), model.fingerprint(r#"{"model":"m"}"#));
    assert_ne!(plain.fingerprint(streamed), plain.fingerprint(r#"{"model":"m"}"#));
}

#[test]
fn ignored_parts_do_not_count_and_the_rest_still_does() {
    let same_call = SameCall::new().ignore("/a~1b/nonce").ignore("/list/0").ignore_query("ts");
    let sample = |query| Sample { same_call: same_call.clone(), query, ..Sample::default() };
    let original = sample("ts=1&q=a+b").fingerprint(r#"{"a/b":{"nonce":1},"list":[1,2]}"#);
    assert_eq!(original, sample("q=a%20b").fingerprint(r#"{"a/b":{},"list":[9,2]}"#));
    assert_ne!(original, sample("q=a%20b").fingerprint(r#"{"a/b":{},"list":[1,3]}"#));
    assert_ne!(sample("q=%FE").fingerprint(""), sample("q=%FF").fingerprint(""));
}

#[test]
fn integers_too_long_for_a_float_still_differ() {
    let sample = Sample { same_call: SameCall::new().ignore("/nonce"), ..Sample::default() };
    let paying = |last: u8, nonce: u8| {
        sample.fingerprint(format!(
            r#"{{"wei":10000000000000000000{last},"nonce":{nonce}00000000000000000000000}}"#
        ))
    };
    assert_ne!(paying(1, 1), paying(2, 1));
    assert_eq!(paying(1, 1), paying(1, 2));
}

#[test]
fn a_number_counts_to_its_last_digit_and_in_its_own_place() {
    let sample = Sample { same_call: SameCall::new().ignore("/nonce"), ..Sample::default() };
    for (one, other) in [
        ("[1.000000000000000001]", "[1.000000000000000002]"),
        ("[9007199254740993.0]", "[9007199254740992.0]"),
        ("[1e-400]", "[2e-400]"),
        ("[0.5,-0]", "[0.5,0.5]"),
        ("[1.5]", "[-1.5]"),
        ("[1.5]", "[0.15]"),
        (r#"["\\",0.5,"\"1.0"]"#, r#"["\\",0.5,"\"1.00"]"#),
        (
            r#"{"a":100000000000000000001,"b":100000000000000000002}"#,
            r#"{"a":100000000000000000002,"b":100000000000000000001}"#,
        ),
    ] {
        assert_ne!(sample.fingerprint(one), sample.fingerprint(other), "{one} and {other}");
    }
    for (one, other) in [
        ("[1.50,0.0,100.0]", "[0.15E+1,0e9,1e2]"),
        (r#"{"a":0.1,"b":0.2}"#, r#"{"b":0.2,"a":0.1}"#),
        (r#"{"nonce":0.1,"a":0.2}"#, r#"{"a":0.2}"#),
        (r#"{"nonce":0.1,"a":2}"#, r#"{"a":2}"#),
        (r#"{"nonce":"100000000000000000001","a":1e20}"#, r#"{"a":1e20}"#),
    ] {
        assert_eq!(sample.fingerprint(one), sample.fingerprint(other), "{one} and {other}");
    }
}

#[test]
fn only_a_delimiter_at_the_start_of_a_line_divides_parts() {
    let of = |boundary, part: &str| multipart(boundary, &[part.into()], 3);
    assert_eq!(of("a", "ls --all"), of("b", "ls --all"));
    assert_ne!(of("a", "ls --a"), of("b", "ls --b"));
    let two = multipart("a", &["1".into(), "2".into()], 3);
    for mark in ["", "--\0boundary\0"] {
        assert_ne!(
            two,
            of("a", &format!("1\r\n{mark}\r\ncontent-disposition: form-data\r\n\r\n2"))
        );
    }
}

#[test]
fn a_broken_off_upload_opens_like_its_retry_whatever_precedes_the_boundary() {
    for preamble in ["", "\r\n", "This is a multi-part message.\r\n", "-- \r\n"] {
        let opening = |boundary: &str, part: &str, sent: usize| {
            let mut headers = HeaderMap::new();
            let content_type = format!("multipart/mixed; boundary={boundary}");
            headers.insert("content-type", content_type.parse().unwrap());
            let body = format!("{preamble}--{boundary}\r\n{part}\r\n--{boundary}--");
            let mut digest = BodyDigest::new(&headers);
            digest.push(&body.as_bytes()[..sent.min(body.len())]);
            digest.opening(&headers)
        };
        let retry = opening("second", "photo", 99);
        assert!((0..99).all(|sent| opening("first", "photo", sent).agrees_with(&retry)));
        assert!(!opening("first", "video", 99).agrees_with(&retry));
    }
}
