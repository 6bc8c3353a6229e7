//! Keeps the records of a long run small.

use std::ops::{Deref, DerefMut};

/// A part of a record that most requests leave blank. It takes up room only once it is written to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sparse<T>(Option<Box<T>>);

pub(crate) trait Blank: Clone + PartialEq + 'static {
    const BLANK: &'static Self;
}

impl<T: Blank> From<T> for Sparse<T> {
    fn from(value: T) -> Self {
        Self((value != *T::BLANK).then(|| Box::new(value)))
    }
}

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::BLANK)
    }
}

impl<T: Blank> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::BLANK.clone()))
    }
}
