//! Which recorded call answers a request, with no fault.

use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use serde_json::Value;

use crate::{Recording, call, client, get, gets, post};

const MODEL: &str = "http://llm.test/v1/chat/completions";
const IDS: [&str; 3] = [
    "0190a6e2-7c3b-4def-8123-456789abcdef",
    "5f0c1b7a-2d4e-4c6f-9a8b-0c1d2e3f4a5b",
    "c9d8e7f6-a5b4-4c3d-8e2f-1a0b9c8d7e6f",
];

fn chat(system: &str, user: &str) -> Value {
    let messages = [("system", system), ("user", user)]
        .map(|(role, it)| json!({ "role": role, "content": it }));
    json!({ "model": "m", "messages": messages })
}

/// Sends each request in turn, and gives the answers, with `-` for a miss.
fn answers(recording: &Recording, requests: &[(&str, Option<Value>)]) -> Vec<String> {
    let session = recording.replay().clock(Clock::Real).start().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let send = |(url, body): &(&str, Option<Value>)| match body {
        Some(body) => runtime.block_on(post(&session, url, body)),
        None => runtime.block_on(get(&session, url)),
    };
    let all = Vec::from_iter(requests.iter().map(|it| send(it).unwrap_or("-".to_owned())));
    let report = session.finish(());
    assert_eq!(report.reason() == Reason::NotRecorded, all.contains(&"-".to_owned()), "{report}");
    all
}

#[test]
fn repeats_come_in_order_and_the_last_stays() {
    let job = |state| call("GET", "http://a.test/job?b=2&a=1", None, state);
    let recording = Recording::of(&[
        job("queued"),
        call("GET", "http://a.test/job?a=2", None, "other"),
        job("done"),
    ]);
    let poll = ("http://a.test/job?a=1&b=2", None);
    let asked = [
        poll.clone(),
        poll.clone(),
        ("http://a.test/job?a=2", None),
        poll,
        ("http://a.test/job?a=3", None),
    ];
    assert_eq!(answers(&recording, &asked), ["queued", "done", "other", "done", "-"]);
}

#[test]
fn a_time_matches_in_any_spelling() {
    for (then, now) in [
        ("2026-01-05", "2027-11-30"),
        ("2026-01-05T09:30:00.25Z", "2027-11-30T23:59:59+01:00"),
        ("Monday, January 5, 2026", "Tuesday, November 30, 2027"),
        ("Mon Jan  5 09:30:00 UTC 2026", "Tue Nov 30 23:59:59 UTC 2027"),
        ("5th May 2026 at 9:30 AM", "30th November 2027 at 11:59 PM"),
        ("1/5/2026", "11/30/2027"),
        ("1/5/2026, 9:30:15 AM", "11/30/2027, 11:59:59 PM"),
        ("05.01.2026", "30.11.2027"),
        ("1767605400", "1827619199.5"),
    ] {
        let note = |time| Some(json!({ "note": format!("It is {time}, and 3 are left.") }));
        let recording = Recording::of(&[call("POST", "http://a.test/", note(then), "ok")]);
        let other = Some(json!({ "note": format!("It is {now}, and 4 are left.") }));
        let asked = [("http://a.test/", note(now)), ("http://a.test/", other)];
        assert_eq!(answers(&recording, &asked), ["ok", "-"], "{then}");
    }
}

#[test]
fn a_fresh_id_matches_and_comes_back_in_the_answer() {
    let order = |id, customer| Some(json!({ "id": id, "customer": customer }));
    let recording = Recording::of(&[
        call("POST", "http://a.test/", order(IDS[0], "cus_1111aaaa"), format!("first {}", IDS[0])),
        call("POST", "http://a.test/", order(IDS[1], "cus_2222bbbb"), "second"),
    ]);
    let asked = [order(IDS[2], "cus_2222bbbb"), order(IDS[2], "cus_1111aaaa")]
        .map(|it| ("http://a.test/", it));
    assert_eq!(answers(&recording, &asked), ["second".to_owned(), format!("first {}", IDS[2])]);
}

#[test]
fn calls_that_differ_only_in_a_fresh_id_or_a_time_are_repeats() {
    let recording = Recording::of(&[
        call("GET", "http://a.test/job?t=1767605400", None, "queued"),
        call("GET", "http://a.test/job?t=1767605401", None, "done"),
        call("POST", "http://a.test/", Some(json!([IDS[0]])), "one"),
        call("POST", "http://a.test/", Some(json!([IDS[1]])), "two"),
    ]);
    let (poll, write) =
        (("http://a.test/job?t=1827619199", None), ("http://a.test/", Some(json!([IDS[2]]))));
    assert_eq!(
        answers(&recording, &[poll.clone(), poll, write.clone(), write]),
        ["queued", "done", "one", "two"]
    );
}

#[test]
fn a_request_that_fits_two_calls_is_a_miss() {
    for place in ["/orders/", "/orders?id="] {
        let order = |id, state| call("GET", &format!("http://a.test{place}{id}"), None, state);
        let recording = Recording::of(&[order(IDS[0], "paid"), order(IDS[1], "open")]);
        let report = recording
            .replay()
            .run(async move |chaos| get(&chaos, &format!("http://a.test{place}{}", IDS[2])).await);
        gets(report, Reason::NotRecorded, "the calls at line 2 and line 3 fit it equally well");
    }
}

#[test]
fn an_id_that_the_server_gave_must_be_repeated() {
    let url = |id| format!("http://a.test/orders/{id}");
    let recording = Recording::of(&[
        call("GET", "http://a.test/", None, IDS[0]),
        call("GET", &url(IDS[0]), None, "paid"),
    ]);
    assert_eq!(answers(&recording, &[(&url(IDS[0]), None), (&url(IDS[1]), None)]), ["paid", "-"]);
}

#[test]
fn a_model_matches_without_its_system_prompt_unless_that_tells_two_calls_apart() {
    let recording = Recording::of(&[
        call("POST", MODEL, Some(chat("Be kind.", "Hello")), "kind"),
        call("POST", MODEL, Some(chat("Write a title.", "Bye")), "title"),
        call("POST", MODEL, Some(chat("Be kind.", "Bye")), "farewell"),
    ]);
    let asked = [
        chat("Be brief.", "Hello"),
        chat("Be kind.", "Bye"),
        chat("Be brief.", "Bye"),
        chat("Be kind.", "Hi"),
    ];
    assert_eq!(
        answers(&recording, &asked.map(|it| (MODEL, Some(it)))),
        ["kind", "farewell", "-", "-"]
    );
}

#[test]
fn a_json_rpc_answer_has_the_id_of_its_request() {
    let ping = |id: Value| Some(json!({ "jsonrpc": "2.0", "id": id, "method": "ping" }));
    let mut streamed = call("POST", "http://a.test/sse", ping(json!(1)), "");
    let pong = json!({ "jsonrpc": "2.0", "id": 1, "result": { "id": 1 } });
    streamed["response"] =
        json!({ "headers": { "content-type": "text/event-stream" }, "events": [{ "json": pong }] });
    let recording =
        Recording::of(&[call("POST", "http://a.test/", ping(json!(1)), pong), streamed]);
    let answer = r#"{"id":"x","jsonrpc":"2.0","result":{"id":1}}"#;
    let asked = ["http://a.test/", "http://a.test/sse"].map(|url| (url, ping(json!("x"))));
    assert_eq!(answers(&recording, &asked), [answer.to_owned(), format!("data: {answer}\n\n")]);
}

#[test]
fn a_miss_that_is_swallowed_names_the_nearest_call_and_no_value() {
    let refund = |cents, why| json!({ "cents": cents, "why": why, "to": "Ada" });
    let recording = Recording::of(&[
        call("POST", "http://a.test/refunds", Some(json!({ "other": 1 })), "no"),
        call("POST", "http://a.test/refunds", Some(refund(500, "late")), "ok"),
    ]);
    let swallows = async move |chaos| {
        drop(post(&chaos, "http://a.test/refunds", &refund(700, "private")).await)
    };
    let words = "POST /refunds is not in the recording: the nearest call, at line 3, differs in /cents, /why";
    assert!(
        !gets(recording.replay().run(swallows), Reason::NotRecorded, words).contains("private")
    );
    gets(recording.replay().explore(Explore::standard()).run(swallows), Reason::NotRecorded, words);
    let fails =
        async move |chaos| post(&chaos, "http://a.test/refunds", &refund(700, "private")).await;
    gets(recording.replay().explore(Explore::standard()).run(fails), Reason::NotRecorded, words);
}

#[test]
fn a_subscription_stays_open() {
    let mut events = call("GET", "http://a.test/", None, "");
    events["response"] =
        json!({ "headers": { "content-type": "text/event-stream" }, "events": [{ "text": "hi" }] });
    events["stays_open"] = true.into();
    let report = Recording::of(&[events]).replay().run(async |chaos: Chaos| {
        let mut response = client(&chaos).get("http://a.test/").send().await?;
        assert_eq!(response.chunk().await?.unwrap(), "data: hi\n\n");
        assert!(tokio::time::timeout(secs(600), response.chunk()).await.is_err());
        anyhow::Ok(())
    });
    report.unwrap().assert();
}

#[test]
fn a_declared_mock_stays_and_a_declared_upstream_is_never_reached() {
    let server = crate::Server::saying("real");
    let mut own = call("GET", "/a", None, "next: ${CHAOS_TEST_URL}/b");
    own["dependency"] = "shop".into();
    let recording = Recording::of(&[own, call("GET", "http://bank.test/", None, "recorded")]);
    let experiment = recording
        .replay()
        .dependency(Dependency::new("shop").upstream(server.url("")))
        .dependency(Dependency::new("absent").upstream(server.url("")))
        .dependency(
            Dependency::new("bank")
                .mock(MockRoute::new("GET /", MockResponse::new().body("mock")))
                .host("bank.test"),
        );
    let report = experiment.run(async |chaos: Chaos| {
        assert_eq!(get(&chaos, &(chaos.url() + "/a")).await?, format!("next: {}/b", chaos.url()));
        assert_eq!(get(&chaos, "http://bank.test/").await?, "mock");
        get(&chaos, &chaos.url_of("absent")).await
    });
    gets(report, Reason::NotRecorded, "absent: GET / is not in the recording");
    assert!(server.requests().is_empty());

    let database =
        || recording.replay().dependency(Dependency::new("db").upstream("tcp://127.0.0.1:1"));
    assert!(database().run(async |_: Chaos| ()).unwrap_err().to_string().contains("allow_network"));
    database().allow_network(true).run(async |_: Chaos| ()).unwrap().assert();
}

#[test]
fn an_id_in_a_link_and_a_served_token_must_be_repeated_too() {
    let mut created = call("GET", "http://a.test/", None, json!({ "token": "REDACTED-1" }));
    created["response"]["headers"]["location"] = "/jobs/job_8f3a2b1c".into();
    let recording = Recording::of(&[
        created,
        call("GET", "http://a.test/jobs/job_8f3a2b1c", None, "job"),
        call("GET", "http://a.test/list?token=REDACTED-1", None, "page"),
    ]);
    let asked = [
        "http://a.test/jobs/job_8f3a2b1c",
        "http://a.test/jobs/job_00000000",
        "http://a.test/list?token=REDACTED-1",
        "http://a.test/list?token=REDACTED-1-2",
        "http://a.test/list?token=undefined",
    ];
    assert_eq!(answers(&recording, &asked.map(|it| (it, None))), ["job", "-", "page", "page", "-"]);
}

#[test]
fn what_was_put_under_a_fresh_id_is_got_under_it() {
    let url = |id: &str| format!("http://a.test/objects/{id}");
    let round = |at: usize| {
        [call("PUT", &url(IDS[at]), None, "ok"), call("GET", &url(IDS[at]), None, at.to_string())]
    };
    let report = Recording::of(&[round(0), round(1)].concat()).replay().run(async move |chaos| {
        for at in ["0", "1"] {
            let url = url(&IDS[2].replace('9', at));
            client(&chaos).put(&url).send().await?.error_for_status()?;
            assert_eq!(get(&chaos, &url).await?, at);
        }
        anyhow::Ok(())
    });
    report.unwrap().assert();
}

#[test]
fn a_nonce_in_base64_and_a_clients_version_may_change() {
    let hello = |nonce, version| {
        let params = json!({ "nonce": nonce, "clientInfo": { "name": "a", "version": version } });
        Some(json!({ "jsonrpc": "2.0", "method": "initialize", "params": params }))
    };
    let recorded = hello("ab/cdEFghijklmn/pqrsTg==", "1.0");
    let recording = Recording::of(&[call("POST", "http://a.test/", recorded, "ok")]);
    let asked = [("http://a.test/", hello("Zx3qT9LmK2pR7vW/4Yb8QQ==", "1.1"))];
    assert_eq!(answers(&recording, &asked), ["ok"]);
}

#[test]
fn an_agent_that_has_changed_and_is_still_answered_gets_a_note() {
    const PAY: &str = "http://a.test/pay";
    let payment = |to, id| json!({ "to": to, "id": id, "at": "2026-01-05" });
    let recording = Recording::of(&[call("POST", PAY, Some(payment("+14155550101", IDS[0])), "")]);
    for (payees, note) in [
        (&["+14155550101"][..], None),
        (&["+14155550199"], Some("differs from the recorded call that answered it, in /to")),
        (&["+14155550101"; 2], Some("POST /pay was sent more often than it was recorded")),
        (&[], Some("1 recorded call was never asked for")),
    ] {
        let report = recording.replay().run(async move |chaos| {
            for to in payees {
                post(&chaos, PAY, &payment(to, IDS[1])).await.unwrap();
            }
        });
        let message = report.unwrap().to_string();
        assert_eq!(message.contains("recorded"), note.is_some(), "{message}");
        assert!(message.contains(note.unwrap_or_default()), "{message}");
    }
}
