//! Turns SIGINT, SIGTERM and SIGHUP into an orderly end.

use std::io;
use std::time::Duration;

use super::output::complain;
use super::status::Status;
use crate::run::interrupt;

/// Supervisors often signal twice in a row, so a second signal ends the process only after this.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// From now on a signal raises [`interrupt`], which ends the runs in progress and not the process.
pub(super) fn watch() {
    if let Err(cause) = listen() {
        complain(format_args!("cannot handle signals, so one will leave no report: {cause}"));
    }
}

fn listen() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut next_signal = {
        let _context = runtime.enter();
        signals()?
    };
    let mut wait = async move || {
        next_signal().await;
        interrupt::raise();
        tokio::time::sleep(SHUTDOWN_GRACE).await;
        next_signal().await;
        std::process::exit(Status::Interrupted as i32);
    };
    let thread = std::thread::Builder::new().name("chaos-test-signals".into());
    thread.spawn(move || runtime.block_on(wait())).map(drop)
}

#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnMut() + Send> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let mut hang_ups = (!ignores_hang_ups()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move || {
        tokio::select! {
            Some(()) = async { hang_ups.as_mut()?.recv().await } => {}
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
    })
}

/// Whether `nohup` is at work, which a handler would undo. Only Linux tells. Elsewhere the sign is
/// that `nohup` takes the output away from the terminal.
#[cfg(unix)]
fn ignores_hang_ups() -> bool {
    use std::io::IsTerminal;

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(ignored) => ignored & 1 == 1,
        None => !io::stdout().is_terminal(),
    }
}

#[cfg(windows)]
fn signals() -> io::Result<impl AsyncFnMut() + Send> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    Ok(async move || {
        interrupts.recv().await;
    })
}
