//! `-delete`: removing what the target has and the sources lack.

use std::path::PathBuf;

use rayon::prelude::*;

use super::attributes::Failures;
use super::job::CopyJob;
use super::summary::CopySummary;
use crate::destination::commit::NestedLedgers;
use crate::storage::{FileKind, Location};
use crate::{Result, names};

/// A file, or a directory with all that is in it.
#[derive(Default)]
struct Surplus {
    /// Whole trees, for the trash.
    tops: Vec<PathBuf>,
    /// Every entry of them, with whether it is a directory.
    entries: Vec<(PathBuf, bool)>,
    ledgers: Vec<Location>,
}

impl Surplus {
    fn join(mut self, other: Self) -> Self {
        self.tops.extend(other.tops);
        self.entries.extend(other.entries);
        self.ledgers.extend(other.ledgers);
        self
    }
}

pub fn prune(
    job: &CopyJob,
    extra: &[(PathBuf, FileKind)],
    ledgers: &mut NestedLedgers,
    summary: &mut CopySummary,
) -> Result<()> {
    let surplus = loop {
        ledgers.recovered = false;
        let surplus = surplus_of_all(job, extra.iter().map(|(p, kind)| (job.root.join(p), *kind)))?;
        surplus
            .ledgers
            .iter()
            .try_for_each(|dir| ledgers.recover_other(dir))?;
        if !ledgers.recovered {
            break surplus;
        }
    };
    let mut entries = surplus.entries;
    // What an earlier try left in a work directory was never the user's.
    let is_scrap = job.options.atomic;
    let trash = job.root.storage.trash_root(&job.root.path)?;
    let trash = trash.filter(|trash| !is_scrap && !job.root.path.starts_with(trash));
    let failed = match trash {
        _ if job.options.dry_run => Vec::new(),
        Some(_) => move_to_trash(job, &surplus.tops),
        None => remove(job, &mut entries),
    };
    for (path, is_dir) in entries.into_iter().filter(|_| !is_scrap) {
        if !failed.iter().any(|(kept, _)| path.starts_with(&kept.path)) {
            summary.add_deleted(job.root.at(path), is_dir, job.control);
        }
    }
    summary.add_unfinished(failed)?;
    let mut parents = Vec::from_iter(surplus.tops.iter().filter_map(|top| top.parent()));
    parents.retain(|_| !job.options.dry_run);
    parents.dedup();
    (job.root.storage).sync_many(&Vec::from_iter(parents.into_iter().map(PathBuf::from)))
}

fn surplus_of_all(
    job: &CopyJob,
    entries: impl Iterator<Item = (Location, FileKind)>,
) -> Result<Surplus> {
    let entries = Vec::from_iter(entries).into_par_iter();
    let surplus = entries.map(|(entry, kind)| surplus_of(job, entry, kind));
    surplus.try_reduce(Surplus::default, |a, b| Ok(a.join(b)))
}

/// What `-filters` matches is spared, and so are the directories that hold it.
fn surplus_of(job: &CopyJob, entry: Location, kind: FileKind) -> Result<Surplus> {
    job.control.check()?;
    let (is_dir, mut surplus) = (kind == FileKind::Dir, Surplus::default());
    let is_claim = entry.path.file_name().is_some_and(names::is_claim);
    let filtered = !job.options.atomic && job.exclusions.cover(|| entry.clone())?;
    let mut whole = !is_claim && !filtered;
    if is_dir {
        let inside = entry.entries(|_| false)?;
        let children = inside.iter().map(|e| (entry.join(&e.name), e.kind));
        surplus = surplus_of_all(job, children)?;
        let is_child = |top: &&PathBuf| top.parent() == Some(&entry.path);
        whole &= surplus.tops.iter().filter(is_child).count() == inside.len();
        if inside.iter().any(|child| child.name == names::LEDGER) {
            surplus.ledgers.push(entry.clone());
        }
    }
    if whole {
        surplus.tops = vec![entry.path.clone()];
        surplus.entries.push((entry.path, is_dir));
    }
    Ok(surplus)
}

fn remove(job: &CopyJob, entries: &mut [(PathBuf, bool)]) -> Failures {
    let depth = |(path, _): &(PathBuf, bool)| path.iter().count();
    entries.sort_by_cached_key(|entry| std::cmp::Reverse(depth(entry)));
    let mut failed = Vec::new();
    for level in entries.chunk_by(|a, b| depth(a) == depth(b)) {
        let paths: Vec<_> = level.iter().map(|(path, _)| path.clone()).collect();
        let removed = job.root.storage.remove_many(&paths).into_iter().zip(paths);
        failed.extend(removed.filter_map(|(r, path)| Some((job.root.at(path), r.err()?))));
    }
    failed
}

fn move_to_trash(job: &CopyJob, tops: &[PathBuf]) -> Failures {
    let trash_one = |top: &Location| {
        let dir = top.parent().in_trash()?.expect("the storage has a trash");
        dir.create_durably()?;
        top.move_to_free_name(&dir, top.path.file_name().unwrap_or_default(), "")
    };
    let tops = tops.par_iter().map(|top| job.root.at(top));
    let failed = tops.filter_map(|top| trash_one(&top).err().map(|error| (top, error)));
    failed.collect()
}
