//! The grid of calls by faults, and each failure below it.

use std::collections::HashSet;

use super::markup::Markup;
use super::{preformatted, run};
use crate::report::exploration::rows::{KnownStatus, Mark};
use crate::report::json::{ExplorationRows, ReportFile};

/// `section` keeps the anchors of several explorations on one page apart.
pub(super) fn render(html: &mut Markup, file: &ReportFile, rows: &ExplorationRows, section: usize) {
    html.element("p", "", rows.coverage.summary());
    html.paragraphs("note", &rows.notes);
    if !rows.grid.rows.is_empty() {
        grid(html, rows, section);
        cell_runs(html, rows, section);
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

fn cell_anchor(section: usize, call: usize, row: usize) -> String {
    format!("cell-{section}-{call}-{row}")
}

fn grid(html: &mut Markup, ExplorationRows { grid, cells, .. }: &ExplorationRows, section: usize) {
    let kept: HashSet<_> = cells.iter().map(|cell| (cell.call, cell.row)).collect();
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
    for (number, row) in (1..).zip(&grid.rows) {
        html.tag("<tr><th scope=\"row\">").text(&row.fault).tag("</th>");
        for (call, mark) in (1..).zip(&row.marks) {
            let run = kept.contains(&(call, number)).then(|| cell_anchor(section, call, number));
            match mark {
                Some(mark) => cell(html, *mark, run, section),
                None => _ = html.tag("<td></td>"),
            }
        }
        html.tag("</tr>");
    }
    html.tag("</table></div>").element("p", "key quiet", grid.legend());
    html.paragraphs("key quiet", cells.first().map(|_| "Select a cell to see its run."));
}

/// `run` is the anchor of the cell's own run, if the report has it.
fn cell(html: &mut Markup, mark: Mark, run: Option<String>, section: usize) {
    let class = match mark {
        Mark::Failed(_) | Mark::FailedInPair(_) => "bad",
        Mark::Known(_) | Mark::KnownInPair(_) => "known",
        Mark::Recovered | Mark::Resumed => "good",
        Mark::GaveUp | Mark::CarriedOn | Mark::FellBack | Mark::Reported => "safe",
        Mark::NotApplied | Mark::NotRecorded | Mark::NotRun => "quiet",
    };
    let link = |html: &mut Markup, anchor: &str, text: &str| {
        html.tag("<a href=\"#").text(anchor).tag("\">").text(text).tag("</a>");
    };
    html.tag("<td class=\"").tag(class).tag("\">");
    match (mark, run) {
        (Mark::Failed(number) | Mark::FailedInPair(number), run) => {
            link(html, &anchor(section, number), &mark.label());
            run.iter().for_each(|run| link(html.tag(" "), run, "run"));
        }
        (_, Some(run)) => link(html, &run, &mark.label()),
        (_, None) => _ = html.text(mark.label()),
    }
    html.tag("</td>");
}

/// The style sheet shows one only while its link is followed.
fn cell_runs(html: &mut Markup, rows: &ExplorationRows, section: usize) {
    for cell in &rows.cells {
        let Some(title) = cell.title(&rows.grid) else { continue };
        html.tag("<section class=\"cell\" id=\"").text(cell_anchor(section, cell.call, cell.row));
        html.tag("\">").element("h3", "", title);
        preformatted(html, &cell.text());
        html.tag("<p>Saved as ").element("code", "", &cell.file).tag("</p></section>");
    }
}
