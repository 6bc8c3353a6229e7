//! Reads a recording's file in either format, and replaces one whole or not at all.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::lines::{self, MARK};
use super::{LARGEST, Recording, SecretRules, Traffic, har};
use crate::lock::lock;
use crate::plan::Error;

/// Enough of a file's start to hold the mark.
const START: usize = 4096;

/// The cells of a matrix and the runs of a test all ask for one file, so the last one is kept.
pub(crate) fn load(path: &Path) -> Result<Arc<Recording>, Error> {
    type Version = (PathBuf, Option<SystemTime>, u64);
    static LAST: Mutex<Option<(Version, Arc<Recording>)>> = Mutex::new(None);
    let invalid =
        |problem: String| Error::invalid("recording", format!("{}: {problem}", path.display()));
    let unreadable = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => invalid(
            "there is no such file; make it with `chaos-test record`, or for a Rust test with \
             CHAOS_TEST_RECORD=1"
                .to_owned(),
        ),
        _ => invalid(format!("it cannot be read: {cause}")),
    };
    let metadata = path.metadata().map_err(unreadable)?;
    // Opening a named pipe would wait for ever.
    if !metadata.is_file() {
        return Err(invalid("it is not a regular file".to_owned()));
    }
    if metadata.len() > LARGEST as u64 {
        return Err(invalid(format!("it is larger than the limit of {} MiB", LARGEST >> 20)));
    }
    let version =
        (path.canonicalize().map_err(unreadable)?, metadata.modified().ok(), metadata.len());
    let mut last = lock(&LAST);
    if let Some((_, recording)) = last.as_ref().filter(|(known, _)| *known == version) {
        return Ok(Arc::clone(recording));
    }
    let recording = Arc::new(parse(&fs::read(path).map_err(unreadable)?).map_err(invalid)?);
    *last = Some((version, Arc::clone(&recording)));
    Ok(recording)
}

/// The error starts with the line, where there is one.
pub(crate) fn parse(bytes: &[u8]) -> Result<Recording, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
        let problem = error.error_len().map_or("the file is cut short here", |_| "it is not UTF-8");
        format!("line {line}: {problem}")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let traffic = match () {
        () if is_ours(text.as_bytes()) => lines::read(text)?,
        () if text.contains("\"log\"") => SecretRules::default().clean(har::read(text)?),
        () => {
            return Err(format!(
                "line 1: it is no HAR file, and does not start with {{\"{MARK}\":1"
            ));
        }
    };
    match traffic.calls.is_empty() {
        true => Err("it holds no call".to_owned()),
        false => Ok(traffic.into_recording()),
    }
}

fn is_ours(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(START)]);
    let first = start.trim_start_matches('\u{feff}').trim_start().lines().next();
    first.is_some_and(|line| line.starts_with('{') && line.contains(&format!("\"{MARK}\"")))
}

/// Only an earlier recording or an empty file may be replaced.
pub(crate) fn require_replaceable(path: &Path) -> Result<(), Error> {
    let mut start = Vec::new();
    let mut read = || File::open(path)?.take(START as u64).read_to_end(&mut start);
    let is_free = match path.metadata() {
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        Ok(found) => found.is_file() && (found.len() == 0 || read().is_ok() && is_ours(&start)),
    };
    let problem =
        format!("{} is no recording of ours, and would be lost; give another name", path.display());
    is_free.then_some(()).ok_or_else(|| Error::invalid("recording", problem))
}

pub(crate) fn save(path: &Path, traffic: &Traffic) -> Result<(), Error> {
    require_replaceable(path)?;
    let failed = |cause: String| Error::failed(format!("cannot write {}: {cause}", path.display()));
    let text = lines::write(traffic);
    if text.len() > LARGEST {
        return Err(failed(format!("it would be larger than the limit of {} MiB", LARGEST >> 20)));
    }
    // A link stays one.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let temporary =
        path.with_file_name(format!(".{:016x}.tmp", RandomState::new().hash_one(&path)));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::create_new(&temporary)?;
        path.metadata().map_or(Ok(()), |earlier| file.set_permissions(earlier.permissions()))?;
        file.write_all(text.as_bytes())?;
        // A full disk may show only here.
        file.sync_all()?;
        fs::rename(&temporary, &path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&temporary)).map_err(|it| failed(it.to_string()))
}
