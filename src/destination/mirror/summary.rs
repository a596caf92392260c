//! What a copy did.

use serde::Serialize;

use super::attributes::Failures;
use crate::outcome::Reason;
use crate::run::{Failure, Skipped, Summary};
use crate::storage::Location;
use crate::{Control, ErrorKind, FileEvent, FileStatus, Result};

/// What a copy did. Every matched file is copied, unchanged, skipped or failed.
/// Paths are text for people: see [`show::name`](crate::show::name).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CopySummary {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// Files found in the sources.
    pub matched: u64,
    /// Files copied in this run.
    pub copied: u64,
    /// Their size.
    pub copied_bytes: u64,
    /// Files that the target had already, found equal.
    pub unchanged: u64,
    /// Files left alone, by reason.
    pub skipped: Vec<Skipped>,
    /// Files that could not be copied.
    pub failed: Vec<Failure>,
    /// How many of those are unreadable sources that `-i` excuses.
    pub ignored: u64,
    /// Source directories that could not be listed.
    pub unlisted: Vec<Failure>,
    /// What else could not be done to the target, such as a deletion or a change of owner.
    pub unfinished: Vec<Failure>,
    /// Files that `-delete` removed.
    pub deleted: u64,
    /// Directories that it removed.
    pub deleted_dirs: u64,
    /// In a plan, the targets that would be written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub to_copy: Vec<String>,
    /// In a plan, what would be removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub to_delete: Vec<String>,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

impl CopySummary {
    /// Whether nothing failed that `-i` does not excuse. Skipped files are no failure.
    pub fn succeeded(&self) -> bool {
        self.failed.len() as u64 == self.ignored
            && self.unlisted.is_empty()
            && self.unfinished.is_empty()
    }

    /// Whether a file was left for a later run.
    pub(super) fn has_postponed(&self) -> bool {
        let mut causes = self
            .skipped
            .iter()
            .filter_map(|skipped| skipped.cause.as_ref());
        causes.any(Reason::is_deferral)
    }

    /// Takes in the account of the files.
    pub(super) fn add_files(&mut self, files: Summary) {
        (self.matched, self.unchanged) = (files.matched, files.already_packed);
        (self.copied, self.copied_bytes) = (files.packed, files.packed_bytes);
        (self.skipped, self.failed, self.unlisted) = (files.skipped, files.failed, files.unlisted);
    }

    pub(super) fn add_deleted(&mut self, entry: Location, is_dir: bool, control: &Control) {
        self.deleted += u64::from(!is_dir);
        self.deleted_dirs += u64::from(is_dir);
        if self.dry_run {
            self.to_delete.push(entry.to_string());
        }
        control.tell(|| FileEvent::new(FileStatus::Deleted, entry));
    }

    /// An outage ends the run, and anything else is listed.
    pub(super) fn add_unfinished(&mut self, failures: Failures) -> Result<()> {
        for (entry, error) in failures {
            if error.is(ErrorKind::Unavailable) {
                return Err(error);
            }
            self.unfinished.push(Failure::new(entry, error));
        }
        Ok(())
    }
}
