//! Everything that the command line prints goes through here.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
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
        let (head, rest) = (printable(&head.to_string()), printable(&rest.to_string()));
        let line = format!("{style}{head}{style:#}{rest}\n");
        match self {
            Self::Stdout => to_stdout(anstream::stdout().lock(), line.as_bytes()),
            Self::Stderr => drop(anstream::stderr().lock().write_all(line.as_bytes())),
        }
    }
}

pub(crate) fn say(text: impl Display) {
    Channel::Stdout.line(text);
}

pub(crate) fn complain(problem: impl Display) {
    let problem = problem.to_string();
    Channel::Stderr.styled(BAD, "error: ", problem.strip_prefix("error: ").unwrap_or(&problem));
}

/// JSON for another program to read. What a terminal would act on is written as `\uXXXX`.
pub(crate) fn say_json(json: &str) {
    let mut safe = String::new();
    for character in json.trim_end().chars() {
        match is_printable(character) {
            true => safe.push(character),
            false => safe.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    safe.push('\n');
    to_stdout(io::stdout().lock(), safe.as_bytes());
}

/// A run outlives its reader: its report must still be written and its processes ended.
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

fn is_printable(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    matches!(character, '\n' | '\t') || !(character.is_control() || reorders)
}

fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_printable(character) {
            true => safe.push(character),
            false => safe.extend(character.escape_default()),
        }
    }
    safe
}

/// Writes a file that the user asked for, and its folder. A reader never sees half of it.
pub(crate) fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<(), crate::Error> {
    let write = || {
        // A rename would replace a link, a pipe or a device such as /dev/stdout.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, bytes);
        }
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        crate::run::artifacts::write_atomically(path, bytes.as_ref())
    };
    write()
        .map_err(|cause| crate::Error::failed(format!("cannot write {}: {cause}", path.display())))
}
