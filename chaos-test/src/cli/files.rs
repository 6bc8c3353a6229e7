//! Writes the files that the user asks for.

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

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::failed(format!("cannot write {}: {cause}", path.display()))
}
