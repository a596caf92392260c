//! Read buffers that are used again. A fresh one costs more in page faults than it does to fill.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytes::Bytes;

/// Smaller buffers come cheaply from the allocator.
const POOLED_FROM: usize = 64 << 10;
/// The most that idle buffers hold together.
const POOL_BYTES: usize = 24 << 20;

/// Buffers start on a page. A few bytes past one, as the allocator has it, some AMD processors take
/// five times as long to fill them.
const PAGE: usize = 4096;

static IDLE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

pub fn drop_idle_buffers() {
    IDLE.lock().unwrap().clear();
}

/// Bytes to be overwritten; they may hold anything at first.
pub struct Buffer {
    storage: Vec<u8>,
    start: usize,
    length: usize,
}

impl Buffer {
    pub fn new(length: usize) -> Self {
        let storage = if length < POOLED_FROM {
            vec![0; length]
        } else {
            let class = length.next_power_of_two() + PAGE;
            let mut idle = IDLE.lock().unwrap();
            let warmest = idle.iter().rposition(|storage| storage.len() == class);
            warmest.map_or_else(|| vec![0; class], |at| idle.remove(at))
        };
        let start = storage
            .as_ptr()
            .align_offset(PAGE)
            .min(storage.len() - length);
        Self {
            storage,
            start,
            length,
        }
    }

    /// The buffer returns to the pool when the last slice of the result is dropped.
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..][..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.length]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (POOLED_FROM..=POOL_BYTES / 2 + PAGE).contains(&self.storage.len()) {
            let mut idle = IDLE.lock().unwrap();
            idle.push(std::mem::take(&mut self.storage));
            while idle.iter().map(Vec::len).sum::<usize>() > POOL_BYTES {
                idle.remove(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_buffer_starts_on_a_page() {
        for length in [POOLED_FROM, 100_000, 1 << 20, POOL_BYTES] {
            let buffer = Buffer::new(length);
            assert_eq!((buffer.as_ptr().addr() % PAGE, buffer.len()), (0, length));
        }
    }
}
