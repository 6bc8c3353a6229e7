//! What an exploration leaves behind.

use std::path::Path;
use std::{fs, io};

use super::Search;
use crate::report::Report;
use crate::report::exploration::{CELLS_FOLDER, Exploration, PAGE_FILE};
use crate::report::html::Page;
use crate::report::json::Artifacts;

pub(super) const FAILURES_FOLDER: &str = "failures";

impl Search {
    /// Adds the page, the cells and each failure's scenario to the report's folder, if it has one.
    pub(crate) fn save(&self, report: &mut Report) {
        if let Some(Ok(folder)) = &report.heading.folder
            && let Err(cause) = self.write(report, folder)
        {
            report.heading.folder = Some(Err(format!("{}: {cause}", folder.display())));
        }
    }

    fn write(&self, report: &Report, folder: &Path) -> io::Result<()> {
        let mut page = Page::default();
        page.run(&report.to_file(Artifacts::default()));
        fs::write(folder.join(PAGE_FILE), page.finish())?;
        let failures = folder.join(FAILURES_FOLDER);
        // Under `cargo test` the folder is the same each time, and mended failures must not linger.
        for stale in [&failures, &folder.join(CELLS_FOLDER)].into_iter().filter(|it| it.is_dir()) {
            fs::remove_dir_all(stale)?;
        }
        report.exploration().map_or(Ok(()), |found| write_cells(found, folder))?;
        for failure in report.exploration().iter().flat_map(|found| found.failures()) {
            if let Some((writer, path)) = self.writer.as_ref().zip(failure.scenario.as_ref()) {
                fs::create_dir_all(&failures)?;
                let text = writer.scenario(
                    &failure.rules,
                    &failure.expect,
                    self.setup.plan.seed,
                    &failures,
                );
                fs::write(folder.join(path), text)?;
            }
        }
        Ok(())
    }
}

fn write_cells(found: &Exploration, folder: &Path) -> io::Result<()> {
    for cell in &found.cells {
        let (file, title) = (folder.join(&cell.file), cell.title(&found.grid).unwrap_or_default());
        fs::create_dir_all(folder.join(CELLS_FOLDER))?;
        fs::write(&file, format!("{title}\n\n{}", cell.text()))?;
        let bodies = file.with_extension("");
        for (name, bytes) in cell.messages.iter() {
            fs::create_dir_all(&bodies)?;
            fs::write(bodies.join(name), bytes)?;
        }
    }
    Ok(())
}
