//! A run's attempts and the waits between them, as bars on one time axis.

use std::collections::HashMap;

use super::markup::Markup;
use crate::plan::label::counted;
use crate::plan::{Brief, millis};
use crate::report::json::{AttemptRow, CallRow, FindingRow, ReportFile};

/// A long run shows this many attempts at its start, at its end, and of those with a finding.
const MOST_SHOWN: usize = 60;

struct TimeAxis {
    start: u64,
    end: u64,
}

pub(super) fn render(html: &mut Markup, file: &ReportFile) {
    let mut rows: Vec<_> = (file.calls.iter())
        .flat_map(|call| call.attempts.iter().map(move |attempt| (call, attempt)))
        .collect();
    // Ids end in a number, so the shorter comes first.
    rows.sort_by_key(|(_, attempt)| (attempt.operation_id.len(), &attempt.operation_id));
    let Some(axis) = TimeAxis::over(&rows, file.duration_ms) else {
        html.element("p", "note", "no request arrived");
        return;
    };
    let by_id: HashMap<_, _> = rows.iter().map(|(_, row)| (&row.operation_id, *row)).collect();
    let mut blamed: HashMap<_, Vec<_>> = HashMap::new();
    for finding in &file.findings {
        for id in &finding.operation_ids {
            blamed.entry(id).or_default().push(finding);
        }
    }

    html.tag("<div class=\"scroll\"><table class=\"timeline\"><tr><th>#</th><th>at</th>");
    html.tag("<th>request</th><th>result</th><th class=\"track\">0ms");
    html.element("span", "end", Brief(millis(axis.end - axis.start))).tag("</th></tr>");
    let (mut skipped, mut blamed_shown) = (0, 0);
    for (index, (call, attempt)) in rows.iter().enumerate() {
        let findings = blamed.get(&attempt.operation_id).map_or(&[][..], Vec::as_slice);
        let at_an_end = index < MOST_SHOWN || rows.len() - index <= MOST_SHOWN;
        if !at_an_end && (findings.is_empty() || blamed_shown == MOST_SHOWN) {
            skipped += 1;
            continue;
        }
        blamed_shown += usize::from(!at_an_end);
        if skipped > 0 {
            let more = counted(std::mem::take(&mut skipped), "more request", "more requests");
            html.tag("<tr><td colspan=\"5\" class=\"quiet\">").text(more).tag("</td></tr>");
        }
        html.tag(if findings.is_empty() { "<tr>" } else { "<tr class=\"blamed\">" });
        html.element("td", "quiet", index + 1);
        html.element("td", "", Brief(millis(attempt.started_ms - axis.start)));
        html.element("td", "", &call.description);
        result(html, attempt, findings);
        let failure = attempt.retry_of_operation_id.as_ref().and_then(|id| by_id.get(id));
        axis.track(html, attempt, failure.copied());
        html.tag("</tr>");
    }
    html.tag("</table></div><p class=\"key quiet\"><i class=\"fine\"></i>success ");
    html.tag("<i class=\"fault\"></i>fault <i class=\"broken\"></i>other failure ");
    html.tag("<i class=\"wait\"></i>wait <i class=\"hint\"></i>wait that the server asked for</p>");
}

fn result(html: &mut Markup, attempt: &AttemptRow, findings: &[&FindingRow]) {
    html.tag("<td>").text(&attempt.result);
    let ends_here = |row: &&&FindingRow| row.operation_ids.last() == Some(&attempt.operation_id);
    for finding in findings.iter().filter(ends_here) {
        html.tag(" ").element("code", "", finding.code);
    }
    html.tag("</td>");
}

impl TimeAxis {
    fn over(rows: &[(&CallRow, &AttemptRow)], run_end: u64) -> Option<Self> {
        let start = rows.iter().map(|(_, row)| row.started_ms).min()?;
        let ends = rows.iter().map(|(_, row)| {
            let ended = row.ended_ms.unwrap_or(run_end).max(row.started_ms);
            ended.saturating_add(row.retry_after_ms.unwrap_or(0))
        });
        Some(Self { start, end: ends.max()? })
    }

    fn track(&self, html: &mut Markup, attempt: &AttemptRow, retried: Option<&AttemptRow>) {
        html.tag("<td class=\"track\"><div>");
        if let Some(failed_at) = retried.and_then(|failure| failure.ended_ms) {
            self.bar(html, "wait", "waited", failed_at, attempt.started_ms);
        }
        let ended = attempt.ended_ms.unwrap_or(self.end);
        if let Some(hint) = attempt.retry_after_ms {
            self.bar(html, "hint", "asked for", ended, ended.saturating_add(hint));
        }
        let class = match (&attempt.fault, &attempt.failure_kind, attempt.ended_ms) {
            (Some(_), ..) => "fault",
            (None, None, Some(_)) => "fine",
            _ => "broken",
        };
        self.bar(html, class, "took", attempt.started_ms, ended);
        html.tag("</div></td>");
    }

    fn bar(&self, html: &mut Markup, class: &'static str, verb: &str, from: u64, to: u64) {
        let percent = |ms: u64| 100.0 * ms as f64 / (self.end - self.start).max(1) as f64;
        let length = to.saturating_sub(from);
        let (left, width) = (percent(from.saturating_sub(self.start)), percent(length));
        html.tag("<i class=\"").tag(class).tag("\" style=\"");
        html.text(format_args!("left:{left:.2}%;width:{width:.2}%")).tag("\" title=\"");
        html.text(format_args!("{verb} {}", Brief(millis(length)))).tag("\"></i>");
    }
}
