//! The ledger's files as a whole: reading them all, and keeping them few.
//!
//! A manifest is named for the range of commits that it holds. One whose range lies within
//! another's has been merged into it, and counts for nothing even if a crash left it behind.

use std::ffi::OsString;

use super::manifest::{self, Entry, ManifestWriter, Sift};
use super::notes::{self, Amendments};
use super::{Ledger, intent};
use crate::storage::Location;
use crate::{Result, names};

/// More manifests than this are merged.
const MOST_MANIFESTS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Manifest {
    first: u64,
    last: u64,
    size: u64,
    mode: u32,
}

#[derive(Default, PartialEq)]
pub struct Shelf {
    /// Oldest first.
    pub manifests: Vec<Manifest>,
    pub notes: Vec<OsString>,
    pub has_intent: bool,
    /// Merged manifests and unfinished files.
    pub litter: Vec<OsString>,
}

impl Shelf {
    pub fn next_commit(&self) -> u64 {
        self.manifests.last().map_or(1, |last| last.last + 1)
    }
}

pub fn manifest_name(first: u64, last: u64) -> String {
    format!(".manifest-{first:06}-{last:06}.jsonl")
}

fn commits_of(name: &str) -> Option<(u64, u64)> {
    let range = name.strip_prefix(".manifest-")?.strip_suffix(".jsonl")?;
    let (first, last) = range.split_once('-')?;
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (name == manifest_name(first, last) && last < u64::MAX / 2).then_some((first, last))
}

impl Ledger<'_> {
    pub(super) fn shelf(&self) -> Result<Shelf> {
        let (mut shelf, mut found) = (Shelf::default(), Vec::new());
        for entry in self.state.entries(|_| true)? {
            let name = entry.name.to_string_lossy();
            if let (Some((first, last)), Some(stat)) = (commits_of(&name), entry.stat) {
                let stat = stat?;
                let (size, mode) = (stat.version.size, stat.access.mode);
                found.push(Manifest {
                    first,
                    last,
                    size,
                    mode,
                });
            } else if name.starts_with(notes::PREFIX) {
                shelf.notes.push(entry.name);
            } else if names::is_staged(&entry.name) {
                shelf.litter.push(entry.name);
            } else {
                shelf.has_intent |= name == intent::NAME;
            }
        }
        found.sort_by_key(|manifest| (manifest.first, std::cmp::Reverse(manifest.last)));
        for manifest in found {
            if manifest.last < shelf.next_commit() {
                (shelf.litter).push(manifest_name(manifest.first, manifest.last).into());
            } else if manifest.first == shelf.next_commit() {
                shelf.manifests.push(manifest);
            } else {
                let cause = format!("the manifest of commit {} is missing", shelf.next_commit());
                return Err(manifest::damaged(&self.state, cause));
            }
        }
        shelf.notes.sort();
        Ok(shelf)
    }

    pub(super) fn file(&self, manifest: &Manifest) -> Location {
        self.state
            .join(manifest_name(manifest.first, manifest.last))
    }

    /// Whether a commit has been begun and not finished.
    pub fn is_interrupted(&self) -> Result<bool> {
        Ok(self.shelf()?.has_intent)
    }

    /// Changes whenever what [`read`](Self::read) gives does.
    pub fn revision(&self) -> Result<(u64, Vec<OsString>)> {
        let shelf = self.shelf()?;
        Ok((shelf.next_commit() - 1, shelf.notes))
    }

    /// How many commits there have been, and the size of their manifests.
    pub fn extent(&self) -> Result<(u64, u64)> {
        let shelf = self.shelf()?;
        let bytes = shelf.manifests.iter().map(|manifest| manifest.size).sum();
        Ok((shelf.next_commit() - 1, bytes))
    }

    /// Calls `each` with every output and source, oldest first.
    pub fn read(&self, sift: Sift, each: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
        let shelf = self.shelf()?;
        let amendments = self.with_notes(Amendments::default(), &shelf)?;
        self.read_amended(&shelf.manifests, &amendments, sift, each)
    }

    fn read_amended(
        &self,
        manifests: &[Manifest],
        amendments: &Amendments,
        sift: Sift,
        each: &mut dyn FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let amended = &mut |entry: Entry| amendments.apply(entry).map_or(Ok(()), &mut *each);
        (manifests.iter()).try_for_each(|found| manifest::read(&self.file(found), sift, amended))
    }

    /// Works `amendments` and any notes into the manifests, and merges manifests if there are many.
    pub fn tidy(&self, amendments: Amendments) -> Result<()> {
        let shelf = self.shelf()?;
        let amendments = self.with_notes(amendments, &shelf)?;
        let merged = match amendments.is_empty() {
            true => newest_to_merge(&shelf.manifests),
            false => &shelf.manifests[..],
        };
        if let Some(oldest) = merged.first() {
            let mut writer = self.new_manifest(&names::fresh_id())?;
            self.read_amended(merged, &amendments, None, &mut |entry| writer.entry(entry))?;
            let staged = writer.finish(merged.iter().fold(0o644, |mode, m| mode & m.mode))?;
            staged.sync()?;
            self.check_lock()?;
            let name = manifest_name(oldest.first, shelf.next_commit());
            self.state.join(name).install(staged)?;
        }
        let merged = merged.iter().map(|manifest| self.file(manifest).path);
        let notes = shelf.notes.iter().map(|name| self.state.path.join(name));
        let spent: Vec<_> = merged.chain(notes).collect();
        self.state.remove_all(&spent)
    }

    /// Keeps the manifests few in the course of a long run, without going over the old ones.
    pub fn tidy_if_crowded(&self) -> Result<()> {
        let shelf = self.shelf()?;
        match shelf.manifests.len() + shelf.notes.len() > 16 * MOST_MANIFESTS {
            true => self.tidy(Amendments::default()),
            false => Ok(()),
        }
    }

    pub(super) fn new_manifest(&self, id: &str) -> Result<ManifestWriter> {
        ManifestWriter::create(self.state.join(names::staged(id)))
    }
}

/// An old manifest is merged only with as much newer data, so that few lines are copied often.
fn newest_to_merge(manifests: &[Manifest]) -> &[Manifest] {
    if manifests.len() <= MOST_MANIFESTS {
        return &[];
    }
    let mut start = MOST_MANIFESTS - 1;
    let size_from = |start: usize| manifests[start..].iter().map(|m| m.size).sum::<u64>();
    while start > 0 && manifests[start - 1].size <= size_from(start) {
        start -= 1;
    }
    &manifests[start..]
}
