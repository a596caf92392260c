//! The target's directories, and what `-p` keeps.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::job::CopyJob;
use super::options::{Existing, Preserve};
use super::tree::Pair;
use crate::scan::FileId;
use crate::storage::{Access, Attributes, Blocks, Location, Stat};
use crate::{Error, ErrorKind, Result};

const SET_USER: u32 = 0o4000;
const SET_GROUP: u32 = 0o2000;

/// The source directories, by the path of their copies below the root.
pub type SourceDirs = HashMap<PathBuf, (Location, Stat)>;

/// What could not be done, and to what.
pub type Failures = Vec<(Location, Error)>;

impl Preserve {
    fn of(self, access: &Access, mtime: i64, atime: i64) -> Attributes {
        // A program must not come to run as another user or group than before.
        let unsafe_bits =
            if self.user { 0 } else { SET_USER } | if self.group { 0 } else { SET_GROUP };
        Attributes {
            mode: self.permissions.then_some(access.mode & !unsafe_bits),
            owner: self.user.then(|| access.owner.clone()),
            group: self.group.then(|| access.group.clone()),
            acl: self.acls.then(|| access.acl.clone()),
            mtime: self.times.then_some(mtime),
            // HDFS keeps no access time for a directory.
            atime: Some(atime).filter(|&atime| self.times && atime != 0),
            replication: None,
        }
    }

    /// Owners and ACLs mean nothing on another kind of storage.
    pub(super) fn between(self, source: &Location, target: &Location) -> Self {
        let alike = source.storage.traits().remote == target.storage.traits().remote;
        Self {
            user: self.user && alike,
            group: self.group && alike,
            acls: self.acls && alike,
            ..self
        }
    }
}

pub fn preserved_by_new_file(job: &CopyJob, id: FileId) -> Option<(Attributes, Blocks)> {
    let (file, source) = (job.listing.file(id), &job.listing.dir_of(id).location);
    let preserve = job.options.preserve.between(source, job.root);
    let &(blocks, atime) = job.listing.extras.get(&(file.dir, file.version.id))?;
    let blocks = Blocks {
        size: blocks.size.filter(|_| preserve.block_size),
        replication: blocks.replication.filter(|_| preserve.replication),
    };
    Some((preserve.of(&file.access, file.version.mtime, atime), blocks))
}

/// As in DistCp, `-p` also applies to the files that were not copied again.
pub fn preserve_staying(job: &CopyJob, files: &[(Pair, Stat)]) -> Failures {
    let update = |(pair, now): &(Pair, Stat)| {
        let (mut wanted, blocks) = preserved_by_new_file(job, pair.file)?;
        wanted.replication = blocks.replication.filter(|_| now.blocks.size.is_some());
        apply(pair.target(job.root), now, wanted)
    };
    files.par_iter().filter_map(update).collect()
}

/// Deepest first, since a directory's new mode may shut us out of it.
pub fn preserve_dirs(job: &CopyJob, dirs: &[PathBuf], sources: &SourceDirs) -> Failures {
    // With -update or -overwrite the target only receives a directory's contents.
    let keeps_root = job.options.existing == Existing::Keep;
    let update = |path: &&PathBuf| {
        let (source, stat) = sources.get(*path)?;
        let (preserve, dir) = (job.options.preserve, job.root.join(path));
        let preserve = preserve.between(source, job.root);
        let mut wanted = preserve.of(&stat.access, stat.version.mtime, stat.atime);
        wanted.mode = wanted.mode.map(|_| stat.access.mode);
        match dir.stat() {
            Ok(now) => apply(dir, &now?, wanted),
            Err(error) => Some((dir, error)),
        }
    };
    let depth = |path: &&PathBuf| path.iter().count();
    let mut dirs: Vec<_> = dirs.iter().filter(|d| keeps_root || depth(d) > 0).collect();
    dirs.sort_by_key(|path| std::cmp::Reverse(depth(path)));
    let levels = dirs.chunk_by(|a, b| depth(a) == depth(b));
    let failures = levels.map(|level| level.par_iter().filter_map(update).collect());
    failures.collect::<Vec<Failures>>().concat()
}

fn apply(target: Location, now: &Stat, wanted: Attributes) -> Option<(Location, Error)> {
    let present = Attributes {
        mode: Some(now.access.mode),
        owner: Some(now.access.owner.clone()),
        group: Some(now.access.group.clone()),
        // A listing leaves some ACLs out, so one that is wanted is always set.
        acl: None,
        mtime: Some(now.version.mtime),
        atime: wanted.atime,
        replication: now.blocks.replication,
    };
    if wanted.clone().or(present.clone()) == present {
        return None;
    }
    let error = target.storage.set_attributes(&target.path, &wanted).err()?;
    Some((target, error))
}

/// Creates directories, each no more open than its source, and makes them durable.
pub fn create_dirs(job: &CopyJob, dirs: &[PathBuf], sources: &SourceDirs) -> Result<Failures> {
    let create = |path: &PathBuf| {
        let dir = job.root.join(path);
        let created = dir.storage.create_dirs(&dir.path);
        match created.and_then(|()| narrow(job, path, sources)) {
            Err(error) if error.is(ErrorKind::Denied) => Some(Ok((dir, error))),
            other => other.err().map(Err),
        }
    };
    let failures: Failures = dirs.par_iter().filter_map(create).collect::<Result<_>>()?;
    let mut parents: Vec<_> = (dirs.iter())
        .map(|path| job.root.join(path).parent().path)
        .filter(|parent| !failures.iter().any(|(dir, _)| dir.path == *parent))
        .collect();
    parents.sort();
    parents.dedup();
    job.root.storage.sync_many(&parents)?;
    Ok(failures)
}

/// Takes from a new directory the access that its source does not grant.
pub fn narrow(job: &CopyJob, path: &Path, sources: &SourceDirs) -> Result<()> {
    let dir = job.root.join(path);
    let guarded = |(_, stat): &&(_, Stat)| stat.access.mode & 0o005 != 0o005;
    let Some((source, Stat { access, .. })) = sources.get(path).filter(guarded) else {
        return Ok(());
    };
    let Some(Stat { access: now, .. }) = dir.stat()? else {
        return Ok(());
    };
    let same_group =
        source.shares_storage(&dir) && access.group == now.group && access.acl.is_none();
    let others = access.mode & 0o007;
    let group = if same_group { 0o070 } else { others << 3 };
    let narrowed = Attributes {
        mode: Some(now.mode & (0o7700 | access.mode & group | others)),
        acl: Some(None),
        ..Attributes::default()
    };
    dir.storage.set_attributes(&dir.path, &narrowed)
}
