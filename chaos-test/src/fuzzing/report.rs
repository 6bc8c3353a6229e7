//! The input is a `report.json`.

use serde_json::Value;

use super::assert_printable;
use crate::plan::Verdict;
use crate::report::html::Page;
use crate::report::json::SCHEMA_VERSION;
use crate::saved::Saved;

/// A report that loads shows the verdict that it holds, safely, in each format.
pub fn check(input: &[u8]) {
    let Ok(saved) = Saved::parse(input) else { return };
    let file = &saved.file;
    let summary = saved.summary().to_string();
    assert_printable(&summary);
    if let Ok(given) = serde_json::from_slice::<Value>(input) {
        let text = |key: &str| given[key].as_str().expect("it is text");
        let verdict = format!("\nResult: {}\nReason: {}\n", text("result"), text("reason_code"));
        assert!(summary.contains(&verdict), "{summary}");
    }
    let is_green = file.expectation_met && file.fails_with.is_none();
    assert!(!(is_green && file.result == Verdict::Failed), "a failure meets the expectation");

    let mut page = Page::default();
    page.run_with_code(file, &saved.reason_code);
    let page = page.finish();
    assert_printable(&page);
    assert!(!page.contains("<script"), "text became markup");
    assert!(page.len() < 20_000 + 200 * input.len(), "the page has {} bytes", page.len());

    if file.schema_version == SCHEMA_VERSION {
        let again = Saved::parse(file.to_text().as_bytes()).expect("it loads once written");
        assert_eq!(again.summary().to_string(), summary);
    }
}
