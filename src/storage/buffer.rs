//! Buffers that are used again. A fresh one costs more in page faults than it does to fill.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytes::Bytes;
use memmap2::MmapMut;

/// Smaller buffers come cheaply from the allocator. Others start on a page.
const POOLED_FROM: usize = 64 << 10;
/// The most that idle buffers hold together.
const POOL_BYTES: usize = 48 << 20;

/// What writing past the page cache must be aligned to.
pub const PAGE: usize = 4096;

static IDLE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

pub fn drop_idle_buffers() {
    IDLE.lock().unwrap().clear();
}

/// Bytes to be overwritten; they may hold anything at first.
#[derive(Default)]
pub struct Buffer {
    /// One of the two holds them.
    mapped: Option<MmapMut>,
    allocated: Vec<u8>,
    length: usize,
}

impl Buffer {
    pub fn new(length: usize) -> Self {
        let mapped = (length >= POOLED_FROM).then(|| take(length.next_power_of_two()));
        let mapped = mapped.flatten();
        Self {
            allocated: vec![0; if mapped.is_some() { 0 } else { length }],
            mapped,
            length,
        }
    }

    /// The buffer returns to the pool when the last slice of the result is dropped.
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

fn take(size: usize) -> Option<MmapMut> {
    let mut idle = IDLE.lock().unwrap();
    if let Some(warmest) = idle.iter().rposition(|map| map.len() == size) {
        return Some(idle.remove(warmest));
    }
    drop(idle);
    let map = MmapMut::map_anon(size).ok()?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some(map)
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.mapped.as_deref().unwrap_or(&self.allocated)[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.mapped.as_deref_mut().unwrap_or(&mut self.allocated)[..self.length]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(map) = self.mapped.take().filter(|map| map.len() <= POOL_BYTES / 2) {
            let mut idle = IDLE.lock().unwrap();
            idle.push(map);
            while idle.iter().map(|map| map.len()).sum::<usize>() > POOL_BYTES {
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
