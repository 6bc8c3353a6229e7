//! Turns SIGINT and SIGTERM into an orderly end.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::output::complain;
use super::status::Status;

/// Supervisors often signal twice in a row, so a second signal ends the process only after this.
const TIME_TO_TIDY_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// From now on a signal raises the interrupt instead of ending the process.
pub(crate) fn watch() -> Interrupt {
    static WATCHED: OnceLock<Interrupt> = OnceLock::new();
    let start = || {
        let interrupt = Interrupt::default();
        if let Err(cause) = listen(interrupt.clone()) {
            complain(format_args!("cannot handle signals, so one will leave no report: {cause}"));
        }
        interrupt
    };
    WATCHED.get_or_init(start).clone()
}

fn listen(interrupt: Interrupt) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut next_signal = {
        let _context = runtime.enter();
        signals()?
    };
    let mut wait = async move || {
        next_signal().await;
        interrupt.raise();
        tokio::time::sleep(TIME_TO_TIDY_UP).await;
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
    Ok(async move || {
        tokio::select! {
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signals() -> io::Result<impl AsyncFnMut() + Send> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    Ok(async move || {
        interrupts.recv().await;
    })
}
