//! Listing directories in parallel.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::roots::Pick;
use super::unfinished::{JobSigns, Signs, wait_for_jobs, wait_for_markers};
use super::visit::{Contents, Visit};
use super::{Dir, File, FileId, Filter, Listing, Root, natural, rotation};
use crate::storage::Location;
use crate::{Control, ErrorKind, Result};

/// Finds the files under `roots`. The result does not depend on the order of listings.
pub fn scan(roots: &[Root], filter: &Filter, control: &Control) -> Result<Listing> {
    let starts = expand(roots, filter)?;
    Ok(walk(roots, &starts, Mode::Whole, filter, control)?.0)
}

pub(super) fn expand(roots: &[Root], filter: &Filter) -> Result<Vec<(Location, Pick)>> {
    let expanded = roots.par_iter().map(|root| root.expand(filter));
    let mut starts = expanded.collect::<Result<Vec<_>>>()?.concat();
    let mut logs = HashMap::<_, (_, HashSet<_>)>::new();
    for (dir, pick) in starts.iter().filter(|_| filter.lists_rotations) {
        if let Pick::File(name) = pick {
            let (_, names) = logs
                .entry(dir.uri())
                .or_insert((dir.clone(), HashSet::new()));
            names.insert(name.clone());
        }
    }
    let rotations = logs.into_values();
    starts.extend(rotations.map(|(dir, names)| (dir, Pick::RotationsOf(names))));
    Ok(starts)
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
        listing: Mutex::default(),
        found: Mutex::default(),
    };
    rayon::scope(|scope| {
        for (dir, pick) in starts {
            scope.spawn(|scope| walk.visit(dir.clone(), pick, scope));
        }
    });
    control.check()?;
    let found = walk.found.into_inner().unwrap();
    let mut listing = walk.listing.into_inner().unwrap();
    let unreachable = |(_, error): &&(Location, crate::Error)| error.is(ErrorKind::Unavailable);
    if let Some((_, error)) = listing.unlisted.iter().find(unreachable) {
        return Err(error.clone());
    }
    listing.files = in_order(
        found.files,
        found.stretches,
        &listing.dirs,
        starts.len() > 1,
    );
    if filter.sorts_rotations {
        let by_dir = listing.files.par_chunk_by_mut(|a, b| a.dir == b.dir);
        by_dir.for_each(rotation::sort_oldest_first);
    }
    let signs = &mut Signs {
        filter,
        listed: found.job_signs,
        index_of: &|dir| found.seen.get(&dir.uri()).map(|&(index, _)| index),
        others: HashMap::new(),
    };
    if filter.marker.is_some() {
        wait_for_markers(&mut listing.dirs, signs)?;
    }
    if filter.waits_for_jobs {
        let starts = starts.iter().map(|(dir, _)| dir);
        wait_for_jobs(&mut listing, roots, starts, signs)?;
    }
    let mut bases = HashMap::new();
    for Root { base, .. } in roots {
        let shared = || shared_base(roots, base);
        bases
            .entry(&base.storage.traits().uri)
            .or_insert_with(shared);
    }
    listing.dirs.par_iter_mut().for_each(|dir| {
        let base = bases[&dir.location.storage.traits().uri];
        let below = dir.location.path.strip_prefix(base);
        dir.relative = below.unwrap_or(Path::new("")).to_owned();
    });
    rayon::spawn(move || drop(found.seen));
    Ok((listing, found.counted))
}

/// The deepest directory above all the roots on the storage of `dir`.
fn shared_base<'a>(roots: &'a [Root], dir: &Location) -> &'a Path {
    let bases = roots.iter().filter(|root| root.base.shares_storage(dir));
    let common = |a: &'a Path, b: &'a Path| a.ancestors().find(|a| b.starts_with(a)).unwrap_or(a);
    let shared = bases.map(|root| root.base.path.as_path()).reduce(common);
    shared.unwrap_or(Path::new("/"))
}

/// Files of one directory that no subdirectory sorts between, under the URI of the first.
type Stretch = (PathBuf, Range<usize>);

/// Moves `files[order[n]]` to `n`, in place: a second list would double the scan's memory.
fn permute(files: &mut [File], mut order: Vec<FileId>) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let from = std::mem::replace(&mut order[place], place as FileId) as usize;
            if from == start {
                break;
            }
            files.swap(place, from);
            place = from;
        }
    }
}

fn in_order(
    mut files: Vec<File>,
    mut stretches: Vec<Stretch>,
    dirs: &[Dir],
    may_overlap: bool,
) -> Vec<File> {
    stretches.par_sort_unstable_by(|a, b| natural::compare_paths(&a.0, &b.0));
    let order = stretches.into_iter().flat_map(|(_, range)| range);
    permute(&mut files, order.map(|index| index as FileId).collect());
    if may_overlap {
        let path = |file: &File| dirs[file.dir as usize].location.join(&*file.name).uri();
        files.par_sort_by(|a, b| match a.dir == b.dir {
            true => natural::compare(&a.name, &b.name).then(a.selected.cmp(&b.selected)),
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
    listing: Mutex<Listing>,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    files: Vec<File>,
    stretches: Vec<Stretch>,
    counted: Vec<Counted>,
    job_signs: HashMap<u32, JobSigns>,
    /// Each directory's index, and whether all of it has been taken.
    seen: HashMap<OsString, (u32, bool)>,
}

impl<'a> Walk<'a> {
    fn visit(&'a self, dir: Location, pick: &Pick, scope: &rayon::Scope<'a>) {
        let Some(index) = self.enter(&dir, pick) else {
            return;
        };
        let visit = Visit {
            filter: self.filter,
            listing: &self.listing,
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
                return self.listing.lock().unwrap().unlisted.push((dir, error));
            }
            _ => {}
        }
        let Contents {
            mut files,
            mut subdirs,
            sidecars,
            job_signs,
            ..
        } = visit.contents.into_inner().unwrap();
        if matches!(pick, Pick::Everything | Pick::Matching(_)) {
            let found = &mut *self.found.lock().unwrap();
            found.job_signs.insert(index, job_signs);
        }
        natural::sort(&mut files, |file| &file.name);
        for file in files.iter_mut().filter(|_| !sidecars.is_empty()) {
            file.has_sidecar = sidecars.contains(&*file.name);
        }

        subdirs.retain(|_| self.mode != Mode::Flat);
        subdirs.sort_unstable_by(|a, b| natural::compare(a, b));
        let mut bounds = vec![0];
        for name in subdirs {
            bounds.push(files.partition_point(|file| natural::compare(&file.name, &name).is_lt()));
            let subdir = dir.join(name);
            scope.spawn(move |scope| self.visit(subdir, &Pick::Everything, scope));
        }
        bounds.push(files.len());
        bounds.dedup();
        let found = &mut *self.found.lock().unwrap();
        let offset = found.files.len();
        for pair in bounds.windows(2) {
            let first = dir.join(&*files[pair[0]].name).uri().into();
            (found.stretches).push((first, offset + pair[0]..offset + pair[1]));
        }
        match offset {
            0 => found.files = files,
            _ => found.files.append(&mut files),
        }
    }

    /// The directory's index, unless there is nothing more to do in it.
    fn enter(&self, dir: &Location, pick: &Pick) -> Option<u32> {
        self.control.check().ok()?;
        let seen = &mut self.found.lock().unwrap().seen;
        let (index, done) = seen.entry(dir.uri()).or_insert_with(|| {
            let mut listing = self.listing.lock().unwrap();
            listing.dirs.push(Dir::new(dir.clone(), PathBuf::new()));
            (listing.dirs.len() as u32 - 1, false)
        });
        let repeated = matches!(pick, Pick::Everything) && std::mem::replace(done, true);
        (!repeated).then_some(*index)
    }
}
