//! How a caller follows a run and stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// Something that a run has just done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// More work was planned.
    Planned {
        /// Source files to read.
        files: u64,
        /// Their size.
        bytes: u64,
    },
    /// Sources were read. Work that is done again is both planned and read again.
    Read {
        /// How many files were finished.
        files: u64,
        /// How many bytes.
        bytes: u64,
    },
}

/// A run's link to its caller. The default reports nothing and never stops.
#[derive(Clone, Default)]
pub struct Control {
    /// Set this, for instance from a signal handler, and the run ends with
    /// [`ErrorKind::Interrupted`] once the commit in hand is done.
    pub stop: Arc<AtomicBool>,
    /// Called from any thread.
    pub on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Control {
    pub(crate) fn check(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) {
            let message = "interrupted; nothing is lost, and the same command goes on from here";
            return Err(Error::new(ErrorKind::Interrupted, message));
        }
        Ok(())
    }

    pub(crate) fn report(&self, progress: Progress) {
        if let Some(on_progress) = &self.on_progress {
            on_progress(progress);
        }
    }

    /// Waits, unless told to stop.
    pub(crate) fn pause(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        self.check()
    }
}
