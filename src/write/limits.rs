//! Keeping memory and bandwidth within bounds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::{Control, Result};

/// An amount that all threads share.
pub struct Budget {
    pub total: u64,
    held: Mutex<u64>,
    freed: Condvar,
    /// Changed only while `held` is locked.
    waiting: AtomicUsize,
}

/// A share of the budget, returned when dropped.
pub struct Permit<'a>(&'a Budget, u64);

impl Budget {
    pub fn new(total: u64) -> Self {
        let (held, freed, waiting) = Default::default();
        Self {
            total,
            held,
            freed,
            waiting,
        }
    }

    /// Waits for room. The caller must hold no other permit of this budget.
    pub fn take(&self, bytes: u64) -> Permit<'_> {
        let over = |held: &mut u64| *held > 0 && *held + bytes > self.total;
        let held = self.held.lock().unwrap();
        self.waiting.fetch_add(1, Relaxed);
        let mut held = self.freed.wait_while(held, over).unwrap();
        self.waiting.fetch_sub(1, Relaxed);
        *held += bytes;
        Permit(self, bytes)
    }

    pub fn try_take(&self, bytes: u64) -> Option<Permit<'_>> {
        let mut held = self.held.lock().unwrap();
        (*held + bytes <= self.total).then(|| {
            *held += bytes;
            Permit(self, bytes)
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.held.lock().unwrap() -= self.1;
        // Waking nobody still costs a system call.
        if self.0.waiting.load(Relaxed) > 0 {
            self.0.freed.notify_all();
        }
    }
}

/// A rate that all threads share.
pub struct Pace {
    bytes_per_second: Option<u64>,
    busy_until: Mutex<Instant>,
}

impl Pace {
    pub fn new(bytes_per_second: Option<u64>) -> Self {
        Self {
            bytes_per_second,
            busy_until: Mutex::new(Instant::now()),
        }
    }

    /// Waits until the rate allows for `bytes` more.
    pub fn spend(&self, bytes: u64, control: &Control) -> Result<()> {
        let Some(rate) = self.bytes_per_second else {
            return Ok(());
        };
        let now = Instant::now();
        let mut busy_until = self.busy_until.lock().unwrap();
        *busy_until = now.max(*busy_until) + Duration::from_secs_f64(bytes as f64 / rate as f64);
        let wait = *busy_until - now;
        drop(busy_until);
        control.pause(wait)
    }
}
