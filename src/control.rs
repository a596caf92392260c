//! How a caller follows a run and stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::storage::{Location, Version};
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

/// Where a file stands in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileStatus {
    /// The run has taken it on. One of the next five follows, unless the run is cut short.
    Planned,
    /// It was copied.
    Copied,
    /// It went into an output. A file that is cut has this once for each output.
    Packed,
    /// The target has it already.
    Unchanged,
    /// It was left alone.
    Skipped,
    /// It could not be copied or packed.
    Failed,
    /// It is an entry of the target that the source lacks, and was removed.
    Deleted,
}

/// News of one file. In a dry run, it is what would happen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileEvent<'a> {
    /// What happened.
    pub status: FileStatus,
    /// The source, or what was deleted.
    pub file: Location,
    /// Its state and permission bits, if it could be examined.
    pub listed: Option<(Version, u32)>,
    /// Its copy, or the output that holds it.
    pub target: Option<Location>,
    /// The CRC-32 of its content, if this run read it.
    pub crc32: Option<u32>,
    /// Why it was skipped or failed.
    pub reason: Option<&'a str>,
}

impl FileEvent<'_> {
    pub(crate) fn new(status: FileStatus, file: Location) -> Self {
        Self {
            status,
            file,
            listed: None,
            target: None,
            crc32: None,
            reason: None,
        }
    }
}

/// Hears of each file, from any thread.
pub type FileListener = dyn Fn(&FileEvent) + Send + Sync;

/// A run's link to its caller. The default reports nothing and never stops.
#[derive(Clone, Default)]
pub struct Control {
    /// Set this, for instance from a signal handler, and the run ends with
    /// [`ErrorKind::Interrupted`] once the commit in hand is done.
    pub stop: Arc<AtomicBool>,
    /// Called from any thread.
    pub on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// Each is told what becomes of every file.
    pub on_file: Vec<Arc<FileListener>>,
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

    /// The event is made only if someone listens.
    pub(crate) fn tell<'a>(&self, event: impl FnOnce() -> FileEvent<'a>) {
        if !self.on_file.is_empty() {
            let event = event();
            self.on_file.iter().for_each(|listener| listener(&event));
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
