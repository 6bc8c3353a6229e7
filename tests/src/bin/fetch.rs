//! A command that sends the requests in its arguments, and prints each response's body.
//!
//! Each argument is JSON: `{"url": .., "method": .., "headers": {..}, "body": .., "direct": true}`.
//! `$NAME$` in it stands for that variable. It honours `HTTP_PROXY` unless `direct` is set.

use std::env;

use reqwest::blocking::Client;
use serde_json::Value;

fn main() -> anyhow::Result<()> {
    for argument in env::args().skip(1) {
        let expand = |text: String, (name, value): (String, String)| {
            text.replace(&format!("${name}$"), &value)
        };
        let request: Value = serde_json::from_str(&env::vars().fold(argument, expand))?;
        let text = |key: &str| request[key].as_str().unwrap_or_default().to_owned();
        let client = if request["direct"] == true {
            Client::builder().no_proxy()
        } else {
            Client::builder()
        };
        let method = request["method"].as_str().unwrap_or("GET").parse()?;
        let mut sent = client.build()?.request(method, text("url")).body(text("body"));
        for (name, value) in request["headers"].as_object().into_iter().flatten() {
            sent = sent.header(name, value.as_str().unwrap_or_default());
        }
        println!("{}", sent.send()?.error_for_status()?.text()?);
    }
    Ok(())
}
