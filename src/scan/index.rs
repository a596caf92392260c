//! Finding a listed file by its path or by its identity.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::listing::{FileId, Listing};
use crate::storage::{Version, path_in_uri};

/// The tables hold only file numbers, and are built when first needed.
pub struct Index<'a> {
    listing: &'a Listing,
    hasher: DefaultHashBuilder,
    dirs: OnceLock<HashMap<OsString, u32>>,
    by_path: OnceLock<HashTable<FileId>>,
    by_id: OnceLock<HashTable<FileId>>,
}

impl<'a> Index<'a> {
    pub fn new(listing: &'a Listing) -> Self {
        Self {
            listing,
            hasher: DefaultHashBuilder::default(),
            dirs: OnceLock::new(),
            by_path: OnceLock::new(),
            by_id: OnceLock::new(),
        }
    }

    fn table(&self, hash: impl Fn(&FileId) -> u64) -> HashTable<FileId> {
        let mut table = HashTable::with_capacity(self.listing.files.len());
        for file in self.listing.ids() {
            table.insert_unique(hash(&file), file, &hash);
        }
        table
    }

    /// `dir` is a URI.
    pub fn at(&self, dir: &OsStr, name: &OsStr) -> Option<FileId> {
        self.in_dir(self.dir(dir)?, name)
    }

    /// The index of the listed directory with this URI.
    pub fn dir(&self, uri: &OsStr) -> Option<u32> {
        let uris = || self.listing.dirs.iter().map(|dir| dir.location.uri());
        let dirs = self.dirs.get_or_init(|| uris().zip(0..).collect());
        dirs.get(uri).copied()
    }

    pub fn in_dir(&self, dir: u32, name: &OsStr) -> Option<FileId> {
        let key = |&file: &FileId| (self.listing.file(file).dir, &*self.listing.file(file).name);
        let table =
            (self.by_path).get_or_init(|| self.table(|file| self.hasher.hash_one(key(file))));
        let hash = self.hasher.hash_one((dir, name));
        table.find(hash, |file| key(file) == (dir, name)).copied()
    }

    /// The other listed names with the id of `file`.
    pub fn with_same_id(&self, file: FileId) -> impl Iterator<Item = FileId> {
        let id = self.listing.file(file).version.id;
        let alike = self.by_id().iter_hash(self.hasher.hash_one(id)).copied();
        alike.filter(move |&other| other != file && self.listing.file(other).version.id == id)
    }

    pub fn hard_links(&self, file: FileId) -> impl Iterator<Item = FileId> {
        let version = self.listing.file(file).version;
        (self.with_same_id(file)).filter(move |&other| self.listing.file(other).version == version)
    }

    fn by_id(&self) -> &HashTable<FileId> {
        let hash = |&file: &FileId| self.hasher.hash_one(self.listing.file(file).version.id);
        self.by_id.get_or_init(|| self.table(hash))
    }

    /// The file that a source with this path and version may have become: itself, else the same file
    /// under a new name, else another file under its name.
    pub fn successor(&self, dir: &OsStr, name: &OsStr, version: Version) -> Option<FileId> {
        let id = version.id;
        let key = |&file: &FileId| self.listing.file(file).version.id;
        let named = self.at(dir, name);
        if named.is_some_and(|file| key(&file) == id) {
            return named;
        }
        // HDFS file ids are small numbers, which mean nothing on another cluster.
        let here = |file: &FileId| {
            let uri = &self.listing.dir_of(*file).location.storage.traits().uri;
            let path = dir.as_encoded_bytes().strip_prefix(uri.as_bytes());
            path.is_some_and(|path| path.starts_with(b"/"))
        };
        let renamed = self.by_id().find(self.hasher.hash_one(id), |file| {
            key(file) == id && (here(file) || self.is_respelled(*file, dir, name, version))
        });
        renamed.copied().or(named)
    }

    /// Whether `file`, which has a source's id, is that source under another name for its cluster.
    /// A NameNode has host names, addresses and perhaps a name service, and tells us none of them.
    fn is_respelled(&self, file: FileId, dir: &OsStr, name: &OsStr, then: Version) -> bool {
        let (now, place) = (self.listing.file(file), &self.listing.dir_of(file).location);
        let same_path = path_in_uri(dir) == place.path && *now.name == *name;
        same_path && (now.version.mtime == then.mtime || now.version.size > then.size)
    }
}
