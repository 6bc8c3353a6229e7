//! What is taken from a request.

use http::HeaderMap;

use super::*;
use crate::log::{RequestContent, RequestFacts, Sparse};

#[test]
fn an_idempotency_key_is_the_same_with_or_without_quotes_and_an_empty_one_is_none() {
    let key = |text| request("/a").key(text).facts().idempotency_key;
    assert_eq!(key("\"order-1\""), key("order-1"));
    assert_ne!(key("order-1"), key("order-2"));
    assert_eq!([key(""), key("\"\"")], [None, None]);
}

#[test]
fn secrets_are_the_values_of_the_query_and_of_headers_that_look_like_credentials() {
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("authorization", "Bearer abc"),
        ("cookie", "sid=first; csrf=second"),
        ("x-api-key", "padded=="),
        ("x-session-token", "tail=ab"),
        ("accept", "text/plain"),
    ] {
        headers.insert(name, value.parse().unwrap());
    }
    let mut secrets: Vec<_> = RequestFacts::secrets(&headers, Some("key=third&bare")).collect();
    secrets.sort_unstable();
    assert_eq!(secrets, ["abc", "bare", "first", "padded==", "second", "tail=ab", "third"]);
}

#[test]
fn content_reads_back_as_it_was_stored_whether_or_not_it_is_blank() {
    let tool_call = RequestContent::clone(&request("/mcp").tool("refund").facts().content);
    for content in [RequestContent::default(), tool_call] {
        assert_eq!(*Sparse::from(content.clone()), content);
    }
}
