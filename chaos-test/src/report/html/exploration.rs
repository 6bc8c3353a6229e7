//! The grid of calls by faults, and each failure below it.

use super::markup::Markup;
use super::{preformatted, run};
use crate::report::exploration::rows::{Grid, KnownStatus, Mark};
use crate::report::json::{ExplorationRows, ReportFile};

/// `section` keeps the anchors of several explorations on one page apart.
pub(super) fn render(html: &mut Markup, file: &ReportFile, rows: &ExplorationRows, section: usize) {
    html.element("p", "", rows.coverage.summary());
    html.paragraphs("note", &rows.notes);
    if !rows.grid.rows.is_empty() {
        grid(html, &rows.grid, section);
    }
    for (number, known) in (1..).zip(&rows.known) {
        let badge = if known.status == KnownStatus::Gone { "badge bad" } else { "badge known" };
        html.tag("<p>").element("span", badge, Mark::Known(number).label()).tag(" ");
        html.text(known).tag("</p>").paragraphs("quiet", &known.message);
    }
    for (number, failure) in (1..).zip(&rows.failures) {
        html.tag("<section id=\"").text(anchor(section, number)).tag("\"><h3>");
        html.element("span", "badge bad", Mark::Failed(number).label()).tag(" ");
        html.text(failure.confirmation.description(failure.plans)).tag("</h3>");
        run::details(html, &failure.run);
        preformatted(html, &failure.paste);
        if let Some(entry) = &failure.known_entry {
            preformatted(html, entry);
        }
        if let Some(path) = &failure.scenario {
            html.tag("<p>Saved as ").element("code", "", path).tag("</p>");
        }
        html.tag("</section>");
    }
    if rows.failures.iter().all(|failure| failure.run.run_id != file.run_id) {
        let title = if file.rules.is_empty() { "The run with no fault" } else { "The last run" };
        html.tag("<section>").element("h3", "", title);
        run::details(html, file);
        html.tag("</section>");
    }
}

fn anchor(section: usize, failure: usize) -> String {
    format!("failure-{section}-{failure}")
}

fn grid(html: &mut Markup, grid: &Grid, section: usize) {
    html.tag("<div class=\"scroll\"><table class=\"grid\"><tr><td></td>");
    for (number, call) in (1..).zip(&grid.calls) {
        html.tag("<th scope=\"col\">").element("b", "", number).tag(" ");
        // A long path wraps at its slashes.
        for (index, part) in call.split('/').enumerate() {
            html.tag(if index == 0 { "" } else { "<wbr>/" }).text(part);
        }
        html.tag("</th>");
    }
    html.tag("</tr>");
    for row in &grid.rows {
        html.tag("<tr><th scope=\"row\">").text(&row.fault).tag("</th>");
        for mark in &row.marks {
            cell(html, *mark, section);
        }
        html.tag("</tr>");
    }
    html.tag("</table></div>").element("p", "key quiet", grid.legend());
}

fn cell(html: &mut Markup, mark: Option<Mark>, section: usize) {
    match mark {
        None => html.tag("<td></td>"),
        Some(mark @ (Mark::Failed(number) | Mark::FailedInPair(number))) => {
            html.tag("<td class=\"bad\"><a href=\"#").text(anchor(section, number)).tag("\">");
            html.text(mark.label()).tag("</a></td>")
        }
        Some(mark @ (Mark::Recovered | Mark::Resumed)) => html.element("td", "good", mark.label()),
        Some(mark @ (Mark::GaveUp | Mark::CarriedOn | Mark::FellBack | Mark::Reported)) => {
            html.element("td", "safe", mark.label())
        }
        Some(mark @ (Mark::Known(_) | Mark::KnownInPair(_))) => {
            html.element("td", "known", mark.label())
        }
        Some(mark @ (Mark::NotApplied | Mark::NotRun)) => html.element("td", "quiet", mark.label()),
    };
}
