//! Writes the files that the user asks for.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use super::status::Status;
use crate::plan::Error;
use crate::run::artifacts::write_atomically;

/// Creates its folder too, and prints any failure. A reader never sees half of it.
pub(super) fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Status {
    let write = || {
        // A rename would replace a link, a pipe or a device such as /dev/stdout.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_atomically(path, bytes.as_ref())
    };
    write()
        .map_or_else(|cause| Status::Broken.because(cannot_write(path, &cause)), |()| Status::Met)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Created {
    Now,
    /// The file held this very text.
    Before,
    NameIsTaken,
}

/// Creates its folder too, and never replaces anything. A device or a pipe is written to.
pub(super) fn create(path: &Path, text: &str) -> Result<Created, Error> {
    let create = || {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return fs::write(path, text).map(|()| Created::Now);
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = match fs::File::create_new(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                let is_same = path.metadata().is_ok_and(|found| found.len() == text.len() as u64)
                    && fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes());
                return Ok(if is_same { Created::Before } else { Created::NameIsTaken });
            }
            opened => opened?,
        };
        // Half a file would keep a second try from writing the whole.
        file.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path))?;
        Ok(Created::Now)
    };
    create().map_err(|cause| cannot_write(path, &cause))
}

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::failed(format!("cannot write {}: {cause}", path.display()))
}
