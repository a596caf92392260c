//! Codec contexts kept per thread: making one costs more than using it on a small file.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

/// Where a thread keeps its idle context.
pub type Shelf<T> = LocalKey<Cell<Option<T>>>;

/// A context that goes back on the shelf of whichever thread drops it. It comes as it was left.
pub struct Spare<T: 'static> {
    context: Option<T>,
    shelf: &'static Shelf<T>,
}

impl<T> Spare<T> {
    pub fn take(shelf: &'static Shelf<T>, make: impl FnOnce() -> T) -> Self {
        let context = Some(shelf.take().unwrap_or_else(make));
        Self { context, shelf }
    }
}

impl<T> Deref for Spare<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.context.as_ref().expect("held until dropped")
    }
}

impl<T> DerefMut for Spare<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.context.as_mut().expect("held until dropped")
    }
}

impl<T> Drop for Spare<T> {
    fn drop(&mut self) {
        // The shelf is gone if the thread is ending.
        let _ = self.shelf.try_with(|shelf| shelf.set(self.context.take()));
    }
}
