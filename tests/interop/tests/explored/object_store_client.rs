//! object_store's S3 client, with its default retries.

use std::sync::OnceLock;

use chaos_test::prelude::*;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use wiremock::matchers::any;
use wiremock::{Mock, Request, ResponseTemplate};

use crate::Grid;
use crate::offline::offline;

/// A bucket with room for one object, which can be created once and read from any offset.
fn bucket() -> Mock {
    let object = OnceLock::new();
    let reply = |status| ResponseTemplate::new(status).insert_header("etag", "\"1\"");
    Mock::given(any()).respond_with(move |request: &Request| {
        if request.method == "PUT" {
            return reply(if object.set(request.body.clone()).is_ok() { 200 } else { 412 });
        }
        let Some(bytes) = object.get() else { return reply(404) };
        let Some(range) = request.headers.get("range") else {
            return reply(200).set_body_bytes(&bytes[..]);
        };
        let (from, _) = range.to_str().unwrap()["bytes=".len()..].split_once('-').unwrap();
        let range = format!("bytes {from}-{}/{}", bytes.len() - 1, bytes.len());
        let rest = &bytes[from.parse::<usize>().unwrap()..];
        reply(206).insert_header("content-range", range).set_body_bytes(rest)
    })
}

async fn commit_and_read(chaos: Chaos) -> object_store::Result<Vec<u8>> {
    let store = AmazonS3Builder::new()
        .with_endpoint(chaos.url())
        .with_allow_http(true)
        .with_bucket_name("log")
        .with_access_key_id("unused")
        .with_secret_access_key("unused")
        .build()?;
    let path = Path::from("commit");
    store.put_opts(&path, vec![0, 1, 2, 255].into(), PutMode::Create.into()).await?;
    Ok(store.get(&path).await?.bytes().await?.into())
}

#[test]
fn resumes_a_download_but_trips_over_its_own_write_and_ignores_retry_after() {
    offline(|| {
        let explore = Explore::thorough()
            .known_under(
                Reason::WorkloadFailed,
                "PUT /log/commit",
                [Fault::http_lost_response()],
                "`PutMode::Create` is sent again, and reports that its own object already exists",
            )
            .known(Reason::RetryAfterIgnored, "/log/commit", "it waits only for its own backoff");
        let experiment = Experiment::new().mock_with(bucket).clock(Clock::Virtual).explore(explore);

        let grid = Grid::of(experiment.run(commit_and_read));
        grid.assert_row("http_lost_response", &["K1", "ok"]);
        grid.assert_row("http_rate_limit 30s", &["K2", "K2"]);
        grid.assert_row("http_error 503", &["ok", "ok"]);
        grid.assert_row("http_truncated_body 1", &["n/a", "resumed"]);
        let overlap = "cascade [http_truncated_body 2, http_wrong_range overlap=1]";
        grid.assert_row(overlap, &["resumed"]);
        // The object is not JSON, so no client could tell that it is broken.
        grid.assert_row("http_malformed_json", &[]);
    });
}
