//! What a commit is about to do, written down so that recovery can finish or undo it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::names;
use crate::storage::Version;

pub const NAME: &str = ".intent.json";

#[derive(Serialize, Deserialize)]
pub struct Intent {
    pub version: u32,
    /// Names the claims, and the manifest while it is hidden.
    pub id: String,
    /// The commit's number, if it has outputs and so a manifest.
    pub number: Option<u64>,
    pub manifest_mode: u32,
    pub units: Vec<Unit>,
}

/// Outputs and claims that take effect together or not at all.
/// With no outputs, each claim stands alone.
#[derive(Default, Serialize, Deserialize)]
pub struct Unit {
    pub outputs: Vec<Staged>,
    pub claims: Vec<ClaimSet>,
}

/// A complete output under its hidden name.
#[derive(Serialize, Deserialize)]
pub struct Staged {
    pub id: String,
    /// Relative to the root.
    #[serde(with = "crate::spell::path")]
    pub dir: PathBuf,
    pub name: OutputName,
    pub size: u64,
    pub crc32: u32,
}

impl Staged {
    pub fn hidden_path(&self) -> PathBuf {
        self.dir.join(names::staged(&self.id))
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(self.name.to_string())
    }
}

/// A name such as `bigfile3.csv`. Its number rises if the name turns out to be taken.
#[derive(Serialize, Deserialize)]
pub struct OutputName {
    pub stem: String,
    pub number: AtomicU64,
    pub ending: String,
}

impl std::fmt::Display for OutputName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.stem,
            self.number.load(Relaxed),
            self.ending
        )
    }
}

/// Files of one directory that are to go.
#[derive(Serialize, Deserialize)]
pub struct ClaimSet {
    /// The directory's URI.
    #[serde(with = "crate::spell::path")]
    pub dir: OsString,
    pub role: Role,
    pub disposal: Disposal,
    pub files: Vec<Claim>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Sources of this unit's outputs.
    Member,
    /// Sources of outputs that were committed earlier.
    PackedEarlier,
    /// Earlier outputs whose names this unit takes.
    Overwritten,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disposal {
    Delete,
    /// Into the directory with this URI.
    Move(#[serde(with = "crate::spell::path")] OsString),
    /// In place, with this suffix.
    Rename(String),
}

#[derive(Serialize, Deserialize)]
pub struct Claim {
    /// Unique within the commit.
    pub number: usize,
    #[serde(with = "crate::spell::path")]
    pub name: OsString,
    /// As it was read.
    pub version: Version,
    pub has_sidecar: bool,
    /// Set if the file is itself an output.
    pub output: Option<OwnedOutput>,
}

/// An output, and the root whose ledger records it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OwnedOutput {
    #[serde(with = "crate::spell::path")]
    pub root: OsString,
    pub id: String,
}
