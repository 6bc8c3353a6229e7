//! The table of attempts in a failure message.

use std::collections::HashMap;
use std::fmt::Write;

use super::Report;
use super::wording::{request_label, result_label};
use crate::log::AttemptId;
use crate::plan::{Brief, Reason};

/// A run of like rows longer than this folds.
const LONGEST_RUN: usize = 5;
/// Past this many lines, only the ends and the surroundings of findings are kept.
const MOST_LINES: usize = 40;

enum Line {
    Row(AttemptId),
    Folded(usize),
    Skipped(usize),
}

pub(super) fn render(report: &Report) -> String {
    let Some(origin) = report.log.attempts.iter().map(|attempt| attempt.began().at).min() else {
        return "  no request arrived\n".to_owned();
    };
    let mut notes: HashMap<AttemptId, (Reason, String)> = HashMap::new();
    for violation in &report.judgement.violations {
        if let Some(id) = violation.attempts.last() {
            let note = &violation.note;
            let (_, all) = notes.entry(*id).or_insert_with(|| (violation.reason(), note.clone()));
            if !all.contains(note) {
                *all += &format!("; {note}");
            }
        }
    }
    let lines = shorten(report, fold(report, &notes), &notes);
    let cells = |id: AttemptId| {
        let attempt = report.log.attempt(id);
        let at = Brief(attempt.began().at.saturating_sub(origin)).to_string();
        let request = request_label(&report.plan, attempt);
        [id.number().to_string(), at, request, result_label(report, id, true)]
    };
    let header = ["#", "at", "request", "result"].map(str::to_owned);
    let rows: HashMap<_, _> =
        lines.iter().filter_map(Line::row).map(|id| (id, cells(id))).collect();
    let width = |column: usize| {
        rows.values().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let [number, at, request] = [width(0), width(1).max(5), width(2)];
    let noted = rows.iter().filter(|(id, _)| notes.contains_key(id));
    let result = noted.map(|(_, row)| row[3].chars().count()).max().unwrap_or(0);
    let layout = |row: &[String; 4]| {
        format!("  {:>number$}  {:>at$}  {:request$}  {:result$}", row[0], row[1], row[2], row[3])
    };
    let ellipsis = format!("  {:>number$}  {:>at$}", "", "...");

    let mut table = format!("{}\n", layout(&header).trim_end());
    for line in &lines {
        let text = match line {
            Line::Row(id) => match notes.get(id) {
                Some((_, note)) => format!("{}   <- {note}", layout(&rows[id])),
                None => layout(&rows[id]),
            },
            Line::Folded(count) => format!("{ellipsis}  {count} more like this"),
            Line::Skipped(count) => format!("{ellipsis}  {count} more requests"),
        };
        _ = writeln!(table, "{}", text.trim_end());
    }
    table
}

impl Line {
    fn row(&self) -> Option<AttemptId> {
        match self {
            Self::Row(id) => Some(*id),
            _ => None,
        }
    }

    fn attempts(&self) -> usize {
        match self {
            Self::Row(_) => 1,
            Self::Folded(count) | Self::Skipped(count) => *count,
        }
    }
}

fn fold(report: &Report, notes: &HashMap<AttemptId, (Reason, String)>) -> Vec<Line> {
    let looks: Vec<_> = (report.log.each_attempt())
        .map(|(id, attempt)| {
            let mark = notes.get(&id).map(|(reason, _)| *reason);
            (id, (request_label(&report.plan, attempt), result_label(report, id, false), mark))
        })
        .collect();
    let mut lines = Vec::new();
    for run in looks.chunk_by(|a, b| a.1 == b.1) {
        let row = |index: usize| Line::Row(run[index].0);
        if run.len() > LONGEST_RUN {
            lines.extend([row(0), row(1), Line::Folded(run.len() - 3), row(run.len() - 1)]);
        } else {
            lines.extend((0..run.len()).map(row));
        }
    }
    lines
}

fn shorten(
    report: &Report,
    lines: Vec<Line>,
    notes: &HashMap<AttemptId, (Reason, String)>,
) -> Vec<Line> {
    if lines.len() <= MOST_LINES {
        return lines;
    }
    let mut keep = vec![false; lines.len()];
    keep[..8].fill(true);
    keep[lines.len() - 4..].fill(true);
    let is_marked = |index: &usize| lines[*index].row().is_some_and(|id| notes.contains_key(&id));
    // A cell of an exploration may have no finding, and is read for what its fault led to.
    let is_faulted = |index: &usize| {
        let attempt = lines[*index].row().map(|id| report.log.attempt(id));
        report.plan.expect.explored && attempt.is_some_and(|it| !it.applied_faults.is_empty())
    };
    let followers =
        (0..lines.len()).filter(is_faulted).take(6).map(|at| (at + 2).min(lines.len() - 1));
    for index in (0..lines.len()).filter(is_marked).take(6).chain(followers) {
        keep[index.saturating_sub(2)..=index].fill(true);
    }
    let mut kept = Vec::new();
    for (line, keep) in lines.into_iter().zip(keep) {
        match kept.last_mut() {
            _ if keep => kept.push(line),
            Some(Line::Skipped(count)) => *count += line.attempts(),
            _ => kept.push(Line::Skipped(line.attempts())),
        }
    }
    kept
}
