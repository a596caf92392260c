//! The names in a ledger's directory.
//!
//! A manifest is named for the range of commits that it holds. One whose range lies within
//! another's has been merged into it, and counts for nothing even if a crash left it behind.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::json::damaged;
use crate::storage::Location;
use crate::{Result, names};

pub const LOCK: &str = ".lock";
/// Says where `--state-dir` put the manifests.
pub const POINTER: &str = ".state-dir";
/// How the names of intents and of notes start.
pub const INTENT: &str = ".intent";
pub const NOTES: &str = ".notes-";
/// Release 0.1.0 sees no manifest of version 2, and would pack everything again. It takes this file
/// for a note that it cannot read, and stops.
pub const VERSION_MARK: &str = ".notes-version";
const VERSION1_EXTENSION: &str = ".jsonl";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ManifestFile {
    pub name: OsString,
    pub first: u64,
    last: u64,
    pub size: u64,
    pub mode: u32,
}

impl ManifestFile {
    pub fn is_version1(&self) -> bool {
        self.name
            .as_bytes()
            .ends_with(VERSION1_EXTENSION.as_bytes())
    }
}

#[derive(Default)]
pub struct LedgerFiles {
    /// Oldest first.
    pub manifests: Vec<ManifestFile>,
    pub notes: Vec<OsString>,
    pub intents: Vec<OsString>,
    /// Merged manifests and unfinished files.
    pub leftovers: Vec<OsString>,
}

impl LedgerFiles {
    pub fn list(dir: &Location) -> Result<Self> {
        let (mut files, mut found) = (Self::default(), Vec::new());
        for entry in dir.entries(|_| true)? {
            let text = entry.name.to_string_lossy();
            if let (Some((first, last)), Some(stat)) = (commits_of(&text), entry.stat) {
                let stat = stat?;
                found.push(ManifestFile {
                    name: entry.name,
                    first,
                    last,
                    size: stat.version.size,
                    mode: stat.access.mode,
                });
            } else if text.starts_with(NOTES) && text != VERSION_MARK {
                files.notes.push(entry.name);
            } else if text.starts_with(INTENT) {
                files.intents.push(entry.name);
            } else if names::is_staged(&entry.name) {
                files.leftovers.push(entry.name);
            }
        }
        found.sort_by_key(|manifest| (manifest.first, std::cmp::Reverse(manifest.last)));
        for manifest in found {
            if manifest.last < files.next_commit() {
                files.leftovers.push(manifest.name);
            } else if manifest.first == files.next_commit() {
                files.manifests.push(manifest);
            } else {
                let cause = format!("the manifest of commit {} is missing", files.next_commit());
                return Err(damaged(dir, cause));
            }
        }
        files.notes.sort();
        files.intents.sort();
        Ok(files)
    }

    pub fn next_commit(&self) -> u64 {
        self.manifests.last().map_or(1, |last| last.last + 1)
    }
}

pub fn manifest_name(first: u64, last: u64) -> String {
    format!(".manifest-{first:06}-{last:06}")
}

fn commits_of(name: &str) -> Option<(u64, u64)> {
    let name = name.strip_suffix(VERSION1_EXTENSION).unwrap_or(name);
    let (first, last) = name.strip_prefix(".manifest-")?.split_once('-')?;
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (name == manifest_name(first, last) && last < u64::MAX / 2).then_some((first, last))
}

/// Whether `name`, in a ledger's directory, ties a copy of the ledger to the original's files.
pub fn is_bound_to_place(name: &OsStr) -> bool {
    name == POINTER || name.as_bytes().starts_with(INTENT.as_bytes())
}
