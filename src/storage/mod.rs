//! Where bytes live: the [`Storage`] contract, and its local and HDFS backends.
//!
//! Calls block, and the ones made once per small file take a batch, so that each backend brings
//! its own kind of concurrency. Paths are absolute within their storage, except in
//! [`Storage::resolve`]. Every error names the operation and the path.

mod buffer;
mod durable;
pub(crate) mod hdfs;
mod local;
mod location;
mod stat;
mod stores;
mod temporary;

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use buffer::drop_idle_buffers;
pub use hdfs::HdfsOptions;
pub use location::Location;
pub use stat::{Access, Blocks, FileKind, Principal, Stat, Version, Writer};
pub use stores::Stores;
pub(crate) use stores::path_in_uri;
pub(crate) use temporary::Temporary;

use crate::Result;

/// A file system. One conformance suite holds every backend to what is promised here.
pub trait Storage: Send + Sync {
    /// Fixed facts about this storage.
    fn traits(&self) -> &Traits;

    /// The one absolute spelling of `path`, which need not exist.
    /// Fails for a name that this storage cannot hold.
    fn resolve(&self, path: &Path) -> Result<PathBuf>;

    /// The metadata of `path`, ACL included, or `None` if nothing is there.
    /// A symbolic link is not followed.
    fn stat(&self, path: &Path) -> Result<Option<Stat>>;

    /// Hands the entries of `dir` to `visitor`, in batches and in no particular order.
    /// An entry that vanishes meanwhile is left out.
    fn list(&self, dir: &Path, visitor: &dyn Visitor) -> Result<()>;

    /// Reads whole small files, one result for each.
    ///
    /// A file that is not in the given version from before the read until after it fails with
    /// [`Changed`](crate::ErrorKind::Changed), so the bytes are never torn. The writer is looked
    /// for at least if `check_writers` is set or the content does not end in a line feed.
    fn read_many(&self, files: &[FileRef], check_writers: bool) -> Vec<Result<Fetched>>;

    /// Opens a file of any size.
    fn open(&self, path: &Path) -> Result<Box<dyn Reader>>;

    /// The present state of each file, with a look for its writer.
    fn inspect_many(&self, paths: &[PathBuf]) -> Vec<Result<(Version, Writer)>>;

    /// The CRC-32C of each closed file, where the storage can tell without moving its bytes.
    fn stored_checksums(&self, files: &[PathBuf]) -> Vec<Option<u32>> {
        vec![None; files.len()]
    }

    /// Creates a file in an existing directory, readable by its owner alone until it is finished.
    /// Fails if the name is taken.
    fn create(&self, path: &Path, blocks: Blocks) -> Result<Box<dyn Sink>>;

    /// Sets what `attributes` gives, and leaves the rest.
    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> Result<()>;

    /// Whether files created in `dir` could be given this owner and group.
    fn can_assign(&self, dir: &Path, access: &Access) -> Result<bool>;

    /// The permission bits, `0o7` at most, that every entry of an [ACL](Access::acl) grants.
    fn granted_by_all(&self, _acl: &[u8]) -> u32 {
        0
    }

    /// Creates `dir` and its missing parents.
    fn create_dirs(&self, dir: &Path) -> Result<()>;

    /// Renames each `(from, to)` atomically, never replacing: a taken name gives
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    ///
    /// After [`Unavailable`](crate::ErrorKind::Unavailable) or [`Io`](crate::ErrorKind::Io) the
    /// outcome is unknown. Any other error means that nothing happened. The same holds for
    /// [`replace`](Self::replace) and [`remove_many`](Self::remove_many).
    fn rename_many(&self, moves: &[(PathBuf, PathBuf)]) -> Vec<Result<()>>;

    /// Renames a file atomically, replacing any file at `to`.
    fn replace(&self, from: &Path, to: &Path) -> Result<()>;

    /// Removes files or empty directories. One that is not there counts as removed.
    fn remove_many(&self, paths: &[PathBuf]) -> Vec<Result<()>>;

    /// Makes finished files, and the names in directories, survive a power cut.
    fn sync_many(&self, paths: &[PathBuf]) -> Result<()>;

    /// Has the next reading of these synced files come from the disk, and not from a cache.
    fn drop_cached(&self, _paths: &[PathBuf]) {}

    /// Takes the exclusive lock that the file `path` stands for, creating the file if need be.
    /// Fails at once with [`Locked`](crate::ErrorKind::Locked) while a live process holds it.
    /// Any other file that it needs has a name that starts with that of `path`.
    fn lock(&self, path: &Path) -> Result<Box<dyn Lock>>;

    /// The block size that new files in `dir` get, if this storage has blocks.
    fn block_size(&self, dir: &Path) -> Result<Option<u64>>;

    /// The directory under which a trashed `path` keeps its absolute path, if there is a trash.
    fn trash_root(&self, path: &Path) -> Result<Option<PathBuf>>;
}

/// Fixed facts about a storage.
#[derive(Clone, Debug)]
pub struct Traits {
    /// What stands before a path to make it a URI, such as `hdfs://nn:8020`. Empty for local disk.
    pub uri: String,
    /// The permission bits that new files do not get.
    pub umask: u32,
    /// The user we act as.
    pub user: Principal,
    /// Whether calls wait on a network, so that many more than one per core should be in flight.
    pub remote: bool,
}

/// Receives a listing, possibly on several threads at once.
pub trait Visitor: Sync {
    /// Whether the regular file `name` is worth a [`Stat`].
    fn wants(&self, name: &OsStr) -> bool;

    /// Whether those `Stat`s must have ACLs. Local disk charges a call for each.
    fn wants_acls(&self) -> bool {
        true
    }

    /// Takes some of the entries.
    fn found(&self, entries: Vec<DirEntry>);
}

/// One name in a directory.
#[derive(Clone, Debug)]
pub struct DirEntry {
    /// The base name.
    pub name: OsString,
    /// What it is. A symbolic link is not followed.
    pub kind: FileKind,
    /// Present at least for wanted regular files. `Err` if the file could not be examined.
    pub stat: Option<Result<Stat>>,
}

/// A file as a listing showed it.
#[derive(Clone, Copy, Debug)]
pub struct FileRef<'a> {
    /// Its directory.
    pub dir: &'a Path,
    /// Its base name.
    pub name: &'a OsStr,
    /// Its state when it was listed.
    pub version: Version,
    /// Its [`Stat::rank`], or 0.
    pub rank: u16,
}

/// A small file's content.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// All of it.
    pub bytes: Bytes,
    /// Whether someone had it open for writing.
    pub writer: Writer,
    /// Its ACL, on a backend whose listings [may lack it](Visitor::wants_acls).
    pub acl: Option<Arc<[u8]>>,
}

/// An open file.
pub trait Reader: Send + Sync {
    /// Its length when it was opened.
    fn size(&self) -> u64;

    /// Exactly the bytes of `range`; a range past the end is an error.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;

    /// Its present state, with a look for its writer.
    fn inspect(&self) -> Result<(Version, Writer)>;
}

/// A file being written. One that is dropped unfinished stays, for the caller to remove.
pub trait Sink: Send {
    /// Appends `chunks`, which may be many and tiny. After an error the file is useless.
    fn write(&mut self, chunks: &[Bytes]) -> Result<()>;

    /// Closes the file, having checked that it holds all that was written.
    /// It is durable once [`Storage::sync_many`] has covered it.
    fn finish(self: Box<Self>, attributes: &Attributes) -> Result<()>;
}

/// Metadata to give a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attributes {
    /// Exact permission bits; the umask does not apply.
    pub mode: Option<u32>,
    /// The owning user.
    pub owner: Option<Principal>,
    /// The owning group.
    pub group: Option<Principal>,
    /// An ACL from [`Access::acl`] of the same kind of backend; `Some(None)` drops an inherited one.
    pub acl: Option<Option<Arc<[u8]>>>,
    /// Modification time in nanoseconds since 1970.
    pub mtime: Option<i64>,
    /// Access time, likewise.
    pub atime: Option<i64>,
    /// Number of replicas, on a storage that has them.
    pub replication: Option<u32>,
}

impl Attributes {
    pub(crate) fn with_mode(mode: u32) -> Self {
        Self {
            mode: Some(mode),
            ..Self::default()
        }
    }

    /// These, and `fallback` for what they leave open.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            mode: self.mode.or(fallback.mode),
            owner: self.owner.or(fallback.owner),
            group: self.group.or(fallback.group),
            acl: self.acl.or(fallback.acl),
            mtime: self.mtime.or(fallback.mtime),
            atime: self.atime.or(fallback.atime),
            replication: self.replication.or(fallback.replication),
        }
    }
}

/// A held lock. Dropping it releases it.
pub trait Lock: Send + Sync {
    /// Fails if the lock has been lost, as a lease can be.
    fn check(&self) -> Result<()>;
}
