//! One run's verdict, findings and figures.

use super::markup::Markup;
use super::timeline;
use crate::plan::label::counted;
use crate::plan::{Brief, Clock, Verdict, millis};
use crate::report::json::{ReportFile, SCHEMA_VERSION, Trigger};

pub(super) fn summary(html: &mut Markup, file: &ReportFile, code: &str) {
    let badge = if file.expectation_met { "badge good" } else { "badge bad" };
    html.tag("<summary>").element("span", badge, file.result);
    html.element("h2", "", &file.scenario_name);
    if file.exploration.is_none() || file.result == Verdict::Failed {
        html.element("code", "", code);
    }
    match (file.result == Verdict::Failed, file.expectation_met) {
        (true, true) => _ = html.element("span", "quiet", "as this negative control expects"),
        (false, false) => _ = html.element("span", "quiet", "not what was expected"),
        _ => {}
    }
    html.tag("</summary>");
}

pub(super) fn details(html: &mut Markup, file: &ReportFile) {
    for finding in &file.findings {
        html.tag("<div class=\"finding\"><p>").element("code", "", finding.code).tag(" ");
        html.text(&finding.message).tag("</p>").paragraphs("quiet", &finding.help).tag("</div>");
    }
    rules(html, file);
    if file.schema_version == SCHEMA_VERSION {
        timeline::render(html, file);
    } else {
        evidence(html, file);
    }
    // The diagnostics start with the findings' messages.
    let is_note = |line: &&String| file.findings.iter().all(|finding| finding.message != **line);
    html.paragraphs("note", file.diagnostics.iter().filter(is_note));
    html.element("p", "quiet figures", figures(file).join(" · "));
}

fn rules(html: &mut Markup, file: &ReportFile) {
    let mut line = |description: &str, fired: usize| {
        html.tag("<p class=\"rule\">").element("code", "", description).tag(" ");
        let progress = match fired {
            0 => "not fired".to_owned(),
            1 => "fired".to_owned(),
            times => format!("fired {times} times"),
        };
        html.element("code", "quiet", format_args!("({progress})")).tag("</p>");
    };
    for rule in &file.rules {
        let (Trigger::OccurrenceSchedule { completed_occurrences: fired, .. }
        | Trigger::SeededProbability { selected_occurrences: fired, .. }
        | Trigger::Schedule { completed_occurrences: fired, .. }) = &rule.trigger;
        line(&rule.description, fired.len());
    }
    if let (Some(kind), []) = (&file.fault.kind, file.rules.as_slice()) {
        line(kind, file.faults_injected);
    }
}

/// All that an older report knows of its requests.
fn evidence(html: &mut Markup, file: &ReportFile) {
    if !file.recovery.evidence.is_empty() {
        html.tag("<div class=\"scroll\"><table><tr><th>failure</th><th>retry</th>");
        html.tag("<th>recovered after</th></tr>");
        for row in &file.recovery.evidence {
            let took = row.recovery_latency_ms.map(|ms| Brief(millis(ms)).to_string());
            html.tag("<tr>").element("td", "", &row.failed_operation_id);
            html.element("td", "", row.retry_operation_id.as_deref().unwrap_or("none"));
            html.element("td", "", took.as_deref().unwrap_or("never")).tag("</tr>");
        }
        html.tag("</table></div>");
    }
    let schema = file.schema_version;
    html.element("p", "note", format_args!("a report of schema {schema} holds no timeline"));
}

fn figures(file: &ReportFile) -> Vec<String> {
    let clock = if file.clock == Clock::Virtual { " on the virtual clock" } else { "" };
    let mut figures = vec![
        counted(file.operations_observed, "request", "requests"),
        counted(file.faults_injected, "fault", "faults"),
        counted(file.retries_observed, "retry", "retries"),
        format!("{}{clock}", Brief(millis(file.duration_ms))),
    ];
    figures.extend(file.workload_exit_code.map(|code| format!("exit code {code}")));
    figures.extend((file.schema_version == SCHEMA_VERSION).then(|| format!("seed {}", file.seed)));
    figures.extend(file.dry_run.then(|| "dry run".to_owned()));
    figures.push(format!("run {}", file.run_id));
    figures
}
