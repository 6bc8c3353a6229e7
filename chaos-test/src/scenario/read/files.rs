//! Reads the files that a scenario names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::scenario::limits;
use crate::scenario::problem::Problem;
use crate::scenario::source::read_at_most;
use crate::scenario::tree::Node;

/// The files that a scenario names. The cells of a matrix share one copy of each.
pub(in crate::scenario) struct Files {
    folder: PathBuf,
    read: RefCell<HashMap<PathBuf, Bytes>>,
}

impl Files {
    pub(in crate::scenario) fn beside(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), read: RefCell::default() }
    }

    /// The scenario's own folder if there is no such key.
    pub(super) fn path(&self, node: &Node, key: &str) -> Result<PathBuf, Problem> {
        let relative = node.optional(key, Node::text)?.unwrap_or_default();
        Ok(self.folder.join(relative).components().collect())
    }

    pub(super) fn contents(&self, node: &Node, key: &str) -> Result<Bytes, Problem> {
        let path = self.path(node, key)?;
        if let Some(known) = self.read.borrow().get(&path) {
            return Ok(known.clone());
        }
        let refuse = |cause: String| node.get(key).unwrap_or(node).problem(cause).of_key(key);
        let unreadable = |cause| {
            refuse(format!("cannot read the file: {cause}"))
                .help("paths are relative to the scenario file")
        };
        // Opening a named pipe would wait for ever.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(refuse("it is not a regular file".to_owned()));
        }
        let bytes = read_at_most(&path, limits::BODY_BYTES).map_err(unreadable)?;
        let bytes = bytes
            .ok_or_else(|| refuse("the file is larger than the limit of 64 MiB".to_owned()))?;
        Ok(self.read.borrow_mut().entry(path).or_insert(bytes.into()).clone())
    }
}
