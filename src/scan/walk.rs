//! Listing directories in parallel.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::roots::Pick;
use super::{Dir, File, Filter, Listing, NameSet, Root, natural, tables};
use crate::storage::{Access, DirEntry, FileKind, Location, Visitor, Writer};
use crate::{Control, ErrorKind, Result, names};

/// Finds the files under `roots`. The result does not depend on the order of listings.
pub fn scan(roots: &[Root], filter: &Filter, control: &Control) -> Result<Listing> {
    let starts = expand(roots, filter)?;
    Ok(walk(roots, &starts, Mode::Whole, filter, control)?.0)
}

pub(super) fn expand(roots: &[Root], filter: &Filter) -> Result<Vec<(Location, Pick)>> {
    let expanded = roots.par_iter().map(|root| root.expand(filter));
    Ok(expanded.collect::<Result<Vec<_>>>()?.concat())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Whole,
    /// Files are counted and not kept.
    Count,
    /// Subdirectories are left to other scans.
    Flat,
}

/// A directory's index, what was taken from it, and how many files that was.
pub(super) type Counted = (usize, Pick, usize);

pub(super) fn walk(
    roots: &[Root],
    starts: &[(Location, Pick)],
    mode: Mode,
    filter: &Filter,
    control: &Control,
) -> Result<(Listing, Vec<Counted>)> {
    let walk = Walk {
        mode,
        filter,
        control,
        found: Mutex::default(),
    };
    rayon::scope(|scope| {
        for (dir, pick) in starts {
            scope.spawn(|scope| walk.visit(dir.clone(), pick, scope));
        }
    });
    control.check()?;
    let found = walk.found.into_inner().unwrap();
    let mut listing = found.listing;
    let unreachable = |(_, error): &&(Location, crate::Error)| error.is(ErrorKind::Unavailable);
    if let Some((_, error)) = listing.unlisted.iter().find(unreachable) {
        return Err(error.clone());
    }
    listing.files = in_order(found.stretches, &listing.dirs, starts.len() > 1);
    if listing.files.len() >= WORTH_TRIMMING {
        crate::storage::trim_memory();
    }
    let mut bases = HashMap::new();
    for dir in &mut listing.dirs {
        let base = bases.entry(dir.location.storage.traits().uri.clone());
        let base = base.or_insert_with(|| shared_base(roots, &dir.location));
        let below = dir.location.path.strip_prefix(base);
        dir.relative = below.unwrap_or(Path::new("")).to_owned();
    }
    Ok((listing, found.counted))
}

/// The deepest directory above all the roots on the storage of `dir`.
fn shared_base<'a>(roots: &'a [Root], dir: &Location) -> &'a Path {
    let bases = roots.iter().filter(|root| root.base.shares_storage(dir));
    let common = |a: &'a Path, b: &'a Path| a.ancestors().find(|a| b.starts_with(a)).unwrap_or(a);
    let shared = bases.map(|root| root.base.path.as_path()).reduce(common);
    shared.unwrap_or(Path::new("/"))
}

/// From this many files on, the directories' own lists leave much freed memory behind.
const WORTH_TRIMMING: usize = 250_000;

/// Files of one directory that no subdirectory sorts between, under the URI of the first.
type Stretch = (PathBuf, Vec<File>);

fn in_order(mut stretches: Vec<Stretch>, dirs: &[Dir], may_overlap: bool) -> Vec<File> {
    stretches.par_sort_unstable_by(|a, b| natural::compare_paths(&a.0, &b.0));
    let mut stretches = stretches.into_iter().map(|(_, files)| files);
    let mut files = stretches.next().unwrap_or_default();
    files.extend(stretches.flatten());
    if may_overlap {
        let path = |file: &File| dirs[file.dir as usize].location.join(&*file.name).uri();
        files.par_sort_by(|a, b| match a.dir == b.dir {
            true => natural::compare(&a.name, &b.name),
            false => natural::compare_paths(path(a).as_ref(), path(b).as_ref()),
        });
        files.dedup_by(|a, b| a.dir == b.dir && a.name == b.name);
    }
    files
}

struct Walk<'a> {
    mode: Mode,
    filter: &'a Filter,
    control: &'a Control,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    listing: Listing,
    stretches: Vec<Stretch>,
    counted: Vec<Counted>,
    /// Each directory's index, and whether all of it has been taken.
    seen: HashMap<OsString, (u32, bool)>,
}

impl<'a> Walk<'a> {
    fn visit(&'a self, dir: Location, pick: &Pick, scope: &rayon::Scope<'a>) {
        let Some(index) = self.enter(&dir, pick) else {
            return;
        };
        let visit = Visit {
            walk: self,
            dir: &dir,
            index,
            pick,
            contents: Mutex::default(),
        };
        let listed = visit.list();
        if self.mode == Mode::Count {
            let files = std::mem::take(&mut visit.contents.lock().unwrap().files).len();
            let counted = (index as usize, pick.clone(), files);
            self.found.lock().unwrap().counted.push(counted);
        }
        match listed {
            Err(error) if !error.is(ErrorKind::NotFound) => {
                return self.note(|listing| listing.unlisted.push((dir, error)));
            }
            _ => {}
        }
        let Contents {
            mut files,
            mut subdirs,
            sidecars,
            ..
        } = visit.contents.into_inner().unwrap();
        files.par_sort_unstable_by(|a, b| natural::compare(&a.name, &b.name));
        for file in files.iter_mut().filter(|_| !sidecars.is_empty()) {
            file.has_sidecar = sidecars.contains(&*file.name);
        }

        subdirs.retain(|_| self.mode != Mode::Flat);
        subdirs.sort_unstable_by(|a, b| natural::compare(b, a));
        let mut stretches = Vec::new();
        for name in subdirs {
            let before = files.partition_point(|file| natural::compare(&file.name, &name).is_lt());
            stretches.push(files.split_off(before));
            let subdir = dir.join(name);
            scope.spawn(move |scope| self.visit(subdir, &Pick::Everything, scope));
        }
        stretches.push(files);
        let keyed = stretches.into_iter().filter_map(|mut files| {
            files.shrink_to_fit();
            Some((dir.join(&*files.first()?.name).uri().into(), files))
        });
        self.found.lock().unwrap().stretches.extend(keyed);
    }

    /// The directory's index, unless there is nothing more to do in it.
    fn enter(&self, dir: &Location, pick: &Pick) -> Option<u32> {
        self.control.check().ok()?;
        let Found { listing, seen, .. } = &mut *self.found.lock().unwrap();
        let (index, done) = seen.entry(dir.uri()).or_insert_with(|| {
            let (location, relative) = (dir.clone(), PathBuf::new());
            listing.dirs.push(Dir { location, relative });
            (listing.dirs.len() as u32 - 1, false)
        });
        let repeated = matches!(pick, Pick::Everything) && std::mem::replace(done, true);
        (!repeated).then_some(*index)
    }

    fn note(&self, note: impl FnOnce(&mut Listing)) {
        note(&mut self.found.lock().unwrap().listing);
    }
}

struct Visit<'a> {
    walk: &'a Walk<'a>,
    dir: &'a Location,
    index: u32,
    pick: &'a Pick,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    files: Vec<File>,
    subdirs: Vec<OsString>,
    sidecars: HashSet<OsString>,
    accesses: Vec<Arc<Access>>,
}

impl Visitor for Visit<'_> {
    fn wants(&self, name: &OsStr) -> bool {
        self.glob().is_none_or(|glob| glob.has(name)) && self.walk.filter.matches(name)
    }

    fn wants_acls(&self) -> bool {
        self.walk.filter.acls
    }

    fn found(&self, entries: Vec<DirEntry>) {
        let contents = &mut *self.contents.lock().unwrap();
        for entry in entries {
            if self.is_bookkeeping(&entry.name, contents) {
                continue;
            }
            if entry.kind == FileKind::Dir {
                self.take_dir(entry.name, contents);
            } else if self.wants(&entry.name) {
                self.take_file(entry, contents);
            }
        }
    }
}

impl Visit<'_> {
    fn glob(&self) -> Option<&NameSet> {
        match self.pick {
            Pick::Matching(glob) => Some(glob),
            _ => None,
        }
    }

    fn list(&self) -> Result<()> {
        let Pick::File(name) = self.pick else {
            return self.dir.storage.list(&self.dir.path, self);
        };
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
            self.walk.note(|listing| listing.table_markers.push(here()));
        }
        if name == names::LEDGER {
            (self.walk).note(|listing| listing.ledgers.push(self.dir.clone()));
            return !self.walk.filter.ledgers;
        } else if names::is_claim(name) {
            self.walk.note(|listing| listing.claims.push(here()));
        } else if names::is_staged(name) {
            self.walk.note(|listing| listing.staged.push(here()));
        } else {
            if name == "_SUCCESS" {
                self.walk
                    .note(|listing| listing.dataset_sign = Some(here()));
            }
            (contents.sidecars).extend(names::sidecar_owner(name).map(OsStr::to_owned));
            return false;
        }
        true
    }

    fn take_dir(&self, name: OsString, contents: &mut Contents) {
        let filter = self.walk.filter;
        if names::is_partition(&name) {
            (self.walk).note(|listing| listing.dataset_sign = Some(self.dir.join(&name)));
        }
        if filter.excludes(&name) || self.glob().is_some_and(|glob| !glob.has(&name)) {
            return;
        }
        if filter.hides_dir(&name, self.glob()) {
            self.walk.note(|listing| listing.hidden_dirs += 1);
        } else if filter.recursive || self.glob().is_some() {
            contents.subdirs.push(name);
        } else {
            self.walk.note(|listing| listing.unvisited_dirs += 1);
        }
    }

    fn take_file(&self, entry: DirEntry, contents: &mut Contents) {
        let filter = self.walk.filter;
        let skip = |reason| {
            self.walk.note(|listing| {
                *listing.skipped.entry(reason).or_default() += 1;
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
                return self.walk.note(|listing| listing.failed.push((file, error)));
            }
            (_, FileKind::Symlink, _) => return skip("symbolic link"),
            _ => return skip("not a regular file"),
        };
        if stat.writer == Writer::Active {
            return skip("open for writing; left for a later run");
        }
        if let Some(reason) = filter.age_objection(stat.version.mtime) {
            return skip(reason);
        }
        if filter.extras {
            let extra = ((self.index, stat.version.id), (stat.blocks, stat.atime));
            self.walk.note(|listing| listing.extras.extend([extra]));
        }
        let mut recent = contents.accesses.iter().rev().take(8);
        let known = recent.find(|access| ***access == stat.access).cloned();
        contents.files.push(File {
            dir: self.index,
            name: entry.name.into_boxed_os_str(),
            version: stat.version,
            access: known.unwrap_or_else(|| contents.accesses.push_mut(stat.access.into()).clone()),
            has_sidecar: false,
        });
    }
}
