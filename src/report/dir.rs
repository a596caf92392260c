//! The directory of a report or a log.

use std::path::Path;

use crate::access::DirAccessCache;
use crate::storage::{Attributes, Location};
use crate::{Error, FileEvent, Result};

/// Files appear in it whole, and are private once they tell of a source that is.
pub struct ReportDir {
    pub dir: Location,
    gates: DirAccessCache,
    last_dir: Option<Location>,
    private: bool,
    failure: Option<Error>,
}

impl ReportDir {
    pub fn new(dir: Location) -> Self {
        Self {
            gates: DirAccessCache::beside(Some(dir.clone())),
            dir,
            last_dir: None,
            private: false,
            failure: None,
        }
    }

    /// Takes note of who may know of the event's file.
    pub fn admit(&mut self, event: &FileEvent) {
        self.private |= event.listed.is_some_and(|(_, mode)| mode & 0o004 == 0);
        let dir = event.file.parent();
        let is_last = |last: &Location| last.path == dir.path && last.shares_storage(&dir);
        if !self.private && !self.last_dir.as_ref().is_some_and(is_last) {
            self.private = !self.gates.is_open(&dir).unwrap_or(false);
            self.last_dir = Some(dir);
        }
    }

    pub fn put(&self, path: &Path, content: Vec<u8>) -> Result<()> {
        let file = self.dir.join(path);
        file.parent().create_durably()?;
        let public = 0o666 & !file.storage.traits().umask;
        let mode = if self.private { 0o600 } else { public };
        file.put(content.into(), &Attributes::with_mode(mode))
    }

    /// For a listener, which cannot fail the run that it listens to.
    pub fn put_or_remember(&mut self, path: &Path, content: Result<Vec<u8>>) {
        if let Err(error) = content.and_then(|content| self.put(path, content)) {
            self.failure.get_or_insert(error);
        }
    }

    pub fn outcome(&self) -> Result<()> {
        let incomplete = |error: Error| error.context(format!("{} is incomplete", self.dir));
        self.failure.clone().map(incomplete).map_or(Ok(()), Err)
    }
}
