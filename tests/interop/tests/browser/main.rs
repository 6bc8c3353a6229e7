//! The HTML report, as a real browser lays it out.

use std::fs;
use std::path::Path;
use std::process::Command;

use chaos_test::prelude::*;
use serde_json::Value;

const MARKUP: &str =
    r#""'></code></pre><img src=x onerror=alert(1)><script>alert(1)</script>&amp;"#;

/// Loads the page in a frame, and gives what `probe.html` measured of it.
fn measured(page: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    fs::write(file("page.html"), page).unwrap();
    fs::write(file("probe.html"), include_str!("probe.html")).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--allow-file-access-from-files", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", file("profile").display()));
    // Chromium does not start as root with its sandbox on.
    if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
        chromium.arg("--no-sandbox");
    }
    let output = chromium.arg(format!("file://{}", file("probe.html").display())).output();
    let output = output.expect("chromium is missing: run tests/interop/setup/browser.sh");
    let dom = String::from_utf8_lossy(&output.stdout);
    let json = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let json = json.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).0;
    serde_json::from_str(json).unwrap()
}

/// The folder that a report which failed says that it left.
fn folder_of(report: &Report) -> String {
    let text = report.to_string();
    let events = text.lines().find_map(|line| line.trim().strip_prefix("events")).unwrap();
    Path::new(events.trim()).parent().unwrap().display().to_string()
}

/// What `inspect --html` makes of the report in this folder, after `edit`.
fn inspected(folder: &str, edit: impl Fn(&mut Value)) -> String {
    let mut report = fs::read_to_string(format!("{folder}/report.json")).unwrap().parse().unwrap();
    edit(&mut report);
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("report.json"), report.to_string()).unwrap();
    let mut inspect = Command::new(env!("CARGO_BIN_EXE_chaos-test-interop"));
    let output = inspect.args(["inspect", ".", "--html", "a.html"]).current_dir(&scratch).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    fs::read_to_string(scratch.path().join("a.html")).unwrap()
}

/// Waits 10 s whatever it is asked for, and tries once more.
async fn deaf_client(chaos: Chaos) -> reqwest::Result<()> {
    let get = async || reqwest::get(chaos.url() + "/a").await?.error_for_status().map(drop);
    if get().await.is_ok() {
        return Ok(());
    }
    tokio::time::sleep(secs(10)).await;
    get().await
}

fn explored() -> Report {
    let faults = [Fault::http_reset(), Fault::http_rate_limit(secs(40))];
    let experiment = Experiment::new().clock(Clock::Virtual);
    experiment.explore(Explore::standard().faults(faults)).run(deaf_client).unwrap()
}

#[test]
fn the_page_shows_the_grid_and_draws_the_timeline_to_scale() {
    let folder = folder_of(&explored());
    let page = fs::read_to_string(format!("{folder}/report.html")).unwrap();
    let (seen, from_the_report) = (measured(&page), inspected(&folder, |_| {}));
    // A report holds all of the page but the workload's output.
    let again = measured(&from_the_report);
    assert!(["grid", "links", "bars", "text"].iter().all(|part| seen[part] == again[part]));
    assert!(page.len() > from_the_report.len());
    let grid = json!([["", "1 GET /a"], ["http_reset", "ok"], ["http_rate_limit 40s", "F1 run"]]);
    assert_eq!(seen["grid"], grid);
    assert_eq!(seen["links"], json!([true, true, true]), "each link leads to a run on the page");
    // The axis ends with the hint, and the retry came a quarter of the way along it.
    let bars = json!([["hint", 0, 100], ["fault", 0, 0], ["wait", 0, 25], ["fine", 25, 0]]);
    assert_eq!(seen["bars"], bars);
    assert_eq!((&seen["fetches"], &seen["overflows"]), (&json!(0), &json!(false)));
    let text = seen["text"].as_str().unwrap();
    for part in ["FAILED", "RETRY_AFTER_IGNORED", "fault = Fault::http_rate_limit(secs(40)),"] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
}

#[test]
fn markup_in_any_text_of_a_report_stays_text() {
    fn spoil(json: &mut Value) {
        const TEXTS: [&str; 12] = [
            "scenario_name",
            "run_id",
            "message",
            "help",
            "description",
            "diagnostics",
            "notes",
            "paste",
            "scenario",
            "fault",
            "calls",
            "result",
        ];
        match json {
            Value::Array(items) => items.iter_mut().for_each(spoil),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
                let texts = match value {
                    Value::Array(items) => items.as_mut_slice(),
                    Value::String(verdict) if verdict == "FAILED" => &mut [],
                    one => std::slice::from_mut(one),
                };
                for text in texts {
                    match text {
                        Value::String(text) if TEXTS.contains(&key.as_str()) => *text += MARKUP,
                        other => spoil(other),
                    }
                }
            }),
            _ => {}
        }
    }
    let folder = folder_of(&explored());
    let (plain, spoilt) =
        (measured(&inspected(&folder, |_| {})), measured(&inspected(&folder, spoil)));
    assert_eq!(spoilt["elements"], plain["elements"]);
    assert_eq!(spoilt["fetches"], 0);
    assert_eq!(spoilt["grid"][1][0], format!("http_reset{MARKUP}"));
    assert!(spoilt["text"].as_str().unwrap().matches(MARKUP).count() >= 10, "{spoilt}");
}

#[test]
fn a_long_run_is_cut_short_and_keeps_its_finding() {
    let experiment = Experiment::new().fault(Fault::http_error(503)).schedule(100);
    let report = experiment.run(async |chaos: Chaos| {
        let client = reqwest::Client::new();
        for n in 1..=200 {
            client.get(format!("{}/item/{n}", chaos.url())).send().await.unwrap();
        }
    });
    let seen = measured(&inspected(&folder_of(&report.unwrap()), |_| {}));
    let text = seen["text"].as_str().unwrap();
    for part in [
        "39 more requests",
        "GET /item/100\t503 injected, ignored RECOVERY_NOT_OBSERVED",
        "/item/200",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
}
