//! Keeping to a bandwidth.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::{Control, Result};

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
