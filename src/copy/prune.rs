//! `-delete`: removing what the target has and the sources lack.

use std::path::PathBuf;

use rayon::prelude::*;

use super::Job;
use super::summary::Tally;
use crate::ledger::Family;
use crate::storage::{FileKind, Location};
use crate::{Result, names};

/// A file, or a directory with all that is in it.
#[derive(Default)]
struct Doomed {
    /// Whole trees, for the trash.
    tops: Vec<PathBuf>,
    /// Every entry of them, with whether it is a directory.
    entries: Vec<(PathBuf, bool)>,
    ledgers: Vec<Location>,
}

impl Doomed {
    fn join(mut self, other: Self) -> Self {
        self.tops.extend(other.tops);
        self.entries.extend(other.entries);
        self.ledgers.extend(other.ledgers);
        self
    }
}

impl Job<'_> {
    pub(super) fn prune(
        &self,
        extra: &[(PathBuf, FileKind)],
        family: &mut Family,
        tally: &mut Tally,
    ) -> Result<()> {
        let doomed = loop {
            family.recovered = false;
            let doomed = self.doom_all(extra.iter().map(|(p, kind)| (self.root.join(p), *kind)))?;
            doomed.ledgers.iter().try_for_each(|dir| family.meet(dir))?;
            if !family.recovered {
                break doomed;
            }
        };
        let mut entries = doomed.entries;
        // What an earlier try left in a work directory was never the user's.
        let is_scrap = self.options.atomic;
        let trash = self.root.storage.trash_root(&self.root.path)?;
        let trash = trash.filter(|trash| !is_scrap && !self.root.path.starts_with(trash));
        let failed = match trash {
            _ if self.options.dry_run => Vec::new(),
            Some(_) => self.move_to_trash(&doomed.tops),
            None => self.remove(&mut entries),
        };
        for (path, is_dir) in entries.into_iter().filter(|_| !is_scrap) {
            if !failed.iter().any(|(kept, _)| path.starts_with(&kept.path)) {
                tally.deleted(self.root.at(path), is_dir);
            }
        }
        tally.troubles(failed)?;
        let mut parents = Vec::from_iter(doomed.tops.iter().filter_map(|top| top.parent()));
        parents.retain(|_| !self.options.dry_run);
        parents.dedup();
        (self.root.storage).sync_many(&Vec::from_iter(parents.into_iter().map(PathBuf::from)))
    }

    fn doom_all(&self, entries: impl Iterator<Item = (Location, FileKind)>) -> Result<Doomed> {
        let entries = Vec::from_iter(entries).into_par_iter();
        let doomed = entries.map(|(entry, kind)| self.doom(entry, kind));
        doomed.try_reduce(Doomed::default, |a, b| Ok(a.join(b)))
    }

    /// What `-filters` matches is spared, and so are the directories that hold it.
    fn doom(&self, entry: Location, kind: FileKind) -> Result<Doomed> {
        self.control.check()?;
        let (is_dir, mut doomed) = (kind == FileKind::Dir, Doomed::default());
        let is_claim = entry.path.file_name().is_some_and(names::is_claim);
        let filtered = !self.options.atomic && self.exclusions.cover(|| entry.clone())?;
        let mut whole = !is_claim && !filtered;
        if is_dir {
            let inside = entry.entries(|_| false)?;
            let children = inside.iter().map(|e| (entry.join(&e.name), e.kind));
            doomed = self.doom_all(children)?;
            let is_child = |top: &&PathBuf| top.parent() == Some(&entry.path);
            whole &= doomed.tops.iter().filter(is_child).count() == inside.len();
            if inside.iter().any(|child| child.name == names::LEDGER) {
                doomed.ledgers.push(entry.clone());
            }
        }
        if whole {
            doomed.tops = vec![entry.path.clone()];
            doomed.entries.push((entry.path, is_dir));
        }
        Ok(doomed)
    }

    fn remove(&self, entries: &mut [(PathBuf, bool)]) -> super::Troubles {
        let depth = |(path, _): &(PathBuf, bool)| path.iter().count();
        entries.sort_by_cached_key(|entry| std::cmp::Reverse(depth(entry)));
        let mut failed = Vec::new();
        for level in entries.chunk_by(|a, b| depth(a) == depth(b)) {
            let paths: Vec<_> = level.iter().map(|(path, _)| path.clone()).collect();
            let removed = self.root.storage.remove_many(&paths).into_iter().zip(paths);
            failed.extend(removed.filter_map(|(r, path)| Some((self.root.at(path), r.err()?))));
        }
        failed
    }

    fn move_to_trash(&self, tops: &[PathBuf]) -> super::Troubles {
        let trash_one = |top: &Location| {
            let dir = top.parent().in_trash()?.expect("the storage has a trash");
            dir.create_durably()?;
            top.move_to_free_name(&dir, top.path.file_name().unwrap_or_default(), "")
        };
        let tops = tops.par_iter().map(|top| self.root.at(top));
        let failed = tops.filter_map(|top| trash_one(&top).err().map(|error| (top, error)));
        failed.collect()
    }
}
