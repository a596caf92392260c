//! What passes between the driver and the maps.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::Kind;
use crate::plan::{Item, Task};
use crate::rewrite::{Member, Omission, Rewritten, Settings, Written};
use crate::scan::{Dir, File, FileId, Listing};
use crate::storage::{Access, Location, Stores, Temporary, Version};
use crate::{Error, ErrorKind, Result, names};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Io, error))
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|e| Error::bad_data(format!("a job file is damaged: {e}")))
}

/// What all the maps of a job share. It is shipped with the binary.
#[derive(Serialize, Deserialize)]
pub struct JobConfig {
    /// The driver's Hadoop settings, so that the nodes' own play no part.
    pub hdfs: Vec<(String, String)>,
    #[serde(with = "crate::spell::path")]
    pub root: OsString,
    /// As [`Staging::home`](crate::rewrite::Staging), on the root's storage.
    #[serde(with = "crate::spell::path")]
    pub home: PathBuf,
    #[serde(with = "crate::spell::path")]
    pub spool: PathBuf,
    pub settings: Settings,
}

/// A task with the part of the listing that it needs. An item's file is its place in the task.
#[derive(Serialize, Deserialize)]
pub struct Order {
    task: Task,
    dirs: Vec<OrderDir>,
    accesses: Vec<Arc<Access>>,
    files: Vec<OrderFile>,
}

/// Its URI and its relative path.
#[derive(Serialize, Deserialize)]
struct OrderDir(
    #[serde(with = "crate::spell::path")] OsString,
    #[serde(with = "crate::spell::path")] PathBuf,
);

/// Its directory's index, its name, its version and its access's index.
#[derive(Serialize, Deserialize)]
struct OrderFile(
    usize,
    #[serde(with = "crate::spell::path")] OsString,
    Version,
    usize,
);

impl Order {
    /// The order for `items`, which are some or all of those of `task`.
    pub fn new(task: &Task, items: &[Item], listing: &Listing) -> Self {
        let (mut dirs, mut accesses) = (Vec::new(), Vec::new());
        let (mut dir_indexes, mut access_indexes) = (HashMap::new(), HashMap::new());
        let describe = |item: &Item| {
            let (file, dir) = (listing.file(item.file), listing.dir_of(item.file));
            let dir = dir_indexes.entry(file.dir).or_insert_with(|| {
                dirs.push(OrderDir(dir.location.uri(), dir.relative.clone()));
                dirs.len() - 1
            });
            let access = access_indexes.entry(&file.access).or_insert_with(|| {
                accesses.push(file.access.clone());
                accesses.len() - 1
            });
            OrderFile(*dir, file.name.to_os_string(), file.version, *access)
        };
        let files = items.iter().map(describe).collect();
        let items = (0..).zip(items).map(|(file, &item)| Item { file, ..item });
        let task = Task {
            target: task.target.clone(),
            kind: task.kind.clone(),
            items: items.collect(),
            ..*task
        };
        Self {
            task,
            dirs,
            accesses,
            files,
        }
    }

    /// Equal for orders whose results can stand in for each other.
    pub fn key(&self, settings: &Settings) -> Result<u128> {
        let settings = Settings {
            threads: 0,
            threads_for_small_files: 0,
            bandwidth: None,
            ..settings.clone()
        };
        let json = encode(&(VERSION, settings, self))?;
        Ok(twox_hash::XxHash3_128::oneshot(&json))
    }

    /// Adds the order's files to `listing`, and gives its task over them.
    pub fn unpack(mut self, listing: &mut Listing, stores: &Stores) -> Result<Task> {
        let (first_dir, first_file) = (listing.dirs.len(), listing.files.len() as FileId);
        for OrderDir(uri, relative) in self.dirs {
            let location = stores.locate_resolved(&uri)?;
            listing.dirs.push(Dir::new(location, relative));
        }
        for OrderFile(dir, name, version, access) in self.files {
            listing.files.push(File {
                dir: (first_dir + dir) as u32,
                name: name.into(),
                version,
                access: self.accesses[access].clone(),
                has_sidecar: false,
                selected: crate::scan::Selected::Yes,
                rank: 0,
                replicas: 0,
            });
        }
        (self.task.items.iter_mut()).for_each(|item| item.file += first_file);
        Ok(self.task)
    }
}

/// What became of an order. Files are places in its task.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub key: u128,
    /// The id of its first source and how many it has, so that a later plan can be cut alike.
    pub extent: (u64, usize),
    #[serde(with = "crate::spell::path")]
    pub dir: PathBuf,
    pub results: Vec<DoneResult>,
}

#[derive(Serialize, Deserialize)]
pub struct DoneResult {
    pub kind: Kind,
    pub outputs: Vec<DoneOutput>,
    pub omitted: Vec<(Item, Omission)>,
}

/// As [`Written`].
#[derive(Serialize, Deserialize)]
pub struct DoneOutput {
    pub id: String,
    /// As it was when it had been closed.
    pub version: Version,
    pub crc: u32,
    pub public: bool,
    pub read_back: bool,
    pub members: Vec<Member>,
}

impl Receipt {
    pub fn outputs(&self) -> impl Iterator<Item = &DoneOutput> {
        self.results.iter().flat_map(|result| &result.outputs)
    }

    /// The hidden files of its outputs.
    pub fn paths(&self, root: &Location) -> Vec<PathBuf> {
        let dir = root.join(&self.dir).path;
        (self.outputs().map(|o| dir.join(names::staged(&o.id)))).collect()
    }

    /// The results of the task numbered `task`, given the items that the order was made of.
    pub fn into_results(self, root: &Location, task: usize, items: &[Item]) -> Vec<Rewritten> {
        let (dir, file) = (root.join(&self.dir), |at: FileId| items[at as usize].file);
        let written = |mut output: DoneOutput| {
            (output.members.iter_mut()).for_each(|member| member.file = file(member.file));
            Written {
                staged: Temporary::new(dir.join(names::staged(&output.id))),
                id: output.id,
                size: output.version.size,
                crc: output.crc,
                public: output.public,
                read_back: output.read_back,
                members: output.members,
            }
        };
        let result = |mut result: DoneResult| {
            (result.omitted.iter_mut()).for_each(|(item, _)| item.file = file(item.file));
            Rewritten {
                task,
                kind: result.kind,
                outputs: result.outputs.into_iter().map(written).collect(),
                omitted: result.omitted,
            }
        };
        self.results.into_iter().map(result).collect()
    }
}
