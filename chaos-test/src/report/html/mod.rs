//! Reports as one page, with no script and nothing to fetch.

mod exploration;
mod markup;
mod run;
mod timeline;

use markup::Markup;

use super::json::ReportFile;
use crate::plan::label::counted;

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">",
    "<meta http-equiv=\"Content-Security-Policy\" ",
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">",
    // Without an icon of its own, a browser asks the server for one.
    "<link rel=\"icon\" href=\"data:,\"><title>chaos-test report</title>\n<style>\n",
    include_str!("page.css"),
    "</style></head>\n<body><header><h1>chaos-test</h1>",
);

/// With more runs than this, those that met their expectation start out folded.
const MOST_UNFOLDED: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Page {
    sections: Vec<(SectionStatus, Markup)>,
}

/// Sections are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum SectionStatus {
    Unmet,
    NotRun,
    Met,
}

impl Page {
    pub(crate) fn run(&mut self, file: &ReportFile) {
        self.run_with_code(file, file.reason_code.code());
    }

    /// For a report of Agent Chaos, whose reason code may be none of ours.
    pub(crate) fn run_with_code(&mut self, file: &ReportFile, code: &str) {
        let mut html = Markup::default();
        run::summary(&mut html, file, code);
        match &file.exploration {
            Some(rows) => exploration::render(&mut html, file, rows, self.sections.len()),
            None => run::details(&mut html, file),
        }
        let status = if file.expectation_met { SectionStatus::Met } else { SectionStatus::Unmet };
        self.sections.push((status, html));
    }

    /// A scenario that has no report, because it is invalid or ignored.
    #[cfg(feature = "cli")]
    pub(crate) fn not_run(&mut self, name: &str, why: &str) {
        let mut html = Markup::default();
        html.tag("<summary>").element("span", "badge quiet", "NOT RUN");
        html.element("h2", "", name).tag("</summary>");
        preformatted(&mut html, why);
        self.sections.push((SectionStatus::NotRun, html));
    }

    pub(crate) fn finish(mut self) -> String {
        self.sections.sort_by_key(|(status, _)| *status);
        let mut html = Markup::default();
        html.tag(HEAD).element("p", "", self.tally()).tag("</header><main>\n");
        let are_few = self.sections.len() <= MOST_UNFOLDED;
        for (status, section) in self.sections {
            let unfolded = status != SectionStatus::Met || are_few;
            html.tag(if unfolded { "<details open>" } else { "<details>" });
            html.append(section).tag("</details>\n");
        }
        html.tag("</main></body></html>\n");
        html.into_string()
    }

    fn tally(&self) -> String {
        let count = |wanted| self.sections.iter().filter(|(found, _)| *found == wanted).count();
        let (met, unmet) = (count(SectionStatus::Met), count(SectionStatus::Unmet));
        let tally = format!("{met} of {} met", counted(met + unmet, "expectation", "expectations"));
        match count(SectionStatus::NotRun) {
            0 => tally,
            not_run => format!("{tally}, {not_run} not run"),
        }
    }
}

fn preformatted(html: &mut Markup, text: &str) {
    html.tag("<pre>");
    for line in text.lines() {
        html.text(line).tag("\n");
    }
    html.tag("</pre>");
}
