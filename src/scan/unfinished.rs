//! Directories that are left for later: a job is still writing them, or their marker is missing.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::{Filter, Listing, Root};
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

/// Says of each listed directory whether it waits. `seen` has the signs of those that were listed
/// whole, by URI.
pub(super) fn mark_waiting(
    listing: &mut Listing,
    roots: &[Root],
    filter: &Filter,
    mut seen: HashMap<OsString, JobSigns>,
) -> Result<()> {
    if !filter.waits_for_jobs && filter.marker.is_none() {
        return Ok(());
    }
    // A table's marker does not speak for its partitions if they get markers of their own.
    let marked = listing.dirs.iter().map(|dir| &dir.location);
    let marked = marked.filter(|dir| seen.get(&dir.uri()).is_some_and(|signs| signs.has_marker));
    let above_marked: HashSet<_> = marked
        .flat_map(|dir| table_dirs(dir).skip(1))
        .map(|dir| dir.uri())
        .collect();
    let mut signs_of = |dir: &Location| -> Result<JobSigns> {
        Ok(match seen.entry(dir.uri()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(look(dir, filter)?).clone(),
        })
    };
    // The directories that no job writes, which spares each of a deep tree the way up.
    let mut idle = HashSet::new();
    for dir in &mut listing.dirs {
        let mut has_marker = filter.marker.is_none();
        let marker_dirs = table_dirs(&dir.location).take_while(|_| filter.marker.is_some());
        for (level, above) in marker_dirs.enumerate() {
            let speaks = level == 0 || !above_marked.contains(&above.uri());
            has_marker = has_marker || speaks && signs_of(&above)?.has_marker;
        }
        dir.waits = (!has_marker).then_some(Reason::NoMarker);
        for above in job_dirs(&dir.location, roots).take_while(|dir| !idle.contains(&dir.uri())) {
            if let Some(name) = signs_of(&above)?.staging {
                dir.waits = Some(Reason::BeingWritten);
                let staging = above.join(name);
                listing.job_staging.insert(staging.uri(), staging);
            }
        }
        if dir.waits != Some(Reason::BeingWritten) {
            idle.insert(dir.location.uri());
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
