//! Directories that are left for later: a job is still writing them, or their marker is missing.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::{Dir, Filter, Listing, Root};
use crate::outcome::Reason;
use crate::storage::{FileKind, Location};
use crate::{ErrorKind, Result, names};

/// What a directory's entries say about the job that writes it.
#[derive(Clone, Default)]
pub struct JobSigns {
    /// The subdirectory in which Hadoop or Spark keeps what it has not committed.
    pub staging: Option<OsString>,
    /// Whether it has the file that `--wait-for` names.
    pub has_marker: bool,
}

impl JobSigns {
    pub(super) fn see(&mut self, name: &OsStr, kind: FileKind, filter: &Filter) {
        let is_staging = name == "_temporary" || name.as_bytes().starts_with(b".spark-staging-");
        if is_staging && kind == FileKind::Dir && filter.waits_for_jobs {
            self.staging = Some(name.to_owned());
        }
        self.has_marker |= filter.marker.as_deref() == Some(name);
    }
}

/// The signs of directories, each listed at most once.
pub(super) struct Signs<'a> {
    pub filter: &'a Filter,
    /// Those of the directories that the scan has listed whole, by index.
    pub listed: HashMap<u32, JobSigns>,
    pub index_of: &'a dyn Fn(&Location) -> Option<u32>,
    pub others: HashMap<OsString, JobSigns>,
}

impl Signs<'_> {
    fn of(&mut self, dir: &Location) -> Result<&JobSigns> {
        if let Some(signs) = (self.index_of)(dir).and_then(|index| self.listed.get(&index)) {
            return Ok(signs);
        }
        Ok(match self.others.entry(dir.uri()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(look(dir, self.filter)?),
        })
    }
}

/// Has the directories wait that lack the marker of `--wait-for`.
pub(super) fn wait_for_markers(dirs: &mut [Dir], signs: &mut Signs) -> Result<()> {
    // A table's marker does not speak for its partitions if they get markers of their own.
    let marked = signs.listed.iter().filter(|(_, signs)| signs.has_marker);
    let above_marked: HashSet<_> = marked
        .flat_map(|(&index, _)| table_dirs(&dirs[index as usize].location).skip(1))
        .map(|dir| dir.uri())
        .collect();
    for dir in dirs {
        let mut has_marker = false;
        for (level, above) in table_dirs(&dir.location).enumerate() {
            let speaks = level == 0 || !above_marked.contains(&above.uri());
            has_marker = has_marker || speaks && signs.of(&above)?.has_marker;
        }
        dir.waits = (!has_marker).then_some(Reason::NoMarker);
    }
    Ok(())
}

/// Has the directories wait that a job is writing. The scan began at `starts`.
pub(super) fn wait_for_jobs<'a>(
    listing: &mut Listing,
    roots: &[Root],
    starts: impl Iterator<Item = &'a Location>,
    signs: &mut Signs,
) -> Result<()> {
    let mut staging = HashMap::new();
    for (&index, signs) in &signs.listed {
        let dir = &listing.dirs[index as usize].location;
        staging.extend(signs.staging.iter().map(|name| (dir.uri(), dir.join(name))));
    }
    for dir in starts.flat_map(|start| job_dirs(start, roots)) {
        let names = signs.of(&dir)?.staging.iter();
        staging.extend(names.map(|name| (dir.uri(), dir.join(name))));
    }
    for dir in listing.dirs.iter_mut().take_while(|_| !staging.is_empty()) {
        for found in job_dirs(&dir.location, roots).filter_map(|dir| staging.get(&dir.uri())) {
            dir.waits = Some(Reason::BeingWritten);
            listing.job_staging.insert(found.uri(), found.clone());
        }
    }
    Ok(())
}

fn is_partition(dir: &Location) -> bool {
    dir.path.file_name().is_some_and(names::is_partition)
}

/// `dir`, and the directories above it up to the table that it is a partition of.
fn table_dirs(dir: &Location) -> impl Iterator<Item = Location> + use<> {
    std::iter::successors(Some(dir.clone()), |dir| {
        is_partition(dir).then(|| dir.parent())
    })
}

/// The table that `dir` is a partition of, or else `dir`.
pub fn table_dir(dir: &Location) -> Location {
    table_dirs(dir).last().unwrap_or_else(|| dir.clone())
}

/// `dir`, and the directories above it in which a job that writes it would leave its signs.
pub fn job_dirs(dir: &Location, roots: &[Root]) -> impl Iterator<Item = Location> {
    std::iter::successors(Some(dir.clone()), |dir| {
        let is_below = |root: &Root| root.base.contains(dir) && root.base.path != dir.path;
        (is_partition(dir) || roots.iter().any(is_below)).then(|| dir.parent())
    })
}

fn look(dir: &Location, filter: &Filter) -> Result<JobSigns> {
    let mut signs = JobSigns::default();
    match dir.entries(|_| false) {
        Err(error) if error.is(ErrorKind::Denied) => {}
        entries => (entries?.iter()).for_each(|entry| signs.see(&entry.name, entry.kind, filter)),
    }
    Ok(signs)
}
