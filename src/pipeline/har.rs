//! The indexes of a Hadoop Archive, which are derived from the ledger and so can always be redone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Run;
use super::setup::Job;
use crate::Result;
use crate::format::Format;
use crate::format::container::har::{self, INDEX, MASTER_INDEX};
use crate::ledger::{Entry, Ledger};
use crate::storage::{Attributes, Location};

impl Job<'_> {
    /// Where the run's archive lies below the root, if it writes one. Hadoop needs the extension.
    pub fn har_dir(&self) -> Option<PathBuf> {
        (self.options.formats.format == Some(Format::Har)).then(|| {
            match self.root.path.extension() == Some(OsStr::new("har")) {
                true => PathBuf::new(),
                false => format!("{}.har", self.options.prefix()).into(),
            }
        })
    }
}

impl Run<'_, '_> {
    /// Brings the indexes of the run's archive, if it has one, in line with the ledger.
    pub(super) fn index_har(&self) -> Result<()> {
        let (Some(dir), Some(ledger)) = (self.job.har_dir(), &self.family.own) else {
            return Ok(());
        };
        let (archive, entries) = (self.job.root.join(&dir), entries(ledger, &dir)?);
        if entries.is_empty() {
            return self.withdraw_har();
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
        self.withdraw_har()?;
        for (name, text) in files {
            archive.join(name).put(text.into(), &attributes)?;
        }
        Ok(())
    }

    /// Makes Hadoop refuse the archive until it is indexed again. With one index old and the other
    /// new, or with parts replaced, it would silently miss files or give wrong bytes.
    pub(super) fn withdraw_har(&self) -> Result<()> {
        let Some(archive) = self.job.har_dir().map(|dir| self.job.root.join(dir)) else {
            return Ok(());
        };
        let master = archive.join(MASTER_INDEX);
        if master.exists()? {
            master.remove()?;
            archive.sync()?;
        }
        Ok(())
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
                    && !output.superseded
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
                outdated.extend(in_place.insert((path.clone(), source.id), entries.len()));
                entries.push(har::Entry {
                    path,
                    part,
                    offset: source.offset,
                    length: source.place().length,
                    mtime: source.mtime / 1_000_000,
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
