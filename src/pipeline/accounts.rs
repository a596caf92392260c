//! One fate for each listed file, which makes a run's totals add up.

use std::collections::BTreeMap;

use super::{Failure, Reasons, Summary};
use crate::plan::Group;
use crate::scan::{FileId, Listing};
use crate::write::Aside;
use crate::{Control, Error, FileEvent, FileStatus};

/// Skips that are counted and not named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routine {
    OwnOutput,
    Disposed,
    Rejected,
    NotSmall,
    NoGain,
    Unlike,
    Marker,
    NotOffered,
    Unfilled,
}

impl Routine {
    fn reason(self) -> &'static str {
        match self {
            Self::OwnOutput => "an earlier output",
            Self::Disposed => "already moved or renamed by --sources",
            Self::Rejected => "in the error directory",
            Self::NotSmall => "not small",
            Self::NoGain => "not worth merging yet",
            Self::Unlike => {
                "no other small file in its directory has its kind, extension, owner and mode"
            }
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

    /// Gives a file that was left out another reason.
    pub fn restate(&mut self, file: FileId, aside: Aside) {
        self.named.insert(file, aside);
    }

    pub fn failed(&self) -> impl Iterator<Item = (FileId, &Error)> {
        self.named.iter().filter_map(|(&file, aside)| match aside {
            Aside::Failed(error) => Some((file, error)),
            _ => None,
        })
    }

    pub fn skip(&mut self, file: FileId, reason: &str) {
        self.leave(file, Aside::Skipped(reason.into()));
    }

    /// Takes the files that have been left out of `groups`.
    pub fn drop_left(&self, groups: &mut Vec<Group>) {
        groups.retain_mut(|group| {
            group
                .items
                .retain(|item| self.fate(item.file) != Fate::Named);
            !group.items.is_empty()
        });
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
        let mut reasons = Reasons::default();
        let mut skip =
            |reason: &str, files, path| reasons.add(&mut summary.skipped, reason, files, path);
        for (reason, &files) in &listing.skipped {
            summary.matched += files;
            skip(reason, files, None);
        }
        for (file, fate) in (0..).zip(self.fates) {
            let path = || listing.location(file).to_string();
            match (fate, self.named.get(&file).filter(|_| fate == Fate::Named)) {
                (Fate::Packed, _) => summary.packed += 1,
                (Fate::AlreadyPacked, _) => summary.already_packed += 1,
                (Fate::Routine(routine), _) => skip(routine.reason(), 1, None),
                (_, Some(Aside::Skipped(reason))) => skip(reason, 1, Some(path())),
                (_, Some(Aside::Failed(error))) => summary.failed.push(Failure::new(path(), error)),
                _ => summary
                    .failed
                    .push(Failure::new(path(), "it was lost track of; this is a bug")),
            }
        }
    }
}
