//! The README and the docs, held to the product.
#![cfg(test)]

mod markdown;
mod modules;
mod reference;

use std::env;
use std::process::Command;

use chaos_test::prelude::*;

use crate::markdown::{Page, pages};

include!(concat!(env!("OUT_DIR"), "/examples.rs"));

const README: &str = include_str!("../../../README.md");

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
        for fence in page.text.lines().filter(|line| line.trim_start().starts_with("```")) {
            let is_known = fence.strip_prefix("```").is_some_and(|mark| known.contains(&mark));
            assert!(is_known, "{} has {fence:?}", page.path.display());
        }
    }
}

/// Runs the guide's failing example, which is one of this binary's ignored tests.
#[test]
fn the_guides_failure_messages_are_real_ones() {
    // Columns may be wider or narrower, and `...` stands for what a guide leaves out.
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    for (guide, test) in [("testing-retry-code", "ignores_the_status"), ("exploration", "refunds")]
    {
        let mut itself = Command::new(env::current_exe().unwrap());
        let output = itself.args(["--ignored", &format!("::{test}")]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = Page::read(format!("../../docs/{guide}.md")).text;
        assert!(text.contains("```text\nFAILED "));
        let blocks = text.split("```text\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        // Here a test's name starts with its module's.
        for part in blocks.flat_map(|block| block.trim_start_matches("FAILED ").split("...")) {
            assert!(words(&said).contains(&words(part)), "no {part:?} in:\n{said}");
        }
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_heading = || Page::read(&path).anchors().any(|it| it == anchor);
            if !path.exists() || !(anchor.is_empty() || has_heading()) {
                broken.push(format!("{} links to {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
