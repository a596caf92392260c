//! What a backend reports about a file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What a directory entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Dir,
    /// A symbolic link.
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

/// Tells one state of one file from any other, without reading it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Length in bytes.
    pub size: u64,
    /// Last modification, in nanoseconds since 1970.
    pub mtime: i64,
    /// Last change of any kind, which nobody can set back; 0 where the backend has none.
    pub ctime: i64,
    /// Stays with the file when it is renamed, and is not handed to a later file.
    pub id: u64,
}

impl Version {
    /// Whether `now` is this file with this content. A rename moves `ctime`, so it is left out.
    pub fn survives_as(&self, now: &Version) -> bool {
        (self.size, self.mtime, self.id) == (now.size, now.mtime, now.id)
    }
}

/// A user or a group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Principal {
    /// A local uid or gid.
    Id(u32),
    /// An HDFS name.
    Name(Arc<str>),
}

/// Who may use a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    /// The permission bits, `0o7777` at most.
    pub mode: u32,
    /// The owning user.
    pub owner: Principal,
    /// The owning group.
    pub group: Principal,
    /// The extended access ACL, in an encoding that only its backend knows.
    pub acl: Option<Arc<[u8]>>,
}

/// Whether some process has a file open for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    /// None has.
    None,
    /// One has.
    Active,
    /// The backend did not look, or cannot tell.
    Unknown,
}

/// How HDFS lays out a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocks {
    /// Block size in bytes; `None` is the default, or a backend without blocks.
    pub size: Option<u64>,
    /// Number of replicas; `None` is the default, or a backend without replicas.
    pub replication: Option<u32>,
}

/// A file's metadata.
#[derive(Clone, Debug)]
pub struct Stat {
    /// File, directory or other.
    pub kind: FileKind,
    /// Size, times and identity.
    pub version: Version,
    /// Files that lie side by side on a disk tend to have neighbouring ranks.
    pub rank: u16,
    /// Mode and ownership.
    pub access: Access,
    /// [`Writer::Active`] here means that `version.size` cannot be trusted.
    pub writer: Writer,
    /// Block size and replication.
    pub blocks: Blocks,
    /// Last access, in nanoseconds since 1970.
    pub atime: i64,
}
