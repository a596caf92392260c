//! The record of what has been packed: manifests, the lock, the commit order and recovery.
//!
//! No file here is ever appended to. Each is written under a temporary name, synced and renamed,
//! so a crash leaves it whole or absent on any backend.

mod books;
mod claims;
mod commit;
mod digest;
mod family;
mod intent;
mod manifest;
mod notes;
mod recover;
mod shelf;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use commit::{Outcome, Trouble};
pub use digest::Digest;
pub use family::Family;
pub use intent::{Claim, ClaimSet, Disposal, IfTaken, OutputName, OwnedOutput, Role, Staged, Unit};
pub use manifest::{DirRecord, Entry, ManifestWriter, OutputRecord, Seen, Sift, SourceRecord};
pub use notes::{Amendments, SourceKey};

use crate::storage::{Attributes, Location, Lock, Stores};
use crate::{Error, ErrorKind, Result, names, show};

const LOCK: &str = ".lock";
const POINTER: &str = ".state-dir";
/// Says that a watcher takes the lock now and then, for a moment each time.
const WATCHED: &str = ".watched";
const PRIVATE: u32 = 0o600;

/// Says where `--state-dir` put the manifests.
#[derive(Serialize, Deserialize)]
struct Pointer {
    #[serde(with = "crate::spell::path")]
    state_dir: OsString,
}

/// The ledger of one output root.
pub struct Ledger<'a> {
    stores: &'a Stores,
    pub root: Location,
    /// Where the manifests are.
    state: Location,
    lock: Option<Box<dyn Lock>>,
}

impl<'a> Ledger<'a> {
    /// The ledger of `root`, for reading, if it has one.
    pub fn find(stores: &'a Stores, root: &Location) -> Result<Option<Self>> {
        let home = root.join(names::LEDGER);
        if !home.exists()? {
            return Ok(None);
        }
        let state = match read_json::<Pointer>(&home.join(POINTER))? {
            Some(pointer) => stores.locate(pointer.state_dir)?,
            None => home,
        };
        let (root, lock) = (root.clone(), None);
        Ok(Some(Self {
            stores,
            root,
            state,
            lock,
        }))
    }

    /// Takes the lock of `root`. [`ErrorKind::NotFound`] if it has no ledger, or no longer.
    /// A passing look by a run above or below is waited out for `patience`.
    fn acquire(stores: &'a Stores, root: &Location, patience: Duration) -> Result<Self> {
        let home = root.join(names::LEDGER);
        let start = Instant::now();
        let lock = loop {
            match home.storage.lock(&home.join(LOCK).path) {
                Err(error) if error.is(ErrorKind::Locked) && start.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(10..60)));
                }
                Err(error) if error.is(ErrorKind::Locked) => {
                    return Err(error.context(format!("another run is at work in {root}")));
                }
                lock => break Some(lock?),
            }
        };
        let vanished = || Error::new(ErrorKind::NotFound, format!("{home} was removed meanwhile"));
        let ledger = Self::find(stores, root)?.ok_or_else(vanished)?;
        Ok(Self { lock, ..ledger })
    }

    /// Releases the lock, and removes the ledger if it holds nothing else.
    ///
    /// The lock file goes while it is still held. A rival that had opened it finds that its name
    /// is gone, and one that has made a new one keeps the directory from being removed.
    pub fn discard(self) -> Result<()> {
        let home = self.root.join(names::LEDGER);
        if home
            .entries(|_| false)?
            .iter()
            .any(|entry| entry.name != LOCK)
        {
            return Ok(());
        }
        self.check_lock()?;
        home.join(LOCK).remove()?;
        drop(self);
        match home.remove() {
            Err(error) if home.entries(|_| false)?.is_empty() => Err(error),
            _ => home.parent().sync(),
        }
    }

    /// Keeps the manifests in a folder of their own under `dir`, which many roots can share.
    fn keep_state_in(&mut self, dir: &Location) -> Result<()> {
        let home = self.root.join(names::LEDGER);
        if self.state.shares_storage(dir) && self.state.path.parent() == Some(&dir.path) {
            return Ok(());
        }
        if self.state.uri() != home.uri() || !self.shelf()?.manifests.is_empty() {
            return Err(Error::refused(format!(
                "the manifests of {} are in {}; leave out --state-dir to go on using them",
                self.root, self.state
            )));
        }
        let name = show::name(self.root.path.file_name().unwrap_or_default());
        let label: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let state = dir.join(format!(
            "{label}-{:08x}",
            crc32fast::hash(self.root.uri().as_bytes())
        ));
        state.create_durably()?;
        let pointer = Pointer {
            state_dir: state.uri(),
        };
        put_json(&home.join(POINTER), &pointer, self.public_mode())?;
        self.state = state;
        Ok(())
    }

    /// Fails if the directory that `--state-dir` put the manifests in is gone.
    pub fn check_state(&self) -> Result<()> {
        let (root, state) = (&self.root, &self.state);
        let gone = format!("the manifests of {root} were kept in {state}, which does not exist");
        (state.exists()?.then_some(())).ok_or_else(|| Error::bad_data(gone))
    }

    /// Tells other runs that this root's lock is worth waiting for.
    pub fn mark_watched(&self) -> Result<()> {
        let marker = self.root.join(names::LEDGER).join(WATCHED);
        match marker.exists()? {
            true => Ok(()),
            false => put_json(&marker, &true, self.public_mode()),
        }
    }

    fn check_lock(&self) -> Result<()> {
        self.lock.iter().try_for_each(|lock| lock.check())
    }

    fn public_mode(&self) -> u32 {
        0o644 & !self.state.storage.traits().umask
    }
}

/// Whether `name`, in a ledger's directory, is its lock.
pub fn is_lock(name: &std::ffi::OsStr) -> bool {
    name == LOCK
}

/// Whether `name`, in a ledger's directory, would make a copy of the ledger act on the original's
/// files.
pub fn is_bound_to_place(name: &std::ffi::OsStr) -> bool {
    name == POINTER || name == intent::NAME
}

fn read_json<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    match file.read() {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
        bytes => serde_json::from_slice(&bytes?).map_err(|error| manifest::damaged(file, error)),
    }
}

fn json(value: &impl Serialize) -> Result<Bytes> {
    let json = serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Io, error))?;
    Ok(json.into())
}

fn put_json(file: &Location, value: &impl Serialize, mode: u32) -> Result<()> {
    file.put(json(value)?, &Attributes::with_mode(mode))
}
