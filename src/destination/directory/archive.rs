//! A directory whose outputs are the parts of a Hadoop Archive. Its indexes are derived from the
//! ledger, and so can always be redone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::destination::Directory;
use crate::Result;
use crate::format::Format;
use crate::format::container::har::{self, INDEX, MASTER_INDEX};
use crate::ledger::{Entry, Ledger};
use crate::plan::Group;
use crate::rewrite::Staging;
use crate::run::{Account, Attempt, Batching, Change, Committed, Destination, Pending};
use crate::storage::{Attributes, Location};

pub struct Archive<'a, 'l> {
    directory: Directory<'a, 'l>,
    /// Where it lies below the root.
    dir: &'a Path,
    has_changed: bool,
}

impl<'a, 'l> Archive<'a, 'l> {
    pub fn new(mut directory: Directory<'a, 'l>, dir: &'a Path) -> Self {
        // The sources wait for the index, without which nobody can read the parts.
        directory.disposes_last = true;
        Self {
            directory,
            dir,
            has_changed: false,
        }
    }

    fn location(&self) -> Location {
        self.directory.scope.options.root.join(self.dir)
    }

    /// Brings the indexes in line with the ledger.
    fn index(&self) -> Result<()> {
        let Some(ledger) = self.directory.ledgers.own() else {
            return Ok(());
        };
        let (archive, entries) = (self.location(), entries(ledger, self.dir)?);
        if entries.is_empty() {
            return self.withdraw();
        }
        let parts: BTreeSet<_> = entries.iter().map(|entry| entry.part.clone()).collect();
        let (index, master) = har::indexes(entries);
        let files = [(INDEX, index), (MASTER_INDEX, master)];
        let is_current = |(name, text): &(_, String)| {
            (archive.join(name).read()).is_ok_and(|stored| stored == text.as_bytes())
        };
        if files.iter().all(is_current) {
            return Ok(());
        }
        let attributes = access_of(parts.iter().map(|part| archive.join(&**part)))?;
        self.withdraw()?;
        for (name, text) in files {
            archive.join(name).put(text.into(), &attributes)?;
        }
        Ok(())
    }

    /// Makes Hadoop refuse the archive until it is indexed again. With one index old and the other
    /// new, or with parts replaced, it would silently miss files or give wrong bytes.
    fn withdraw(&self) -> Result<()> {
        let archive = self.location();
        let master = archive.join(MASTER_INDEX);
        if master.exists()? {
            master.remove()?;
            archive.sync()?;
        }
        Ok(())
    }
}

impl Destination for Archive<'_, '_> {
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending> {
        self.directory.pending(account)
    }

    fn check(&mut self, groups: &[Group], account: &mut Account) -> Attempt<()> {
        self.directory.check(groups, account)
    }

    fn lock(&mut self, groups: &[Group], account: &mut Account) -> Attempt<bool> {
        self.directory.lock(groups, account)
    }

    fn begin(
        &mut self,
        groups: &mut Vec<Group>,
        in_use: &HashSet<PathBuf>,
        account: &mut Account,
    ) -> Result<()> {
        self.directory.begin(groups, in_use, account)?;
        self.index()
    }

    fn staging(&self) -> Staging {
        self.directory.staging()
    }

    fn batching(&self) -> Batching {
        self.directory.batching()
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        if self.directory.replaced.is_some() {
            self.directory.check_replacement(changes, account)?;
            self.withdraw()?;
        }
        self.has_changed = true;
        self.directory.commit(changes, account)
    }

    fn finish(&mut self, account: &mut Account) -> Result<()> {
        if self.has_changed {
            self.index()?;
        }
        self.directory.finish(account)
    }
}

/// The members of the archive in `dir`, oldest first.
fn entries(ledger: &Ledger, dir: &Path) -> Result<Vec<har::Entry>> {
    let (mut entries, mut part) = (Vec::new(), None);
    // A file that changed while it stayed in place is listed only as it was packed last.
    let (mut in_place, mut outdated) = (HashMap::new(), HashSet::new());
    ledger.read(None, &mut |entry| {
        match entry {
            Entry::Output(output) => {
                let ours = output.format == Format::Har
                    && output.has_file()
                    && output.path.parent() == Some(dir);
                let name = output.path.file_name().filter(|_| ours);
                part = name.map(|name| name.to_string_lossy().into());
            }
            Entry::Source(_, origin, source) => {
                let Some(part) = part.clone() else {
                    return Ok(());
                };
                let path = origin.relative.join(&source.name);
                let path = path.to_string_lossy().into_owned();
                outdated.extend(in_place.insert((path.clone(), source.version.id), entries.len()));
                entries.push(har::Entry {
                    path,
                    part,
                    offset: source.offset,
                    length: source.length,
                    mtime: source.version.mtime / 1_000_000,
                    mode: source.mode,
                });
            }
        }
        Ok(())
    })?;
    let mut positions = 0..;
    entries.retain(|_| positions.next().is_some_and(|at| !outdated.contains(&at)));
    Ok(entries)
}

/// The indexes name every member, so they are for those who may read every part.
fn access_of(parts: impl Iterator<Item = Location>) -> Result<Attributes> {
    let (mut mode, mut groups) = (0o666, BTreeSet::new());
    for part in parts {
        if let Some(stat) = part.stat()? {
            mode &= stat.access.mode;
            groups.insert(stat.access.group);
        }
    }
    let public = mode & 0o004 != 0;
    let group = (groups.pop_first()).filter(|_| !public && groups.is_empty() && mode & 0o040 != 0);
    Ok(Attributes {
        mode: Some(if public || group.is_some() {
            mode
        } else {
            mode & 0o600
        }),
        group,
        acl: (!public).then_some(None),
        ..Attributes::default()
    })
}
