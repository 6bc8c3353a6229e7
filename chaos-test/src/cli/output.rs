//! Everything that the command line prints goes through here.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const QUIET: Style = Style::new().dimmed();

static STDOUT_FAILED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    pub(crate) fn line(self, text: impl Display) {
        self.styled(Style::new(), "", text);
    }

    /// A line whose head has a style where the terminal and `NO_COLOR` allow it.
    pub(crate) fn styled(self, style: Style, head: impl Display, rest: impl Display) {
        self.write(&styled_line(style, head, rest));
    }

    /// `lines` must come from [`styled_line`].
    pub(super) fn write(self, lines: &str) {
        match self {
            Self::Stdout => to_stdout(anstream::stdout().lock(), lines.as_bytes()),
            Self::Stderr => drop(anstream::stderr().lock().write_all(lines.as_bytes())),
        }
    }
}

/// Nothing in it but the style can act on a terminal.
pub(super) fn styled_line(style: Style, head: impl Display, rest: impl Display) -> String {
    let [head, rest] = [head.to_string(), rest.to_string()]
        .map(|text| escaped(&text, |character| character.escape_default().to_string()));
    format!("{style}{head}{style:#}{rest}\n")
}

pub(crate) fn say(text: impl Display) {
    Channel::Stdout.line(text);
}

pub(crate) fn complain(problem: impl Display) {
    let problem = problem.to_string();
    Channel::Stderr.styled(BAD, "error: ", problem.strip_prefix("error: ").unwrap_or(&problem));
}

pub(crate) fn warn(warning: &str) {
    let warning = warning.strip_prefix("warning: ").unwrap_or(warning);
    Channel::Stderr.styled(NOTABLE, "warning: ", warning);
}

pub(crate) fn note(text: impl Display) {
    Channel::Stderr.styled(NOTABLE, "note: ", text);
}

/// JSON for another program to read. What a terminal would act on is written as `\uXXXX`.
pub(crate) fn say_json(json: &str) {
    let safe =
        escaped(json.trim_end(), |character| format!("\\u{:04x}", u32::from(character))) + "\n";
    to_stdout(io::stdout().lock(), safe.as_bytes());
}

/// A failed write does not end the run, whose report and clean-up are still needed.
fn to_stdout(mut stdout: impl Write, bytes: &[u8]) {
    if !stdout_failed()
        && let Err(cause) = stdout.write_all(bytes).and_then(|()| stdout.flush())
    {
        STDOUT_FAILED.store(true, Ordering::Relaxed);
        complain(format_args!("cannot write to standard output: {cause}"));
    }
}

pub(super) fn stdout_failed() -> bool {
    STDOUT_FAILED.load(Ordering::Relaxed)
}

/// Replaces each character that a terminal would act on, but for line ends and tabs.
fn escaped(text: &str, escape: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            true => safe += &escape(character),
            false => safe.push(character),
        }
    }
    safe
}
