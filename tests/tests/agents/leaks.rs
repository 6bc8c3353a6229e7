//! An error page is noticed wherever in a later request it comes back.

use std::io::Write;

use anyhow::Result;
use chaos_test::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::RequestBuilder;

fn in_the_query(request: RequestBuilder, page: &str) -> RequestBuilder {
    request.query(&[("q", &page[..200])])
}

fn compressed(request: RequestBuilder, page: &str) -> RequestBuilder {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(page.as_bytes()).unwrap();
    request.header("content-encoding", "gzip").body(encoder.finish().unwrap())
}

fn at_the_end_of_a_huge_body(request: RequestBuilder, page: &str) -> RequestBuilder {
    request.body(" ".repeat(5 << 20) + page)
}

#[test]
fn a_leak_is_found_however_it_is_sent() -> Result<()> {
    for paste in [in_the_query, compressed, at_the_end_of_a_huge_body] {
        let experiment = Experiment::new().fault(Fault::http_error_page(502));
        let report = experiment.expect(Expect::carries_on()).run(async move |chaos: Chaos| {
            let page = reqwest::get(chaos.url()).await?.text().await?;
            paste(reqwest::Client::new().post(chaos.url()), &page).send().await.map(drop)
        })?;
        assert_eq!(report.reason(), Reason::ErrorPageLeaked, "{report}");
    }
    Ok(())
}
