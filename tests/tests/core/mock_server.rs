//! A wiremock server that the test asks for only after requests have been answered.

use anyhow::Result;
use chaos_test::prelude::*;
use chaos_test::{MockResponse, MockRoute};
use futures_util::stream;
use reqwest::{Body, Client};
use wiremock::{Mock, ResponseTemplate, matchers};

#[chaos_test(matrix(clock = [real = Clock::Real, paused = Clock::Virtual]))]
async fn it_lists_the_earlier_requests_as_it_lists_later_ones(chaos: Chaos) -> Result<()> {
    let (client, url) = (Client::new(), chaos.url() + "/a%20b?c=d");
    let send_each = async || {
        let chunks = stream::iter(["one", "two"].map(anyhow::Ok));
        let http2 = Client::builder().http2_prior_knowledge().build()?;
        for request in [
            client.get(&url).header("x-twice", "1").header("x-twice", "2"),
            client.head(&url),
            client.post(&url).body(vec![0xff; 1 << 20]).header("expect", "100-continue"),
            client.put(&url).body(Body::wrap_stream(chunks)),
            http2.post(&url).body("over h2"),
        ] {
            request.send().await?.error_for_status()?;
        }
        anyhow::Ok(())
    };
    send_each().await?;
    let server = chaos.mock_server();
    send_each().await?;
    let received = server.received_requests().await.unwrap();
    let seen =
        Vec::from_iter(received.iter().map(|it| (&it.method, &it.url, &it.headers, &it.body)));
    assert!(seen.len() == 10 && seen[..5] == seen[5..]);
    assert_eq!(received[3].headers["transfer-encoding"], "chunked");
    assert_eq!(received[3].body, b"onetwo");
    Ok(())
}

#[chaos_test(mock = MockRoute::responses("/*", ["1", "2", "3"].map(|it| MockResponse::new().body(it))))]
async fn responses_in_turn_go_on_where_they_were(chaos: Chaos) -> Result<()> {
    assert_eq!(reqwest::get(chaos.url()).await?.text().await?, "1");
    let server = chaos.mock_server();
    assert_eq!(reqwest::get(chaos.url()).await?.text().await?, "2");
    assert_eq!(server.received_requests().await.unwrap().len(), 2);
    Ok(())
}

#[chaos_test]
async fn a_mock_that_is_mounted_late_counts_only_later_requests(chaos: Chaos) -> Result<()> {
    assert_eq!(reqwest::get(chaos.url()).await?.status(), 200);
    let created = Mock::given(matchers::any()).respond_with(ResponseTemplate::new(201));
    chaos.mock_server().register(created.expect(1)).await;
    assert_eq!(reqwest::get(chaos.url()).await?.status(), 201);
    Ok(())
}
