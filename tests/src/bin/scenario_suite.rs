//! What `tests/scenarios` runs: a suite over the folder in `SUITE_FOLDER`, or without that
//! variable, the command line.

use std::collections::HashMap;
use std::process::ExitCode;

use chaos_test::prelude::*;
use serde::Deserialize;

fn main() -> ExitCode {
    let Some(folder) = std::env::var_os("SUITE_FOLDER") else { return chaos_test::cli_main() };
    let suite = Suite::new(folder)
        .workload("lookup", lookup)
        .workload("exchange", exchange)
        .workload("asks_the_service", asks_the_service)
        .workload_blocking("chatty", chatty)
        .workload_blocking("exits", |_: Chaos| -> () { std::process::exit(0) })
        .workload_blocking("hangs", hangs);
    match std::env::var("SUITE_ALSO_REGISTERS") {
        Ok(name) => suite.workload(name, lookup).run(),
        Err(_) => suite.run(),
    }
}

/// Makes up to three attempts.
async fn lookup(chaos: Chaos) -> anyhow::Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    for _ in 0..3 {
        let response = client.get(format!("{}/customer/7", chaos.url())).send().await;
        if response.is_ok_and(|response| response.status().is_success()) {
            return Ok(());
        }
    }
    anyhow::bail!("gave up")
}

async fn asks_the_service(chaos: Chaos) -> reqwest::Result<String> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    client.get(chaos.service_url() + "/ask").send().await?.error_for_status()?.text().await
}

#[derive(Deserialize)]
struct Exchange {
    to: Option<String>,
    path: String,
    #[serde(default)]
    headers: HashMap<String, String>,
    post: Option<serde_json::Value>,
}

/// Sends the requests in `params`, and prints each response on one line.
async fn exchange(chaos: Chaos) -> anyhow::Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    for Exchange { to, path, headers, post } in chaos.params::<Vec<Exchange>>() {
        let address = to.map_or_else(|| chaos.addr(), |name| chaos.addr_of(&name));
        let url = format!("http://{address}{path}");
        let request = post.map_or_else(|| client.get(&url), |body| client.post(&url).json(&body));
        let response = request.headers((&headers).try_into()?).send().await?;
        let header = |name| {
            let values = response.headers().get_all(name).iter();
            values
                .map(|value| String::from_utf8_lossy(value.as_bytes()))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let head = format!(
            "{} [{}] [{}]",
            response.status().as_u16(),
            header("content-type"),
            header("x-note")
        );
        println!("{head} {:?}", response.text().await?);
    }
    Ok(())
}

/// `params` is how many lines to print, and whether to succeed.
fn chatty(chaos: Chaos) -> Result<(), &'static str> {
    let (lines, succeeds): (u32, bool) = chaos.params();
    (1..=lines).for_each(|line| println!("chatter {line}"));
    eprintln!("last words");
    succeeds.then_some(()).ok_or("as asked")
}

fn hangs(_: Chaos) {
    println!("it hangs");
    loop {
        std::thread::sleep(secs(30));
        println!("it lives on");
    }
}
