//! A temporary folder that only its owner can enter, and that no end of the harness leaves behind.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;

pub(crate) struct PrivateFolder {
    pub(crate) path: PathBuf,
    #[cfg(unix)]
    _cleanup: Option<super::cleanup::CleanupShell>,
}

impl PrivateFolder {
    pub(crate) fn new() -> io::Result<Self> {
        let name = format!("chaos-test-{:016x}", RandomState::new().hash_one(std::process::id()));
        // Its users may have other working folders.
        let path = std::path::absolute(std::env::temp_dir().join(name))?;
        #[cfg(unix)]
        let _cleanup = super::cleanup::CleanupShell::start(r#"rm -rf -- "$1""#, &[path.as_ref()]);
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        let failed = |cause| io::Error::other(format!("cannot make {}: {cause}", path.display()));
        builder.create(&path).map_err(failed)?;
        Ok(Self {
            path,
            #[cfg(unix)]
            _cleanup,
        })
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.path);
    }
}
