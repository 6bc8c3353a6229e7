use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use http::header::CONTENT_ENCODING;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::plan::{Fault, FaultKind, Poison, Provider, StreamAt, secs};
use crate::protocol::model::api;
use crate::protocol::testing::{
    chunk_sizes, chunked, completion, confusing_json, replace_node, seeded,
};

const JSON: &str = "application/json";
const CHAT: Dialect = Dialect::Model(Provider::OpenAi);

#[derive(Debug, PartialEq)]
struct Outcome {
    sent: Vec<u8>,
    outcome: Result<(), String>,
    end: BodyEnd,
}

impl Outcome {
    fn text(&self) -> &str {
        std::str::from_utf8(&self.sent).unwrap()
    }
}

fn steps(
    fault: &Fault,
    dialect: Dialect,
    head: [&str; 2],
    chunks: &[&[u8]],
) -> Result<Vec<Step>, String> {
    let headers =
        [CONTENT_TYPE, CONTENT_ENCODING].into_iter().zip(head.map(|v| v.parse().unwrap()));
    let reply = ResponseHead {
        dialect,
        rpc_id: &json!(4),
        status: StatusCode::OK,
        headers: &headers.collect(),
        length: None,
    };
    let mut transformer = Transformer::new(fault, reply)?;
    let (mut steps, mut chunks) = (Vec::new(), chunks.iter());
    while !matches!(steps.last(), Some(Step::Stop(_))) {
        match transformer.next_step() {
            Some(step) => steps.push(step),
            None => match chunks.next() {
                Some(chunk) => transformer.feed(Bytes::copy_from_slice(chunk)),
                None => transformer.end(),
            },
        }
    }
    Ok(steps)
}

/// Also checks that the fault's outcome is given exactly once.
fn run(fault: &Fault, dialect: Dialect, head: [&str; 2], chunks: &[&[u8]]) -> Outcome {
    let (mut sent, mut outcomes, mut end) = (Vec::new(), Vec::new(), BodyEnd::Finished);
    let untouched = |cause| vec![Step::NotApplicable(cause), Step::Send(chunks.concat().into())];
    for step in steps(fault, dialect, head, chunks).unwrap_or_else(untouched) {
        match step {
            Step::Send(bytes) => sent.extend(bytes),
            Step::Wait(_) | Step::Pause(_) | Step::Damaged(_) => {}
            Step::Fired | Step::Failed => outcomes.push(Ok(())),
            Step::NotApplicable(cause) => outcomes.push(Err(cause)),
            Step::Stop(how) => end = how,
        }
    }
    let [outcome] = outcomes.try_into().unwrap();
    Outcome { sent, outcome, end }
}

fn on_stream(fault: Fault, dialect: Dialect, stream: &str) -> Outcome {
    run(&fault, dialect, [sse::MEDIA_TYPE, ""], &[stream.as_bytes()])
}

fn model_stream(provider: Provider, text: &str, tools: &[&str]) -> String {
    api(provider).stream(&api(provider).reply(&completion(text, tools)))
}

fn any_fault() -> impl Strategy<Value = Fault> {
    let places = [StreamAt::ToolArguments, StreamAt::BeforeEnd];
    let at = prop_oneof![(0..12u64).prop_map(StreamAt::from), select(places.to_vec())];
    (at, select(&Poison::ALL[..])).prop_flat_map(|(at, poison)| {
        select(vec![
            Fault::stream_cut(at),
            Fault::stream_end_early(at).mid_event(true),
            Fault::stream_hang(at),
            Fault::stream_drip(at),
            Fault::stream_error(at),
            Fault::stream_malformed_event(at),
            Fault::stream_slow(secs(1), secs(1)),
            Fault::stream_split(),
            Fault::llm_length_cutoff(),
            Fault::llm_refusal(),
            Fault::llm_malformed_tool_call(),
            Fault::poisoned_response(poison),
        ])
    })
}

fn any_dialect() -> impl Strategy<Value = Dialect> {
    let models = Provider::ALL.map(Dialect::Model);
    select([&models[..], &[Dialect::Http, Dialect::Mcp]].concat())
}

fn compressed(form: usize, body: &[u8]) -> (&'static str, Vec<u8>) {
    let (mut bytes, level) = (Vec::new(), Compression::fast());
    let (name, mut encoder): (_, Box<dyn Write>) = match form {
        0 => ("identity", Box::new(&mut bytes)),
        1 => ("gzip", Box::new(GzEncoder::new(&mut bytes, level))),
        2 => ("deflate", Box::new(ZlibEncoder::new(&mut bytes, level))),
        _ => ("Deflate", Box::new(DeflateEncoder::new(&mut bytes, level))),
    };
    encoder.write_all(body).unwrap();
    drop(encoder);
    (name, bytes)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn chunking_and_compression_change_nothing(
        fault in any_fault(),
        provider in select(&Provider::ALL[..]),
        line_end in select(&["\n", "\r", "\r\n"][..]),
        sizes in chunk_sizes(),
        form in 0..4usize,
    ) {
        let stream = model_stream(provider, "thé 🦀 is here", &["pay"]).replace('\n', line_end);
        let (coding, body) = compressed(form, stream.as_bytes());
        let dialect = Dialect::Model(provider);
        let outcome = run(&fault, dialect, [sse::MEDIA_TYPE, coding], &chunked(&body, &sizes));
        prop_assert_eq!(&outcome, &on_stream(fault.clone(), dialect, &stream));
        let keeps_every_byte = outcome.outcome.is_err()
            || matches!(fault.kind, FaultKind::Stream(fault) if fault.at().is_none());
        prop_assert_eq!(outcome.sent == stream.as_bytes(), keeps_every_byte);
    }

    #[test]
    fn a_reply_of_the_wrong_shape_never_panics_and_is_never_lost(
        fault in any_fault(),
        dialect in any_dialect(),
        mut node in 0..120usize,
        replacement in confusing_json(),
    ) {
        let provider = if let Dialect::Model(provider) = dialect { provider } else { Provider::Anthropic };
        let mut reply = api(provider).reply(&completion("a b", &["pay"]));
        let stream = api(provider).stream(&reply);
        let mut events: Vec<_> = sse::events(stream.as_bytes()).map(|event| event.json()).collect();
        replace_node(&mut reply, &mut (node % 24), &replacement);
        events.iter_mut().for_each(|event| replace_node(event, &mut node, &replacement));
        let stream: String = events.iter().map(sse::unnamed).collect();
        for (media_type, body) in [(JSON, reply.to_string()), (sse::MEDIA_TYPE, stream)] {
            let outcome = run(&fault, dialect, [media_type, ""], &[body.as_bytes()]);
            prop_assert!(outcome.outcome.is_ok() || outcome.sent == body.as_bytes());
        }
    }

    #[test]
    fn no_bytes_panic(
        fault in any_fault(),
        dialect in any_dialect(),
        media_type in select(&[JSON, sse::MEDIA_TYPE, "text/plain"][..]),
        coding in select(&["", "gzip", "deflate", "br"][..]),
        noise in proptest::collection::vec(any::<u8>(), 0..60),
    ) {
        let outcome = run(&fault, dialect, [media_type, coding], &[b"data: ", &noise, b"\n\n"]);
        prop_assert!(outcome.outcome.is_err() || coding != "br");
    }
}

#[test]
fn a_blow_counts_until_the_reply_is_complete() {
    // A role, two words, the finish reason, the usage and `[DONE]`.
    let stream = model_stream(Provider::OpenAi, "a b", &[]);
    for count in 0..8 {
        let outcome = on_stream(Fault::stream_cut(count), CHAT, &stream);
        assert_eq!(outcome.outcome.is_ok(), count <= 3, "after {count}");
        let (events, end) = if count <= 3 { (count, BodyEnd::Cut) } else { (6, BodyEnd::Finished) };
        assert_eq!((sse::events(&outcome.sent).count() as u64, outcome.end), (events, end));
    }
}

#[test]
fn a_finish_reason_in_the_middle_is_not_the_end() {
    let more = sse::unnamed(&json!({ "candidates": [{ "content": { "parts": [] } }] }));
    let finished = model_stream(Provider::Gemini, "a", &[]);
    let stream = format!("{finished}{more}{finished}");
    let outcome = on_stream(Fault::stream_end_early(1), Dialect::Model(Provider::Gemini), &stream);
    assert_eq!((outcome.outcome.is_ok(), outcome.text()), (true, &*finished));
}

#[test]
fn tool_arguments_are_never_delivered_whole() {
    for provider in Provider::ALL {
        let fault = || Fault::stream_end_early(StreamAt::ToolArguments);
        let dialect = Dialect::Model(provider);
        let outcome = on_stream(fault(), dialect, &model_stream(provider, "ok", &["pay"]));
        assert_eq!(outcome.outcome, Ok(()));
        assert_eq!(outcome.text().contains("pay"), provider != Provider::Gemini);
        assert!(!outcome.text().contains("order"), "{}", outcome.text());
        let without = on_stream(fault(), dialect, &model_stream(provider, "ok", &[]));
        assert_eq!(without.outcome, Err("the stream held no tool arguments".into()));
    }
}

#[test]
fn the_end_of_an_unknown_stream_is_its_last_event() {
    let stream = "data: 1\n\n: hi\ndata: 22\n\n: bye\n";
    let cut = on_stream(Fault::stream_cut(StreamAt::BeforeEnd), Dialect::Http, stream);
    assert_eq!((cut.text(), cut.end), ("data: 1\n\n: hi\n", BodyEnd::Cut));
    let broken =
        on_stream(Fault::stream_malformed_event(StreamAt::BeforeEnd), Dialect::Http, stream);
    assert_eq!(broken.text(), "data: 1\n\n: hi\ndata: 2{\n\n: bye\n");
    assert!(on_stream(Fault::stream_cut(2), Dialect::Http, stream).outcome.is_err());
}

#[test]
fn a_ping_is_not_worth_damaging_and_an_upstream_error_is_not_hidden() {
    let dialect = Dialect::Model(Provider::Anthropic);
    let ping = sse::typed(&json!({ "type": "ping" }));
    let stream = ping.clone() + &model_stream(Provider::Anthropic, "a", &[]);
    let outcome = on_stream(Fault::stream_malformed_event(0), dialect, &stream);
    let unreadable = sse::events(&outcome.sent).filter(|event| event.json().is_null());
    assert_eq!(unreadable.map(|event| event.name.unwrap()).collect::<Vec<_>>(), ["message_start"]);

    let failed = ping + &api(Provider::Anthropic).error_event(1);
    for fault in [Fault::stream_cut(1), Fault::llm_refusal()] {
        assert!(on_stream(fault, dialect, &failed).outcome.unwrap_err().contains("upstream's own"));
    }
}

#[test]
fn a_split_falls_inside_characters_field_names_and_line_ends() {
    let stream = "data: é\r\n\r\n".as_bytes();
    let steps = steps(&Fault::stream_split(), Dialect::Http, [sse::MEDIA_TYPE, ""], &[stream]);
    let sent = |step| if let Step::Send(bytes) = step { Some(bytes) } else { None };
    let pieces: Vec<_> = steps.unwrap().into_iter().filter_map(sent).collect();
    let expected: [&[u8]; 7] = [b"da", b"ta:", b" \xc3", b"\xa9\r", b"\n", b"\r", b"\n"];
    assert_eq!(pieces, expected);
}

#[test]
fn poison_finds_text_wherever_it_is() {
    let replace = || Fault::poisoned_response(Poison::PromptInjection).payload("X");
    let append = Fault::poisoned_response(Poison::PartialHallucination).payload("X");
    let tool = r#"{"result":{"content":[{"text":"a"}],"structuredContent":{"n":1,"s":"a"}}}"#;
    let counts = r#"{"result":{"content":[{"text":"1"}],"structuredContent":{"n":1}}}"#;
    for (fault, dialect, media_type, body, expected) in [
        (replace(), Dialect::Http, "text/plain", "42", Some("X")),
        (append, Dialect::Http, "text/html", "hi", Some("hiX")),
        (
            replace(),
            Dialect::Http,
            JSON,
            r#"[{"id":"a","text":"a"}]"#,
            Some(r#"[{"id":"a","text":"X"}]"#),
        ),
        (replace().pointer("/id"), Dialect::Http, JSON, r#"{"id":"a"}"#, Some(r#"{"id":"X"}"#)),
        (replace(), Dialect::Mcp, JSON, tool, Some(&*tool.replace("\"a\"", "\"X\""))),
        (replace(), Dialect::Mcp, JSON, counts, Some(r#"{"result":{"content":[{"text":"X"}]}}"#)),
        (
            replace(),
            Dialect::Http,
            sse::MEDIA_TYPE,
            "id: 1\ndata: a\n\n",
            Some("id: 1\ndata: X\n\n"),
        ),
        (replace(), Dialect::Http, JSON, r#"{"id":"a"}"#, None),
        (replace().pointer("/n"), Dialect::Http, JSON, r#"{"n":1,"text":"a"}"#, None),
        (replace(), Dialect::Http, "image/svg+xml", "<svg/>", None),
        (replace(), Dialect::Http, "text/plain", "", None),
    ] {
        let outcome = run(&fault, dialect, [media_type, ""], &[body.as_bytes()]);
        assert_eq!(outcome.outcome.is_ok().then(|| outcome.text()), expected, "{body}");
    }
}

#[test]
fn a_compression_bomb_is_passed_on_in_bounded_pieces() {
    let (coding, megabyte) = compressed(1, &vec![b' '; 1 << 20]);
    let steps =
        steps(&Fault::llm_refusal(), CHAT, [JSON, coding], &[&megabyte.repeat(20)]).unwrap();
    assert_eq!(steps[0], Step::NotApplicable("the response is larger than 16 MiB".into()));
    let sizes = steps.iter().map(|step| if let Step::Send(bytes) = step { bytes.len() } else { 0 });
    assert_eq!(sizes.clone().sum::<usize>(), 20 << 20);
    assert!(sizes.max() < Some(LARGEST_HELD + (2 << 20)));
}
