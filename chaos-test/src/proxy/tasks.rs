//! The proxy's tasks. A panic in one fails the run, which could otherwise pass on an incomplete log.

use std::pin::Pin;
use std::sync::Arc;

use super::Recorder;
use crate::plan::Reason;

pub(super) fn spawn(recorder: &Arc<Recorder>, task: impl Future<Output = ()> + Send + 'static) {
    // One type of task is quicker to compile, and a box is cheaper to move than a large future.
    spawn_boxed(FailOnPanic(Arc::clone(recorder)), Box::pin(task));
}

fn spawn_boxed(guard: FailOnPanic, task: Pin<Box<dyn Future<Output = ()> + Send>>) {
    // A `Drop` may ask for a task after the runtime has gone.
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move {
            let _guard = guard;
            task.await;
        });
    }
}

/// Runs hyper's tasks as [`spawn`] does.
#[derive(Clone)]
pub(super) struct Spawner(pub(super) Arc<Recorder>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        spawn(&self.0, task);
    }
}

struct FailOnPanic(Arc<Recorder>);

impl Drop for FailOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let message = "the proxy, or a SameCall::by function, panicked";
            self.0.lock().fail(Reason::InternalError, message.to_owned());
        }
    }
}
