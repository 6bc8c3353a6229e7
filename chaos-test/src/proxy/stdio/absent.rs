//! Without Unix sockets no bridge can hand its pipes over.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Recorder, StdioServer};

pub(crate) enum Bridge {}

impl Bridge {
    pub(crate) fn install(_: &Path) -> io::Result<Self> {
        Err(io::Error::other("a stdio dependency needs a Unix system"))
    }

    pub(crate) fn executable(&self) -> &Path {
        match *self {}
    }

    pub(crate) fn serve(self, _: &Arc<Recorder>, _: usize, _: StdioServer) -> io::Result<()> {
        match self {}
    }
}
