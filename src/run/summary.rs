//! What a run did.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::format::{Codec, Format};
use crate::outcome::Reason;

/// What a run did. Every matched file is packed, already packed, skipped or failed.
/// Paths are text for people: see [`show::name`](crate::show::name).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// The cap in bytes, if there was one.
    pub cap: Option<u64>,
    /// Files whose names matched.
    pub matched: u64,
    /// Files that went into outputs in this run.
    pub packed: u64,
    /// How much of them did.
    pub packed_bytes: u64,
    /// Files that earlier runs packed.
    pub already_packed: u64,
    /// Files left alone, by reason.
    pub skipped: Vec<Skipped>,
    /// Files that could not be packed.
    pub failed: Vec<Failure>,
    /// Tables that were not compacted, each with the reason.
    pub refused: Vec<Failure>,
    /// Directories that could not be listed.
    pub unlisted: Vec<Failure>,
    /// The new outputs.
    pub outputs: Vec<OutputSummary>,
    /// Sources that were deleted, moved or renamed.
    pub disposed: u64,
    /// Whether they went to the trash.
    pub trashed: bool,
    /// The directories that gained or lost files.
    pub changed_dirs: BTreeSet<String>,
    /// The longest time, in milliseconds, for which neither an output nor its sources were in view.
    pub longest_swap_ms: f64,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

/// Files left alone for one reason.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Why.
    pub reason: String,
    /// How many.
    pub files: u64,
    /// Which, unless the reason is routine, like a hidden name.
    pub paths: Vec<String>,
    #[serde(skip)]
    pub(crate) cause: Option<Reason>,
}

/// One thing that went wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The file or directory.
    pub path: String,
    /// The cause.
    pub error: String,
}

/// One output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputSummary {
    /// Its path or URI.
    pub path: String,
    /// Its size; in a plan, that of its sources.
    pub bytes: u64,
    /// How many sources it holds all or part of.
    pub files: u64,
    /// Its format.
    pub format: Format,
    /// Its codec.
    pub codec: Codec,
    /// In a plan, its sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

impl Summary {
    /// Whether nothing failed. Skipped files are no failure.
    pub fn succeeded(&self) -> bool {
        self.failed.is_empty() && self.refused.is_empty() && self.unlisted.is_empty()
    }

    /// How many files were skipped, for any reason.
    pub fn skipped_files(&self) -> u64 {
        self.skipped.iter().map(|skipped| skipped.files).sum()
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Failure {
    pub(crate) fn new(path: impl ToString, error: impl ToString) -> Self {
        let (path, error) = (path.to_string(), error.to_string());
        Self { path, error }
    }
}
