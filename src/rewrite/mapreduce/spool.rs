//! A job's directory, inside the ledger's. Every step in it is a rename, so each has one winner.
//!
//! | Name | Holds |
//! |---|---|
//! | `.shard-N-open` | Orders that no map has taken |
//! | `.shard-N-M` | Orders that map M has taken. A retry of M goes on with them |
//! | `.done-N` | Their receipts. From then on the outputs are the driver's alone |
//! | `.failed`, `.trouble` | The first error that ends the job, and the first that is retried |
//!
//! Renaming the directory shuts out its job: no map can take a shard or hand one in any more.

use std::ffi::OsStr;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{decode, encode};
use crate::storage::{Attributes, Location, Temporary};
use crate::{ErrorKind, Result, names};

const JOB: &str = ".job-";
const SHARD: &str = ".shard-";
const DONE: &str = ".done-";
const OPEN: &str = "open";
pub const FAILED: &str = ".failed";
pub const TROUBLE: &str = ".trouble";

pub fn is_spool(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(JOB.as_bytes())
}

pub fn done(shard: usize) -> String {
    format!("{DONE}{shard}")
}

/// The name of a shard that `map` has taken, or that is open.
pub fn shard(shard: usize, map: Option<usize>) -> String {
    let holder = map.map_or(OPEN.into(), |map| map.to_string());
    format!("{SHARD}{shard}-{holder}")
}

pub struct Spool(pub Location);

/// What a spool holds.
#[derive(Default)]
pub struct Contents {
    /// In plan order, each with the map that has taken it.
    pub shards: Vec<(usize, Option<usize>)>,
    pub done: Vec<usize>,
    pub failed: bool,
}

impl Spool {
    fn fresh(root: &Location) -> Location {
        (root.join(names::LEDGER)).join(format!("{JOB}{}", names::fresh_id()))
    }

    /// It names sources and holds their headers, so it is for its owner alone.
    pub fn create(root: &Location) -> Result<Self> {
        let dir = Self::fresh(root);

        dir.storage.create_dirs(&dir.path)?;
        dir.storage
            .set_attributes(&dir.path, &Attributes::with_mode(0o700))?;
        Ok(Self(dir))
    }

    pub fn all(root: &Location) -> Result<Vec<Self>> {
        let home = root.join(names::LEDGER);
        let names = home.entries(|_| false)?.into_iter().map(|entry| entry.name);
        let jobs = names.filter(|name| is_spool(name));
        Ok(jobs.map(|name| Self(home.join(name))).collect())
    }

    /// Fails if another driver has done so first.
    pub fn shut(self, root: &Location) -> Result<Self> {
        let moved = Self::fresh(root);
        self.0.rename_to(&moved.path)?;
        Ok(Self(moved))
    }

    /// One that has been shut looks empty.
    pub fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        for entry in self.0.entries(|_| false)? {
            let name = entry.name.to_string_lossy();
            let shard = || {
                let (shard, holder) = name.strip_prefix(SHARD)?.split_once('-')?;
                Some((shard.parse().ok()?, holder.parse().ok()))
            };
            let done = || name.strip_prefix(DONE)?.parse::<usize>().ok();
            contents.shards.extend(shard());
            contents.done.extend(done());
            contents.failed |= name == FAILED;
        }
        contents.shards.sort_unstable();
        contents.done.sort_unstable();
        Ok(contents)
    }

    /// Writes a file that no one looks for until it is complete.
    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<Temporary> {
        let file = Temporary::new(self.0.join(name));
        file.write(encode(value)?.into(), &Attributes::with_mode(0o600))?;
        file.sync()?;
        Ok(file)
    }

    /// Writes a file under a passing name, for [`Spool::publish`].
    pub fn stage(&self, value: &impl Serialize) -> Result<Temporary> {
        self.write(&names::staged(&names::fresh_id()), value)
    }

    /// False if the name is taken, `file` is gone, or the spool has been shut.
    pub fn publish(&self, file: &Location, name: &str) -> Result<bool> {
        match file.rename_to(&self.0.join(name).path) {
            Err(e) if e.is(ErrorKind::AlreadyExists) || e.is(ErrorKind::NotFound) => Ok(false),
            renamed => renamed.map(|()| true),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.0.join(name).read() {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            json => decode(&json?).map(Some),
        }
    }

    pub fn remove(self) -> Result<()> {
        let entries = self.0.entries(|_| false)?.into_iter();
        let files: Vec<PathBuf> = entries.map(|entry| self.0.path.join(entry.name)).collect();
        self.0.remove_all(&files)?;
        self.0.remove()
    }
}
