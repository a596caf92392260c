//! What a run did, and the accounts that make its totals add up.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::format::{Codec, Format};
use crate::scan::{FileId, Listing};
use crate::write::Aside;
use crate::{Control, FileEvent, FileStatus};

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
    /// Directories that could not be listed.
    pub unlisted: Vec<Failure>,
    /// The new outputs.
    pub outputs: Vec<OutputSummary>,
    /// Sources that were deleted, moved or renamed.
    pub disposed: u64,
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
    /// Its format; in a plan, what the names suggest.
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
        self.failed.is_empty() && self.unlisted.is_empty()
    }

    /// How many files were skipped, for any reason.
    pub fn skipped_files(&self) -> u64 {
        self.skipped.iter().map(|skipped| skipped.files).sum()
    }

    fn skip(&mut self, reason: &str, files: u64, path: Option<String>) {
        Skipped::add(&mut self.skipped, reason, files, path);
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Skipped {
    pub(crate) fn add(all: &mut Vec<Self>, reason: &str, files: u64, path: Option<String>) {
        let known = all.iter().position(|s| s.reason == reason);
        let index = known.unwrap_or(all.len());
        all.resize_with(all.len().max(index + 1), || Self {
            reason: reason.into(),
            ..Self::default()
        });
        all[index].files += files;
        all[index].paths.extend(path);
    }
}

impl Failure {
    pub(crate) fn new(path: impl ToString, error: impl ToString) -> Self {
        let (path, error) = (path.to_string(), error.to_string());
        Self { path, error }
    }
}

/// Skips that are counted and not named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routine {
    OwnOutput,
    Disposed,
    NotSmall,
    NoGain,
    Marker,
    NotOffered,
    Unfilled,
}

impl Routine {
    fn reason(self) -> &'static str {
        match self {
            Self::OwnOutput => "an earlier output",
            Self::Disposed => "already moved or renamed by --sources",
            Self::NotSmall => "not small",
            Self::NoGain => "not worth merging yet",
            Self::Marker => "a _SUCCESS or checksum file",
            Self::NotOffered => "not ready",
            Self::Unfilled => "waiting for a full output",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Open,
    Packed,
    AlreadyPacked,
    Routine(Routine),
    /// Skipped or failed, by name.
    Named,
}

/// One fate for each listed file.
pub struct Accounts<'a> {
    listing: &'a Listing,
    fates: Vec<Fate>,
    named: BTreeMap<FileId, Aside>,
    pub summary: &'a mut Summary,
}

impl<'a> Accounts<'a> {
    pub fn new(listing: &'a Listing, summary: &'a mut Summary) -> Self {
        Self {
            listing,
            fates: vec![Fate::Open; listing.files.len()],
            named: BTreeMap::new(),
            summary,
        }
    }

    pub fn fate(&self, file: FileId) -> Fate {
        self.fates[file as usize]
    }

    pub fn aside(&self, file: FileId) -> Option<&Aside> {
        self.named.get(&file)
    }

    /// A file that was left out in any part stays on record as left out.
    pub fn settle(&mut self, file: FileId, fate: Fate) {
        if self.fate(file) != Fate::Named {
            self.fates[file as usize] = fate;
        }
    }

    pub fn leave(&mut self, file: FileId, aside: Aside) {
        self.settle(file, Fate::Named);
        if !matches!(self.named.get(&file), Some(Aside::Failed(_))) {
            self.named.insert(file, aside);
        }
    }

    pub fn skip(&mut self, file: FileId, reason: &str) {
        self.leave(file, Aside::Skipped(reason.into()));
    }

    /// Tells the listeners of every matched file.
    pub fn announce(&self, control: &Control) {
        let (listing, status) = (self.listing, FileStatus::Planned);
        (listing.ids()).for_each(|file| control.tell(|| FileEvent::listed(status, listing, file)));
        let passed_over = listing.passed_over.iter().map(|(file, _)| file);
        for file in passed_over.chain(listing.failed.iter().map(|(file, _)| file)) {
            control.tell(|| FileEvent::new(status, file.clone()));
        }
    }

    /// Tells them of the files that were not packed. They heard of the others at each commit.
    pub fn tell(&self, control: &Control) {
        let listing = self.listing;
        let tell = |event, reason: Option<&str>| control.tell(|| FileEvent { reason, ..event });
        for file in listing.ids().filter(|_| !control.on_file.is_empty()) {
            let event = |status| FileEvent::listed(status, listing, file);
            match (self.fate(file), self.named.get(&file)) {
                (Fate::AlreadyPacked, _) => tell(event(FileStatus::Unchanged), None),
                (Fate::Routine(why), _) => tell(event(FileStatus::Skipped), Some(why.reason())),
                (_, Some(Aside::Skipped(why))) => tell(event(FileStatus::Skipped), Some(why)),
                (_, Some(Aside::Failed(error))) => {
                    tell(event(FileStatus::Failed), Some(&error.to_string()));
                }
                _ => {}
            }
        }
        for (file, why) in &listing.passed_over {
            tell(FileEvent::new(FileStatus::Skipped, file.clone()), Some(why));
        }
        for (file, error) in &listing.failed {
            let event = FileEvent::new(FileStatus::Failed, file.clone());
            tell(event, Some(&error.to_string()));
        }
    }

    /// Adds the fates, and what the scan passed over, to the summary.
    pub fn close(self) {
        let (listing, summary) = (self.listing, self.summary);
        let failure = |(path, error): &(_, _)| Failure::new(path, error);
        summary.matched += (listing.files.len() + listing.failed.len()) as u64;
        summary.failed.extend(listing.failed.iter().map(failure));
        summary
            .unlisted
            .extend(listing.unlisted.iter().map(failure));
        for (reason, &files) in &listing.skipped {
            summary.matched += files;
            summary.skip(reason, files, None);
        }
        for (file, fate) in (0..).zip(self.fates) {
            let path = || listing.location(file).to_string();
            match (fate, self.named.get(&file).filter(|_| fate == Fate::Named)) {
                (Fate::Packed, _) => summary.packed += 1,
                (Fate::AlreadyPacked, _) => summary.already_packed += 1,
                (Fate::Routine(routine), _) => summary.skip(routine.reason(), 1, None),
                (_, Some(Aside::Skipped(reason))) => summary.skip(reason, 1, Some(path())),
                (_, Some(Aside::Failed(error))) => summary.failed.push(Failure::new(path(), error)),
                _ => summary
                    .failed
                    .push(Failure::new(path(), "it was lost track of; this is a bug")),
            }
        }
    }
}
