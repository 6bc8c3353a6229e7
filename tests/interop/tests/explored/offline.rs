//! Keeps outside software from calling home.

use std::process::Command;
use std::{env, thread};

const INSIDE: &str = "INTEROP_IS_OFFLINE";

/// Runs the calling test again in a process that has only loopback, an empty home and none of the
/// developer's keys.
pub fn offline(test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    // Codex will not put its sandbox's helpers under the system's temporary folder.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // Outside any repository, whose state an agent would put in its requests.
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c"])
        .args([r#"PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@""#, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .current_dir(&folder)
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .env("HOME", home.path())
        .env(INSIDE, "1")
        .output()
        .expect("these tests need Linux and its `unshare`");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    // A name that matches no test would succeed too.
    assert!(output.status.success() && said.contains(" 1 passed;"), "{said}");
}
