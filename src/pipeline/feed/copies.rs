//! What differs when each source makes an output of its own.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use crate::ledger::{Entry, IfTaken};
use crate::pipeline::Run;
use crate::pipeline::accounts::Fate;
use crate::pipeline::index::Index;
use crate::plan::Group;
use crate::scan::Listing;
use crate::storage::FileKind;
use crate::write::Aside;
use crate::{Error, ErrorKind, Result};

/// Where copies are replaced, a record counts only for the very file that it is of. One that has
/// changed or moved is copied whole.
pub fn is_current(entry: &Entry, listing: &Listing, index: &Index) -> bool {
    let Entry::Source(_, dir, source) = entry else {
        return true;
    };
    let (dir, name, version) = source.latest(dir);
    (index.at(dir, name)).is_some_and(|file| listing.file(file).version == version)
}

impl Run<'_, '_> {
    /// Gives each file a group of its own, unless it stays and its copy is there already.
    pub(super) fn one_by_one(&mut self, groups: Vec<Group>) -> Result<Vec<Group>> {
        let (job, listing) = (self.job, self.listing);
        let singles = groups.iter().flat_map(|group| {
            group.items.iter().map(|&item| Group {
                items: vec![item],
                target: group.target.clone(),
                kind: group.kind.clone(),
                ..*group
            })
        });
        let is_there = |group: &Group| {
            let (file, target) = (group.items[0].file, &group.target);
            let Some((name, _)) = target.exact.as_ref().filter(|_| !job.settings.disposing) else {
                return Ok(false);
            };
            let (copy, size) = (
                job.root.join(&target.dir).join(name),
                listing.file(file).version.size,
            );
            if copy.stat()?.is_none_or(|stat| stat.version.size != size) {
                return Ok(false);
            }
            // A source that cannot be read fails when it is written.
            let source = listing.location(file).checksum();
            source.map_or(Ok(false), |(size, crc)| copy.matches(size, crc))
        };
        let singles = self.without_blocked(singles.collect())?;
        let there: Vec<_> = singles.par_iter().map(is_there).collect::<Result<_>>()?;
        let (there, missing): (Vec<_>, Vec<_>) =
            singles.into_iter().zip(there).partition(|pair| pair.1);
        for (group, _) in there {
            self.accounts
                .settle(group.items[0].file, Fate::AlreadyPacked);
        }
        Ok(missing.into_iter().map(|(group, _)| group).collect())
    }

    /// Fails the files that have something in the way of their copy. Later, it would fail them all.
    fn without_blocked(&mut self, singles: Vec<Group>) -> Result<Vec<Group>> {
        let root = &self.job.root;
        let dirs: HashSet<_> = singles
            .iter()
            .map(|group| group.target.dir.clone())
            .collect();
        let make = |dir| {
            let made = root.storage.create_dirs(&root.join(&dir).path);
            (dir, made)
        };
        let dirs: HashMap<_, _> = dirs.into_par_iter().map(make).collect();
        let check = |group: &Group| {
            dirs[&group.target.dir].clone()?;
            let Some((name, IfTaken::Replace)) = &group.target.exact else {
                return Ok(());
            };
            let copy = root.join(&group.target.dir).join(name);
            match copy.stat()?.is_some_and(|stat| stat.kind == FileKind::Dir) {
                true => Err(Error::new(
                    ErrorKind::AlreadyExists,
                    format!("{copy} is a directory"),
                )),
                false => Ok(()),
            }
        };
        let checks: Vec<_> = singles.par_iter().map(check).collect();
        let mut free = Vec::new();
        for (group, check) in singles.into_iter().zip(checks) {
            match check {
                Ok(()) => free.push(group),
                Err(e) if e.is(ErrorKind::Unavailable) || e.is(ErrorKind::NoSpace) => {
                    return Err(e);
                }
                Err(error) => (self.accounts).leave(group.items[0].file, Aside::Failed(error)),
            }
        }
        Ok(free)
    }
}
