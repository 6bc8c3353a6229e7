//! The progress bar on stderr, which is hidden unless that is a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Dropping it takes it off the screen.
pub(super) fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear);
    let bar = BARS.add(bar);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(250));
    }
    bar
}

/// Takes the bar off the screen while `print` runs.
pub(super) fn suspend(print: impl FnOnce()) {
    BARS.suspend(print);
}
