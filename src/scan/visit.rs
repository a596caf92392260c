//! Sorting the entries of one directory into sources, subdirectories and the rest.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, Mutex};

use super::roots::Pick;
use super::signs::Sign;
use super::unfinished::JobSigns;
use super::{File, Filter, Listing, NameSet, Selected, rotation, tables};
use crate::outcome::Reason;
use crate::storage::{Access, DirEntry, FileKind, Location, Visitor, Writer};
use crate::{ErrorKind, Result, names};

pub struct Visit<'a> {
    pub filter: &'a Filter,
    /// The listing that all directories share.
    pub listing: &'a Mutex<Listing>,
    pub dir: &'a Location,
    pub index: u32,
    pub pick: &'a Pick,
    pub contents: Mutex<Contents>,
}

#[derive(Default)]
pub struct Contents {
    pub files: Vec<File>,
    pub subdirs: Vec<OsString>,
    pub sidecars: HashSet<OsString>,
    pub job_signs: JobSigns,
    accesses: Vec<Arc<Access>>,
}

impl Visitor for Visit<'_> {
    fn wants(&self, name: &OsStr) -> bool {
        self.selects(name) || self.is_rotation(name)
    }

    fn wants_acls(&self) -> bool {
        self.filter.acls
    }

    fn found(&self, entries: Vec<DirEntry>) {
        let contents = &mut *self.contents.lock().unwrap();
        for entry in entries {
            (contents.job_signs).see(&entry.name, entry.kind, self.filter);
            if self.is_bookkeeping(&entry.name, contents) {
                continue;
            }
            if let Some(sign) = Sign::of(&entry.name, entry.kind == FileKind::Dir) {
                let found = (sign, self.dir.join(&entry.name));
                self.note(|listing| listing.signs.push(found));
            }
            if entry.kind == FileKind::Dir {
                self.take_dir(entry.name, contents);
            } else if self.selects(&entry.name) {
                self.take_file(entry, true, contents);
            } else if self.is_rotation(&entry.name) {
                self.take_file(entry, false, contents);
            }
        }
    }
}

impl Visit<'_> {
    fn note(&self, change: impl FnOnce(&mut Listing)) {
        change(&mut self.listing.lock().unwrap());
    }

    fn glob(&self) -> Option<&NameSet> {
        match self.pick {
            Pick::Matching(glob) => Some(glob),
            _ => None,
        }
    }

    fn selects(&self, name: &OsStr) -> bool {
        let is_picked = match self.pick {
            Pick::Matching(glob) => glob.has(name),
            Pick::RotationsOf(logs) => logs.contains(name),
            Pick::Everything | Pick::File(_) => true,
        };
        is_picked && self.filter.matches(name)
    }

    fn is_rotation(&self, name: &OsStr) -> bool {
        self.filter.lists_rotations
            && rotation::earlier_names(name).any(|log| self.selects(&log))
            && !self.filter.excludes(name)
    }

    pub fn list(&self) -> Result<()> {
        match self.pick {
            Pick::File(name) => self.list_file(name),
            Pick::RotationsOf(_) => self.list_rotations(),
            _ => self.dir.storage.list(&self.dir.path, self),
        }
    }

    /// A file can be named in a directory that may not be listed.
    fn list_rotations(&self) -> Result<()> {
        let entries = match self.dir.entries(|name| self.is_rotation(name)) {
            Err(error) if error.is(ErrorKind::Denied) => return Ok(()),
            entries => entries?,
        };
        let contents = &mut *self.contents.lock().unwrap();
        for entry in entries {
            if self.is_rotation(&entry.name) {
                self.take_file(entry, false, contents);
            }
        }
        Ok(())
    }

    fn list_file(&self, name: &OsString) -> Result<()> {
        if self
            .dir
            .join(names::sidecar(name))
            .exists()
            .unwrap_or(false)
        {
            self.contents.lock().unwrap().sidecars.insert(name.clone());
        }
        let entry = self.dir.join(name).stat()?.map(|stat| DirEntry {
            name: name.clone(),
            kind: stat.kind,
            stat: Some(Ok(stat)),
        });
        self.found(entry.into_iter().collect());
        Ok(())
    }

    /// Notes what a name says about the tree. True for our own files, which are never sources.
    fn is_bookkeeping(&self, name: &OsStr, contents: &mut Contents) -> bool {
        let here = || self.dir.join(name);
        if tables::is_marker(name) {
            self.note(|listing| listing.table_markers.push(here()));
        }
        if name == names::LEDGER {
            self.note(|listing| listing.ledgers.push(self.dir.clone()));
            return !self.filter.ledgers;
        } else if names::is_claim(name) {
            self.note(|listing| listing.claims.push(here()));
        } else if names::is_staged(name) {
            self.note(|listing| listing.staged.push(here()));
        } else {
            if name == "_SUCCESS" {
                self.note(|listing| listing.dataset_sign = Some(here()));
            }
            (contents.sidecars).extend(names::sidecar_owner(name).map(OsStr::to_owned));
            return false;
        }
        true
    }

    fn take_dir(&self, name: OsString, contents: &mut Contents) {
        let filter = self.filter;
        if names::is_partition(&name) {
            self.note(|listing| listing.dataset_sign = Some(self.dir.join(&name)));
        }
        if filter.excludes(&name) || self.glob().is_some_and(|glob| !glob.has(&name)) {
            return;
        }
        if filter.hides_dir(&name, self.glob()) {
            self.note(|listing| listing.hidden_dirs += 1);
        } else if filter.recursive || self.glob().is_some() {
            contents.subdirs.push(name);
        } else {
            self.note(|listing| listing.unvisited_dirs += 1);
        }
    }

    fn take_file(&self, entry: DirEntry, is_selected: bool, contents: &mut Contents) {
        let filter = self.filter;
        let skip = |reason: Reason| {
            if !is_selected {
                return;
            }
            self.note(|listing| {
                *listing.skipped.entry(reason.clone()).or_default() += 1;
                let named = || (self.dir.join(&entry.name), reason);
                listing.passed_over.extend(filter.names_skipped.then(named));
            })
        };
        let objection = match self.pick {
            Pick::File(_) => None,
            _ => filter.objection(&entry.name, self.glob()),
        };
        let stat = match (objection, entry.kind, entry.stat) {
            (Some(reason), ..) => return skip(reason),
            (_, FileKind::File, Some(Ok(stat))) => stat,
            (_, FileKind::File, Some(Err(error))) => {
                let file = self.dir.join(entry.name);
                return self.note(|listing| listing.failed.push((file, error)));
            }
            (_, FileKind::Symlink, _) => return skip(Reason::Symlink),
            _ => return skip(Reason::SpecialFile),
        };
        if stat.writer == Writer::Active {
            return skip(Reason::Open);
        }
        let selected = match filter.age_objection(stat.version.mtime) {
            Some(Reason::TooYoung) if is_selected && filter.lists_rotations => Selected::TooYoung,
            Some(reason) => return skip(reason),
            None if is_selected => Selected::Yes,
            None => Selected::No,
        };
        if filter.extras {
            let extra = ((self.index, stat.version.id), (stat.blocks, stat.atime));
            self.note(|listing| listing.extras.extend([extra]));
        }
        let mut recent = contents.accesses.iter().rev().take(8);
        let known = recent.find(|access| ***access == stat.access).cloned();
        contents.files.push(File {
            dir: self.index,
            name: entry.name.into_boxed_os_str(),
            version: stat.version,
            rank: stat.rank,
            replicas: u8::try_from(stat.blocks.replication.unwrap_or(0)).unwrap_or(u8::MAX),
            access: known.unwrap_or_else(|| contents.accesses.push_mut(stat.access.into()).clone()),
            has_sidecar: false,
            selected,
        });
    }
}
