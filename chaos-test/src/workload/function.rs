//! Wraps a user's function so that its result or its panic becomes the workload's end.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use super::{Workload, WorkloadFuture, WorkloadOutput, end_of};
use crate::log::WorkloadEnd;

impl<Handle: 'static> Workload<Handle> {
    pub(crate) fn from_async<O: WorkloadOutput>(
        function: impl AsyncFn(Handle) -> O + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(function);
        Self::Async(Arc::new(move |handle| {
            let function = Arc::clone(&function);
            catching_panics(Box::pin(async move { end_of(function(handle).await) }))
        }))
    }

    pub(crate) fn from_blocking<O: WorkloadOutput>(
        function: impl Fn(Handle) -> O + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Arc::new(move |handle| {
            catch_unwind(AssertUnwindSafe(|| end_of(function(handle))))
                .unwrap_or_else(|payload| panicked(&*payload))
        }))
    }
}

/// It is not generic, so a test does not compile its own copy.
fn catching_panics(mut running: WorkloadFuture) -> WorkloadFuture {
    Box::pin(poll_fn(move |context| {
        catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(context)))
            .unwrap_or_else(|payload| Poll::Ready(panicked(&*payload)))
    }))
}

fn panicked(payload: &(dyn Any + Send)) -> WorkloadEnd {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    let text = owned.or(payload.downcast_ref::<&str>().copied());
    WorkloadEnd::Panicked { message: text.unwrap_or("a value that is not text").to_owned() }
}
