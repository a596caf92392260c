//! A path together with its storage, and the single-file forms of the batched calls.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::{Attributes, Blocks, DirEntry, Stat, Storage, Visitor};
use crate::{ErrorKind, Result, show};

/// An absolute path on some storage.
#[derive(Clone)]
pub struct Location {
    /// The file system.
    pub storage: Arc<dyn Storage>,
    /// The path within it.
    pub path: PathBuf,
}

impl Location {
    /// Another absolute path on the same storage.
    pub fn at(&self, path: impl Into<PathBuf>) -> Self {
        Self {
            storage: self.storage.clone(),
            path: path.into(),
        }
    }

    /// A path below this one.
    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        let mut path = self.path.clone();
        path.extend(below.as_ref());
        self.at(path)
    }

    /// The directory above; the root is its own parent.
    pub fn parent(&self) -> Self {
        self.at(self.path.parent().unwrap_or(&self.path))
    }

    /// The spelling that identifies this location among all storages.
    pub fn uri(&self) -> OsString {
        let mut uri = OsString::from(&self.storage.traits().uri);
        uri.push(&self.path);
        uri
    }

    pub(crate) fn shares_storage(&self, other: &Self) -> bool {
        self.storage.traits().uri == other.storage.traits().uri
    }

    /// Whether `other` is this location or lies below it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.shares_storage(other) && other.path.starts_with(&self.path)
    }

    pub(crate) fn stat(&self) -> Result<Option<Stat>> {
        self.storage.stat(&self.path)
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(self.stat()?.is_some())
    }

    /// The entries of this directory, with a `Stat` for the files that `wants` picks.
    /// A directory that does not exist has none.
    pub(crate) fn entries(&self, wants: impl Fn(&OsStr) -> bool + Sync) -> Result<Vec<DirEntry>> {
        struct Collect<F>(F, Mutex<Vec<DirEntry>>);
        impl<F: Fn(&OsStr) -> bool + Sync> Visitor for Collect<F> {
            fn wants(&self, name: &OsStr) -> bool {
                self.0(name)
            }
            fn found(&self, entries: Vec<DirEntry>) {
                self.1.lock().unwrap().extend(entries);
            }
        }
        let collect = Collect(wants, Mutex::default());
        match self.storage.list(&self.path, &collect) {
            Err(error) if !error.is(ErrorKind::NotFound) => Err(error),
            _ => Ok(collect.1.into_inner().unwrap()),
        }
    }

    pub(crate) fn read(&self) -> Result<Bytes> {
        let reader = self.storage.open(&self.path)?;
        reader.read(0..reader.size())
    }

    /// Creates a small file with this content. It is not yet synced.
    pub(crate) fn write(&self, content: Bytes, attributes: &Attributes) -> Result<()> {
        let mut sink = self.storage.create(&self.path, Blocks::default())?;
        sink.write(&[content])?;
        sink.finish(attributes)
    }

    pub(crate) fn rename_to(&self, to: &Path) -> Result<()> {
        let moves = [(self.path.clone(), to.to_owned())];
        self.storage.rename_many(&moves).into_iter().collect()
    }

    pub(crate) fn remove(&self) -> Result<()> {
        self.remove_all(std::slice::from_ref(&self.path))
    }

    /// Removes `paths` of the same storage, and gives the first error.
    pub(crate) fn remove_all(&self, paths: &[PathBuf]) -> Result<()> {
        self.storage.remove_many(paths).into_iter().collect()
    }

    /// Where this lies when it is in the trash, if its storage has one.
    pub(crate) fn in_trash(&self) -> Result<Option<Self>> {
        let below = self.path.strip_prefix("/").unwrap_or(&self.path);
        let root = self.storage.trash_root(&self.path)?;
        Ok(root.map(|root| self.at(root).join(below)))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.storage.sync_many(std::slice::from_ref(&self.path))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show::name(self.uri()))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
