//! The README and the docs, held to the product.
#![cfg(test)]

mod modules;

use std::fs;
use std::path::PathBuf;

use chaos_test::prelude::*;

include!(concat!(env!("OUT_DIR"), "/examples.rs"));

const README: &str = include_str!("../../../README.md");

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir("../../docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([PathBuf::from("../../README.md")])
}

#[test]
fn the_readmes_failure_message_is_a_real_one() {
    let hasty = async |chaos: Chaos| {
        reqwest::get(chaos.url() + "/customer/7").await?;
        tokio::time::sleep(millis(100)).await;
        reqwest::get(chaos.url() + "/customer/7").await.map(drop)
    };
    let experiment =
        Experiment::new().fault(Fault::http_rate_limit(secs(30))).clock(Clock::Virtual);
    let message = experiment.run(hasty).unwrap().to_string();
    let shown = README
        .split("```text\nFAILED survives_throttling")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    for line in shown.lines().filter(|line| !line.contains("-->")) {
        assert!(message.contains(line), "{line:?} is not in:\n{message}");
    }
}

#[test]
fn no_block_is_marked_so_that_no_test_finds_it() {
    let known = [
        "",
        "rust",
        "rust,no_run",
        "rust,ignore",
        "yaml",
        "toml",
        "sh",
        "console",
        "text",
        "json",
        "python",
    ];
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for fence in text.lines().filter(|line| line.trim_start().starts_with("```")) {
            let is_known = fence.strip_prefix("```").is_some_and(|mark| known.contains(&mark));
            assert!(is_known, "{} has {fence:?}", page.display());
        }
    }
}

#[test]
fn every_relative_link_leads_to_a_file() {
    for page in pages() {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split([')', '#']).next().unwrap();
            let found =
                link.is_empty() || link.contains("://") || page.with_file_name(link).exists();
            assert!(found, "{} links to {link}", page.display());
        }
    }
}
