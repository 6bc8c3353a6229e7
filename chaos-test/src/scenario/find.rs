//! The scenario files below a folder, and their test names.

use std::fs;
use std::path::{Path, PathBuf};

use super::invalid::Invalid;
use super::problem::printable;

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Found {
    /// The path below the folder, without the extension and with `::` between folders.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

/// A file itself, or the scenario files below a folder, sorted by name. Hidden entries are left
/// out, since run folders hold copies of scenarios.
pub(crate) fn find(path: &Path) -> Result<Vec<Found>, Invalid> {
    let metadata = fs::metadata(path);
    let metadata = metadata
        .map_err(|cause| Invalid::about(path, format!("cannot open this path: {cause}")))?;
    if !metadata.is_dir() {
        return Ok(vec![Found { name: stem(path), path: path.to_owned() }]);
    }
    let mut found = Vec::new();
    walk(path, "", &EXTENSIONS, &mut Vec::new(), &mut found)?;
    if found.is_empty() {
        return Err(Invalid::about(path, "the folder holds no `.yaml` or `.yml` file"));
    }
    found.sort();
    Ok(found)
}

/// Sorted by name. A folder that cannot be read is for [`find`] to report.
pub(super) fn json_files(folder: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    _ = walk(folder, "", &["json"], &mut Vec::new(), &mut found);
    found.sort();
    found
}

pub(super) fn stem(path: &Path) -> String {
    printable(&path.file_stem().unwrap_or_default().to_string_lossy())
}

fn walk(
    folder: &Path,
    prefix: &str,
    extensions: &[&str],
    above: &mut Vec<PathBuf>,
    found: &mut Vec<Found>,
) -> Result<(), Invalid> {
    let unreadable = |cause| Invalid::about(folder, format!("cannot read the folder: {cause}"));
    let real = folder.canonicalize().map_err(unreadable)?;
    if above.contains(&real) {
        // A link back up, whose files have been found already.
        return Ok(());
    }
    above.push(real);
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (name, path) = (printable(&entry.file_name().to_string_lossy()), entry.path());
        if name.starts_with('.') {
            continue;
        } else if path.is_dir() {
            walk(&path, &format!("{prefix}{name}::"), extensions, above, found)?;
        } else if is_a_file_with(extensions, &path) {
            found.push(Found { name: format!("{prefix}{}", stem(&path)), path });
        }
    }
    above.pop();
    Ok(())
}

/// Whether it is a file that is named as a scenario is.
pub(crate) fn has_its_extension(path: &Path) -> bool {
    is_a_file_with(&EXTENSIONS, path)
}

/// A broken link counts, so that it fails and does not vanish.
fn is_a_file_with(extensions: &[&str], path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
        && fs::metadata(path).map_or_else(|_| path.is_symlink(), |metadata| metadata.is_file())
}

/// The files that could hold the test of this name, without listing any folder. It misses a file
/// whose extension has capitals, or whose name is not printable.
pub(crate) fn find_named(folder: &Path, test: &str) -> Vec<Found> {
    let mut found = Vec::new();
    look_up(folder, test, 0, &mut found);
    found
}

fn look_up(folder: &Path, test: &str, start: usize, found: &mut Vec<Found>) {
    let ends = test[start..].match_indices("::").map(|(at, _)| start + at);
    for end in ends.chain([test.len()]) {
        let part = &test[start..end];
        if part.is_empty() || part.starts_with('.') || part.contains(std::path::is_separator) {
            return;
        }
        let files = EXTENSIONS.iter().map(|extension| folder.join(format!("{part}.{extension}")));
        for path in files.filter(|path| has_its_extension(path)) {
            found.push(Found { name: test[..end].to_owned(), path });
        }
        if end < test.len() && folder.join(part).is_dir() {
            look_up(&folder.join(part), test, end + 2, found);
        }
    }
}
