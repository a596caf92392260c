//! One outcome for each listed file, which makes a run's totals add up.

use std::collections::{HashMap, HashSet};

use super::summary::{Failure, Skipped, Summary};
use crate::outcome::{Outcome, Reason};
use crate::plan::Group;
use crate::scan::{FileId, Listing};
use crate::storage::Location;
use crate::{Control, Error, FileEvent, FileStatus};

/// Indexes into [`Account::outcomes`].
const OPEN: u32 = 0;
const DONE: u32 = 1;
const ALREADY_DONE: u32 = 2;

/// Where a file's copy goes, if it has one of its own.
type Targets<'a> = &'a (dyn Fn(FileId) -> Option<Location> + Sync);

pub struct Account<'a> {
    pub listing: &'a Listing,
    control: &'a Control,
    pub summary: &'a mut Summary,
    /// For each file. There may be millions, and most share a few outcomes.
    indexes: Vec<u32>,
    outcomes: Vec<Option<Outcome>>,
    skips: HashMap<Reason, u32>,
    targets: Option<Targets<'a>>,
    /// Where failed files have been moved to.
    pub moved: HashMap<FileId, Location>,
    /// The files that were written but for an unfinished last line.
    pub unfinished: HashSet<FileId>,
    /// Failures of files that are not in the listing.
    pub strays: Vec<(Location, Error)>,
}

impl<'a> Account<'a> {
    pub fn new(listing: &'a Listing, control: &'a Control, summary: &'a mut Summary) -> Self {
        Self {
            listing,
            control,
            summary,
            indexes: vec![OPEN; listing.files.len()],
            outcomes: vec![None, Some(Outcome::Done), Some(Outcome::AlreadyDone)],
            skips: HashMap::new(),
            targets: None,
            moved: HashMap::new(),
            unfinished: HashSet::new(),
            strays: Vec::new(),
        }
    }

    /// For files whose targets are known from the start. They are told of as copied.
    pub fn with_targets(self, targets: Targets<'a>) -> Self {
        let targets = Some(targets);
        Self { targets, ..self }
    }

    /// `None` while the file is open.
    pub fn outcome(&self, file: FileId) -> Option<&Outcome> {
        self.outcomes[self.indexes[file as usize] as usize].as_ref()
    }

    pub fn is_open(&self, file: FileId) -> bool {
        self.indexes[file as usize] == OPEN
    }

    /// Whether the file is open, or in the destination.
    pub fn is_taken(&self, file: FileId) -> bool {
        self.indexes[file as usize] <= ALREADY_DONE
    }

    pub fn is_left_out(&self, file: FileId) -> bool {
        self.outcome(file).is_some_and(Outcome::is_left_out)
    }

    /// The files that count in the totals.
    fn matched(&self) -> impl Iterator<Item = FileId> {
        let unselected = self.skips.get(&Reason::Unselected).copied();
        (self.listing.ids()).filter(move |&file| Some(self.indexes[file as usize]) != unselected)
    }

    /// A file that failed, or was left out, in any part stays on record as such.
    pub fn record(&mut self, file: FileId, outcome: Outcome) {
        match self.outcome(file) {
            Some(Outcome::Failed(_)) => {}
            Some(earlier) if earlier.is_left_out() && !outcome.is_left_out() => {}
            _ => self.replace(file, outcome),
        }
    }

    pub fn replace(&mut self, file: FileId, outcome: Outcome) {
        let next = self.outcomes.len() as u32;
        let index = match &outcome {
            Outcome::Done => DONE,
            Outcome::AlreadyDone => ALREADY_DONE,
            Outcome::Skipped(reason) => *self.skips.entry(reason.clone()).or_insert(next),
            Outcome::Failed(_) => next,
        };
        if index == next {
            self.outcomes.push(Some(outcome));
        }
        self.indexes[file as usize] = index;
    }

    pub fn skip(&mut self, file: FileId, reason: Reason) {
        self.record(file, Outcome::Skipped(reason));
    }

    pub fn fail(&mut self, file: FileId, error: Error) {
        self.record(file, Outcome::Failed(error));
    }

    pub fn failed(&self) -> impl Iterator<Item = (FileId, &Error)> {
        self.listing
            .ids()
            .filter_map(|file| match self.outcome(file)? {
                Outcome::Failed(error) => Some((file, error)),
                _ => None,
            })
    }

    /// Takes the files that have been left out of `groups`.
    pub fn drop_left_out(&self, groups: &mut Vec<Group>) {
        groups.retain_mut(|group| {
            group.items.retain(|item| !self.is_left_out(item.file));
            !group.items.is_empty()
        });
    }

    fn event(&self, status: FileStatus, file: FileId) -> FileEvent<'static> {
        FileEvent {
            target: self.targets.and_then(|target_of| target_of(file)),
            ..FileEvent::listed(status, self.listing, file)
        }
    }

    /// Tells the listeners of every matched file.
    pub(super) fn announce(&self) {
        let (listing, status) = (self.listing, FileStatus::Planned);
        self.matched()
            .for_each(|file| self.control.tell(|| self.event(status, file)));
        let passed_over = listing.passed_over.iter().map(|(file, _)| file);
        for file in passed_over.chain(listing.failed.iter().map(|(file, _)| file)) {
            self.control.tell(|| FileEvent::new(status, file.clone()));
        }
    }

    /// Tells them that some of `file` is now in `output`.
    pub(super) fn tell_written(&self, file: FileId, output: &Location, crc32: u32) {
        let status = self
            .targets
            .map_or(FileStatus::Packed, |_| FileStatus::Copied);
        self.control.tell(|| {
            let event = self.event(status, file);
            FileEvent {
                target: event.target.or_else(|| Some(output.clone())),
                crc32: (!self.summary.dry_run).then_some(crc32),
                ..event
            }
        });
    }

    /// Tells them of the files that were not written.
    fn tell_others(&self) {
        let tell = |event, reason: &dyn ToString| {
            let text = reason.to_string();
            self.control.tell(|| FileEvent {
                reason: Some(&text),
                ..event
            });
        };
        for file in self.matched() {
            match self.outcome(file) {
                Some(Outcome::AlreadyDone) => self
                    .control
                    .tell(|| self.event(FileStatus::Unchanged, file)),
                Some(Outcome::Skipped(reason)) => {
                    tell(self.event(FileStatus::Skipped, file), reason)
                }
                Some(Outcome::Failed(error)) => tell(self.event(FileStatus::Failed, file), error),
                Some(Outcome::Done) | None => {}
            }
        }
        for (file, reason) in &self.listing.passed_over {
            tell(FileEvent::new(FileStatus::Skipped, file.clone()), reason);
        }
        for (file, error) in &self.listing.failed {
            tell(FileEvent::new(FileStatus::Failed, file.clone()), error);
        }
    }

    /// Adds the outcomes, and what the scan passed over, to the summary.
    pub fn close(mut self) {
        for (file, place) in std::mem::take(&mut self.moved) {
            if let Some(Outcome::Failed(error)) = self.outcome(file) {
                let error = Error::new(error.kind(), format!("{error}; moved to {place}"));
                self.replace(file, Outcome::Failed(error));
            }
        }
        if !self.control.on_file.is_empty() {
            self.tell_others();
        }
        let matched = self.matched().count();
        let (listing, summary) = (self.listing, self.summary);
        let failure = |(path, error): &(_, _)| Failure::new(path, error);
        summary.matched += (matched + listing.failed.len() + self.strays.len()) as u64;
        summary
            .failed
            .extend(listing.failed.iter().chain(&self.strays).map(failure));
        summary
            .unlisted
            .extend(listing.unlisted.iter().map(failure));
        let mut skips = Skips::new(&mut summary.skipped);
        for (reason, &files) in &listing.skipped {
            summary.matched += files;
            skips.of(reason).files += files;
        }
        for (file, reason) in listing
            .passed_over
            .iter()
            .filter(|(_, reason)| !reason.is_routine())
        {
            skips.of(reason).paths.push(file.to_string());
        }
        for (file, index) in (0..).zip(self.indexes) {
            let path = || listing.location(file).to_string();
            match &self.outcomes[index as usize] {
                Some(Outcome::Done) => summary.packed += 1,
                Some(Outcome::AlreadyDone) => summary.already_packed += 1,
                Some(Outcome::Skipped(Reason::Unselected)) => {}
                Some(Outcome::Skipped(reason)) => {
                    let skipped = skips.of(reason);
                    skipped.files += 1;
                    skipped.paths.extend((!reason.is_routine()).then(path));
                }
                Some(Outcome::Failed(error)) => summary.failed.push(Failure::new(path(), error)),
                None => (summary.failed)
                    .push(Failure::new(path(), "it was lost track of; this is a bug")),
            }
        }
    }
}

/// Finds each reason in a summary's skips. A reason may quote its file, so there can be many.
struct Skips<'a> {
    all: &'a mut Vec<Skipped>,
    indexes: HashMap<Reason, usize>,
}

impl<'a> Skips<'a> {
    fn new(all: &'a mut Vec<Skipped>) -> Self {
        let causes = all.iter().enumerate();
        let indexes = causes
            .filter_map(|(at, skipped)| Some((skipped.cause.clone()?, at)))
            .collect();
        Self { all, indexes }
    }

    fn of(&mut self, reason: &Reason) -> &mut Skipped {
        let at = *self.indexes.entry(reason.clone()).or_insert(self.all.len());
        if at == self.all.len() {
            self.all.push(Skipped {
                reason: reason.to_string(),
                cause: Some(reason.clone()),
                ..Skipped::default()
            });
        }
        &mut self.all[at]
    }
}
