//! Names that show that someone else counts on the files beside and below them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// The index of a Hadoop Archive.
    Archive,
    /// The metadata of this kind of dataset, which knows all the files below.
    Dataset(&'static str),
    /// Part of a Spark streaming checkpoint, if the other parts lie beside it.
    Offsets,
    /// One of Databricks' `_started_*` and `_committed_*`.
    Transaction,
    /// A file that may list others by name.
    Index,
    /// One that is called a manifest.
    Manifest,
    /// A directory of those.
    Manifests,
}

/// How the names of indexes end, in lower case.
const INDEX_ENDINGS: [&str; 24] = [
    ".ctl",
    ".idx",
    ".lst",
    ".md5",
    ".sfv",
    ".sha1",
    ".sha256",
    ".sha512",
    "datapackage.json",
    "file_list.txt",
    "filelist",
    "filelist.txt",
    "files.txt",
    "index",
    "index.csv",
    "index.json",
    "index.txt",
    "index.xml",
    "load.sql",
    "sum",
    "sum.txt",
    "sums",
    "sums.txt",
    "symlink.txt",
];

/// What stands before the first dot in the names of checksum lists.
const CHECKSUM_STEMS: [&str; 7] = [
    "checksum",
    "checksums",
    "hashes",
    "md5",
    "sha1",
    "sha256",
    "sha512",
];

impl Sign {
    pub fn of(name: &OsStr, is_dir: bool) -> Option<Self> {
        let name = name.as_bytes();
        Some(match (name, is_dir) {
            (b"offsets", true) => Self::Offsets,
            (b"_versions", true) => Self::Dataset("a Lance dataset"),
            (b".tabledesc", true) => Self::Dataset("an HBase table"),
            (b"manifests" | b"_manifests" | b"_symlink_format_manifest", true) => Self::Manifests,
            (_, true) => return None,
            (b"_masterindex", _) => Self::Archive,
            (b"_metadata", _) => Self::Dataset("a Parquet dataset or a Flink checkpoint"),
            (b".zarray" | b".zgroup" | b"zarr.json", _) => Self::Dataset("a Zarr store"),
            _ if name.starts_with(b"_committed_") || name.starts_with(b"_started_") => {
                Self::Transaction
            }
            // Our own manifests, and Hadoop's checksums, which go with their files.
            ([b'.', ..], _) => return None,
            _ if name.windows(8).any(is_manifest) => Self::Manifest,
            _ if may_be_index(name) => Self::Index,
            _ => return None,
        })
    }
}

fn may_be_index(name: &[u8]) -> bool {
    let ends_in = |ending: &&str| {
        let start = name.len().checked_sub(ending.len());
        start.is_some_and(|start| name[start..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or_default();
    let is_stem = |known: &&str| stem.eq_ignore_ascii_case(known.as_bytes());
    match name {
        // S3A's committers list their files in it, but no reader goes by that.
        b"_SUCCESS" => false,
        [b'_', ..] => true,
        _ => INDEX_ENDINGS.iter().any(ends_in) || CHECKSUM_STEMS.iter().any(is_stem),
    }
}

fn is_manifest(word: &[u8]) -> bool {
    word[0] | 0x20 == b'm' && word.eq_ignore_ascii_case(b"manifest")
}
