//! The differences that make another call, and those that do not.

use super::*;
use crate::log::{BodyDigest, Identity};
use crate::plan::{Provider, SameCall};

fn same(first: Request, second: Request) -> bool {
    first.facts().identity.fingerprint == second.facts().identity.fingerprint
}

fn same_body(first: &str, second: &str) -> bool {
    same(request("/a").body(first), request("/a").body(second))
}

#[test]
fn dependency_path_query_and_body_count_and_headers_do_not() {
    let base = || request("/a?x=1").body("text");
    assert!(same(base(), base().header("x-try", "2")));
    for target in ["/b?x=1", "/a?x=2", "/a?y=1", "/a?x1=", "/a"] {
        assert!(!same(base(), request(target).body("text")), "{target}");
    }
    assert!(!same(base(), base().dependency(1)));
    assert!(!same(base(), base().body("other")));
}

#[test]
fn only_gemini_asks_for_a_stream_in_its_path_and_query() {
    let gemini = |target| request(target).dialect(Dialect::Model(Provider::Gemini));
    assert!(same(gemini("/m:streamGenerateContent?alt=sse"), gemini("/m:generateContent")));
    assert!(!same(gemini("/m:generateContent?v=1"), gemini("/m:generateContent")));
    assert!(!same(request("/m:streamGenerateContent"), request("/m:generateContent")));
    assert!(!same(request("/a?alt=sse"), request("/a")));
}

#[test]
fn only_a_form_is_compared_as_one_and_its_fields_can_be_ignored() {
    assert!(!same_body("a=1&b=2", "b=2&a=1"));
    let form = |body| {
        let request = request("/a").header("content-type", "application/x-www-form-urlencoded");
        request.body(body).same_call(SameCall::new().ignore("/nonce"))
    };
    assert!(same(form("a=1&nonce=1"), form("nonce=2&a=1")));
    assert!(!same(form("a=1&nonce=1"), form("a=2&nonce=1")));
}

#[test]
fn a_header_can_be_taken_in_and_the_whole_rule_replaced() {
    let job = |job| request("/a").header("x-job", job).same_call(SameCall::new().header("x-job"));
    assert!(same(job("1"), job("1")) && !same(job("1"), job("2")));
    let by_path = |target| request(target).same_call(SameCall::by(|view| view.path().to_owned()));
    assert!(same(by_path("/a?x"), by_path("/a?y")) && !same(by_path("/a"), by_path("/b")));
}

#[test]
fn a_json_rpc_request_loses_its_id_even_in_a_batch_and_a_response_keeps_it() {
    let with_ids = |text: &str| same_body(&text.replace('#', "1"), &text.replace('#', "2"));
    assert!(with_ids(r#"[{"jsonrpc":"2.0","method":"m","id":#}]"#));
    assert!(!with_ids(r#"{"jsonrpc":"2.0","result":{},"id":#}"#));
    assert!(!with_ids(r#"{"method":"card","id":#}"#));
}

#[test]
fn a_long_integer_counts_to_its_last_digit_wherever_it_is() {
    assert!(!same_body("[[100000000000000000001]]", "[[100000000000000000002]]"));
    assert!(same_body("[1.0, 1]", "[1.00, 1]"));
}

#[test]
fn a_fraction_blurs_neither_the_integers_nor_the_strings_beside_it() {
    assert!(!same_body("[0, 1.5, 1.5]", "[1, 1.5, 1.5]"));
    assert!(!same_body(r#"["\" 1.5 \"", 0.5]"#, r#"["\" 2.5 \"", 0.5]"#));
}

#[test]
fn what_is_known_by_name_is_the_same_call_only_by_kind_and_name() {
    let of = |kind, name| {
        let identity = Identity::of_name(kind, name);
        (identity.fingerprint, identity.route)
    };
    assert_eq!(of("call", "search"), of("call", "search"));
    for other in [of("call", "fetch"), of("tcp", "search"), of("calls", "earch")] {
        assert!(other.0 != of("call", "search").0 && other.1 != of("call", "search").1);
    }
}

#[test]
fn a_large_body_that_is_still_arriving_is_the_same_call_however_far_it_has_got() {
    let arrived = |extra: usize| request("/a").body(&"a".repeat((4 << 20) + extra)).broke_off();
    assert!(same(arrived(1), arrived(2)));
}

#[test]
fn a_body_is_whole_once_it_has_ended_within_four_mebibytes() {
    let limit = vec![b'a'; 4 << 20];
    let mut digest = BodyDigest::new(&http::HeaderMap::new());
    limit.chunks(3 << 20).for_each(|chunk| digest.push(chunk));
    assert!(digest.whole().is_none() && !digest.has_ended());
    digest.end();
    assert!(digest.whole() == Some(&limit) && !digest.has_overflowed());
    digest.push(b"b");
    assert!(digest.whole().is_none() && digest.has_overflowed() && digest.kept() == limit);
    assert_eq!(digest.len(), (4 << 20) + 1);
}
