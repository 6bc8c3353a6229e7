//! What a run takes from the environment.

use std::env;
use std::path::{Path, PathBuf};

use crate::plan::Error;

/// `CHAOS_TEST_SEED`.
pub(crate) fn seed() -> Result<Option<u64>, Error> {
    let Some(text) = env::var_os("CHAOS_TEST_SEED").filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let seed = text.to_str().and_then(|text| text.trim().parse().ok());
    seed.map(Some).ok_or_else(|| {
        Error::invalid("CHAOS_TEST_SEED", format!("must be a whole number, 0 to {}", u64::MAX))
    })
}

/// `CHAOS_TEST_RECORD`.
pub(crate) fn records() -> Result<bool, Error> {
    match env::var_os("CHAOS_TEST_RECORD") {
        Some(value) if value == "1" => Ok(true),
        Some(value) if !value.is_empty() && value != "0" => {
            Err(Error::invalid("CHAOS_TEST_RECORD", "must be 1 or 0"))
        }
        _ => Ok(false),
    }
}

/// `CHAOS_TEST_ARTIFACTS`.
pub(crate) fn always_write_artifacts() -> Result<bool, Error> {
    match env::var_os("CHAOS_TEST_ARTIFACTS") {
        Some(value) if value == "always" => Ok(true),
        Some(value) if !value.is_empty() && value != "failure" => {
            Err(Error::invalid("CHAOS_TEST_ARTIFACTS", "must be `always` or `failure`"))
        }
        _ => Ok(false),
    }
}

/// `target/chaos-test/<test binary>`, found from the running binary so that it holds for any
/// target folder and for an unpacked nextest archive.
pub(crate) fn artifact_root() -> PathBuf {
    let binary = env::current_exe().unwrap_or_default();
    let stem = binary.file_stem().unwrap_or_default().to_string_lossy();
    let is_hash =
        |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let unhashed = stem.rsplit_once('-').filter(|(_, suffix)| is_hash(suffix));
    let name = unhashed.map_or(&*stem, |(name, _)| name);
    let is_target = |it: &&Path| it.join("CACHEDIR.TAG").exists() || it.ends_with("target");
    let target = binary.ancestors().skip(1).take(5).find(is_target);
    let target = target.map_or_else(env::temp_dir, Path::to_owned);
    let relative = env::current_dir().ok().and_then(|here| target.strip_prefix(here).ok());
    relative.unwrap_or(&target).join("chaos-test").join(name)
}
