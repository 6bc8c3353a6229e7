//! Takes a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: a panic fails the run by itself, and the rest must still wind down.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
