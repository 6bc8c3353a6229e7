//! The attempts that belong to a call without repeating it.

use super::*;

fn prompt(text: &str) -> Request {
    request("/chat").body(text)
}

fn upload(body: &str) -> Request {
    request("/files").body(body)
}

fn overflowed() -> Script {
    Script::new().send(prompt("a long prompt"), Fault::llm_context_overflow()).clone()
}

#[test]
fn a_smaller_request_to_the_same_path_answers_a_context_overflow() {
    assert_eq!(overflowed().send(prompt("a long promp"), 200).calls(), [[1, 2]]);
    for other in
        [prompt("a LONG prompt"), request("/other").body("short"), prompt("short").dependency(1)]
    {
        assert_eq!(overflowed().send(other, 200).calls(), [[1], [2]]);
    }
}

#[test]
fn a_smaller_request_answers_no_other_failure() {
    let mut script = Script::new();
    script.send(prompt("a long prompt"), unavailable()).send(prompt("short"), 200);
    assert_eq!(script.calls(), [[1], [2]]);
}

#[test]
fn a_smaller_request_that_was_already_under_way_answers_no_overflow() {
    let mut script = Script::new();
    let (long, short) = (script.begin(prompt("a long prompt")), script.begin(prompt("short")));
    script.end(long, Fault::llm_context_overflow()).end(short, 200);
    assert_eq!(script.calls(), [[1], [2]]);
}

#[test]
fn an_overflow_waits_for_a_smaller_request_that_succeeds_and_for_no_more() {
    let mut script = overflowed();
    script.send(prompt("another, longer prompt"), 200).send(prompt("short"), unavailable());
    script.send(prompt("short"), 200).send(prompt("next"), 200);
    assert_eq!(script.calls(), [vec![1, 3, 4], vec![2], vec![5]]);
}

#[test]
fn a_prompt_that_overflows_again_must_shrink_again() {
    let mut script = overflowed();
    script.send(prompt("shorter"), Fault::llm_context_overflow());
    script.send(prompt("not as short"), 200).send(prompt("tiny"), 200);
    assert_eq!(script.calls(), [vec![1, 2, 4], vec![3]]);
}

#[test]
fn each_overflow_needs_a_smaller_request_of_its_own() {
    let mut script = overflowed();
    script.send(prompt("another, longer prompt"), Fault::llm_context_overflow());
    assert_eq!(script.send(prompt("one"), 200).send(prompt("two"), 200).calls(), [[1, 4], [2, 3]]);
}

#[test]
fn resuming_a_broken_stream_from_its_last_event_continues_its_call() {
    let stream = request("/mcp").body("call").session("s").last_event("7");
    let resume = |session, event| request("/mcp").session(session).resumes_from(event);
    let after_a_cut =
        |next: Request| Script::new().send(&stream, Fault::stream_cut(1)).send(next, 200).calls();
    assert_eq!(after_a_cut(resume("s", "7")), [[1, 2]]);
    for other in [resume("s", "6"), resume("t", "7"), resume("s", "7").dependency(1)] {
        assert_eq!(after_a_cut(other), [[1], [2]]);
    }
    assert_eq!(Script::new().send(&stream, 200).send(resume("s", "7"), 200).calls(), [[1], [2]]);
}

#[test]
fn an_upload_that_broke_off_belongs_to_the_next_one_that_starts_like_it() {
    let mut script = Script::new();
    script.send(upload("abc-earlier"), 200).send(upload("abc").broke_off(), Fault::tcp_reset());
    script.send(upload("xyz"), 200).send(upload("abc-later"), 200);
    assert_eq!(script.calls(), [vec![1], vec![2, 4], vec![3]]);
}

#[test]
fn an_upload_that_broke_off_last_belongs_to_the_one_before() {
    let mut script = Script::new();
    script
        .send(upload("abcdef"), unavailable())
        .send(upload("abc").broke_off(), Fault::tcp_reset());
    assert_eq!(script.calls(), [[1, 2]]);
}

#[test]
fn an_upload_that_broke_off_is_not_one_of_another_length_or_query() {
    let sized = |target, body, length| request(target).body(body).header("content-length", length);
    let then = |next: Request| {
        let broken = sized("/files", "abc", "6").broke_off();
        Script::new().send(broken, Fault::tcp_reset()).send(next, 200).calls()
    };
    assert_eq!(then(sized("/files", "abcdef", "6")), [[1, 2]]);
    assert_eq!(then(sized("/files", "abcdefg", "7")), [[1], [2]]);
    assert_eq!(then(sized("/files?v=2", "abcdef", "6")), [[1], [2]]);
}

#[test]
fn a_multipart_upload_that_broke_off_is_known_by_its_first_part_whatever_the_boundary() {
    let form = |boundary: &str, rest: &str| {
        upload(&format!("--{boundary}\r\n{}", rest.replace('|', &format!("\r\n--{boundary}"))))
            .header("content-type", &format!("multipart/form-data; boundary={boundary}"))
    };
    let then = |next: Request| {
        let broken = form("one", "name=a|\r\nna").broke_off();
        Script::new().send(broken, Fault::tcp_reset()).send(next, 200).calls()
    };
    assert_eq!(then(form("two", "name=a|\r\nname=b|--")), [[1, 2]]);
    assert_eq!(then(form("two", "name=z|\r\nname=b|--")), [[1], [2]]);
}

#[test]
fn a_whole_request_a_grpc_stream_and_an_answered_upload_keep_their_own_identity() {
    let grpc = |body| upload(body).dialect(Dialect::Grpc);
    let calls = [
        Script::new().send(upload("abc"), unavailable()).send(upload("abcdef"), 200).calls(),
        Script::new()
            .send(grpc("abc").broke_off(), unavailable())
            .send(grpc("abcdef"), 200)
            .calls(),
        Script::new().send(upload("abc").broke_off(), 200).send(upload("abcdef"), 200).calls(),
    ];
    assert_eq!(calls, [[[1], [2]]; 3]);
}

#[test]
fn a_changed_key_is_noticed_although_either_upload_broke_off() {
    let (broken, whole) = (upload("abc").broke_off().key("1"), upload("abcdef").key("2"));
    let mut script = Script::new();
    let ids = [script.begin(broken), script.begin(whole)];
    let [broken, whole] = ids.map(|id| script.log.attempt(id));
    assert!(broken.key_differs(whole) && whole.key_differs(broken));
}
