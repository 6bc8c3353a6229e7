//! The input is what a user types or a workload prints, with one item on each line.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::assert_printable;
use crate::log::varying::learn;
use crate::log::{Log, Moment, WorkloadEnd};
use crate::plan::varying::Field;
use crate::plan::{Host, Plan, Redaction, Upstream, glob};
use crate::scenario::CellWorkload;
use crate::scenario::draft::Draft;

/// 2030-03-01T12:00:00Z, in seconds since 1970.
const NOW: u64 = 1_898_596_800;
const IDS: [&str; 3] = [
    "0190a6e2-7c3b-7def-8123-456789abcdef",
    "0190a6e2-7c3b-7000-9fff-00aa11bb22cc",
    "0190a6f0-0001-7abc-a000-ffffffffffff",
];

/// The first two lines go to each reader of one or two items, and all of them to the command line.
pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let second = rest.split('\n').next().unwrap_or_default();
    addresses(first);
    redaction(first, second);
    varying_output(first, rest);
    command_line(text);
}

/// A host or an upstream reads back from how it is shown.
fn addresses(text: &str) {
    match Host::parse(text) {
        Ok(host) => assert_eq!(Host::parse(&host.to_string()).ok(), Some(host)),
        Err(error) => assert_printable(&error.to_string()),
    }
    match Upstream::parse(text) {
        Ok(upstream) => {
            let bare = Upstream { base_path: String::new(), credentials: None, ..upstream };
            assert_eq!(Upstream::parse(&bare.to_string()).ok(), Some(bare));
        }
        Err(error) => assert_printable(&error.to_string()),
    }
}

/// A masked path still matches its request, and holds neither a known key nor the text to redact.
fn redaction(path: &str, entry: &str) {
    const KEY: &str = "sk-Zq7x9Kw2Lm4Pv8Rt";
    let redact = Redaction(vec![entry.to_owned()]);
    if redact.validate().is_err() || path.contains(KEY) {
        return;
    }
    let path = format!("/{path}/{KEY}/{entry}");
    let shown = redact.path(&path);
    assert!(glob(&shown, &path) && glob(&redact.pattern(&path), &path), "{shown}");
    assert!(!shown.contains(KEY), "{shown}");
    assert!(entry == "/" || redact.texts().all(|text| !shown.contains(text)), "{shown}");
    assert!(!redact.text(&format!("GET /{KEY} {shown}")).contains(KEY));
}

/// Once two runs have printed an id between these texts, a third run's id does not count.
fn varying_output(before: &str, after: &str) {
    if IDS.iter().any(|id| before.contains(id) || after.contains(id)) {
        return;
    }
    let outputs = IDS.map(|id| format!("{before} {id} {after}"));
    let baseline = |output: &String| {
        let now = Duration::from_secs(NOW);
        let end = WorkloadEnd::Returned { output: output.clone() };
        Arc::new(Log {
            workload: Some((Moment::default(), end)),
            real_time: now..now,
            ..Log::default()
        })
    };
    let Some(plan) = learn(&Plan::default(), &[baseline(&outputs[0]), baseline(&outputs[1])])
    else {
        return;
    };
    let [first, _, third] = outputs.map(|it| plan.same_call.varying.mask(&Field::Output, &it));
    assert!(first.is_some() && first == third, "{first:?} {third:?}");
}

/// The first line is given to `--fault`, and the others are the command, which is never run.
fn command_line(text: &str) {
    let mut lines = text.split('\n').map(str::to_owned);
    let fault = lines.next().filter(|fault| !fault.is_empty());
    let draft = Draft { fault, command: lines.collect(), ..Draft::default() };
    match draft.read(Path::new("runs")) {
        Ok(cell) => {
            let CellWorkload::Command(workload) = cell.workload() else { panic!("no command") };
            assert_eq!(workload.program.command, draft.command);
        }
        Err(invalid) => assert_printable(&invalid.to_string()),
    }
}
