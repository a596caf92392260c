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
    /// Relative to the root, unless a watcher delivers elsewhere on its storage.
    #[serde(with = "crate::spell::path")]
    pub dir: PathBuf,
    pub name: OutputName,
    pub size: u64,
    pub crc32: u32,
    /// Whether its writer has read it back already.
    #[serde(skip)]
    pub read_back: bool,
}

impl Staged {
    pub fn hidden_path(&self) -> PathBuf {
        self.dir.join(names::staged(&self.id))
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(self.name.spelled())
    }
}

/// An output's visible name. Its number rises if the name turns out to be taken.
#[derive(Serialize, Deserialize)]
pub struct OutputName {
    form: Form,
    pub number: AtomicU64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Form {
    Numbered(String, String),
    Exact(#[serde(with = "crate::spell::path")] OsString, IfTaken),
}

/// What to do when an output's name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IfTaken {
    /// Take the next free name.
    Renumber,
    /// Replace the file that has it.
    Replace,
    /// Roll the unit back. Only for a unit's first output.
    Yield,
}

impl OutputName {
    /// A name such as `bigfile3.csv`.
    pub fn numbered(stem: String, number: u64, ending: String) -> Self {
        let (form, number) = (Form::Numbered(stem, ending), number.into());
        Self { form, number }
    }

    /// Just this name. Renumbered, `a.log` becomes `a-1.log`.
    pub fn exact(name: OsString, if_taken: IfTaken) -> Self {
        let (form, number) = (Form::Exact(name, if_taken), 0.into());
        Self { form, number }
    }

    pub fn if_taken(&self) -> IfTaken {
        match self.form {
            Form::Numbered(..) => IfTaken::Renumber,
            Form::Exact(_, if_taken) => if_taken,
        }
    }

    pub fn spelled(&self) -> OsString {
        let number = self.number.load(Relaxed);
        match &self.form {
            Form::Numbered(stem, ending) => format!("{stem}{number}{ending}").into(),
            Form::Exact(name, _) => names::alternative(name, number),
        }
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
