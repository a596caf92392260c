//! What a commit is about to do, written down so that recovery can finish or undo it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ledger::{INTENT, Presence, manifest, read_json};
use crate::outcome::Outcome;
use crate::plan::IfTaken;
use crate::storage::{Location, Version};
use crate::{Error, Result, names};

#[derive(Serialize, Deserialize)]
pub struct Intent {
    pub version: u32,
    /// Names the intent, and the manifest while it is hidden.
    pub id: String,
    /// The root at the time, which shows a tree that has been moved or copied. Version 1 has none.
    pub root: Option<Uri>,
    /// The roots of other ledgers that may record the sources.
    #[serde(default)]
    pub related: Vec<Uri>,
    /// The commit's number, if it has a manifest.
    pub number: Option<u64>,
    pub manifest_mode: u32,
    #[serde(rename = "units")]
    pub swaps: Vec<Swap>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Uri(#[serde(with = "crate::spell::path")] pub OsString);

impl Intent {
    pub fn read(file: &Location) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        if let Some(Versioned { version }) = read_json(file)? {
            manifest::check_version(version, file)?;
        }
        read_json(file)
    }

    /// Each has a name of its own, so that a run that has lost its lock cannot touch another's.
    pub fn file_name(&self) -> String {
        match self.version {
            1 => format!("{INTENT}.json"),
            _ => format!("{INTENT}-{}", self.id),
        }
    }

    /// The id in the names of a swap's claims.
    pub fn id_of<'a>(&'a self, swap: &'a Swap) -> &'a str {
        let first = swap.outputs.first().filter(|_| self.version > 1);
        first.map_or(&self.id, |output| &output.id)
    }

    pub fn claim_name(&self, swap: &Swap, claim: &Claim) -> OsString {
        let name = (self.version > 1).then_some(&*claim.name);
        names::claim(self.id_of(swap), claim.number, name)
    }
}

/// Outputs and claims that take effect together or not at all.
/// With no outputs, each claim stands alone.
#[derive(Default, Serialize, Deserialize)]
pub struct Swap {
    pub outputs: Vec<Staged>,
    pub claims: Vec<ClaimSet>,
}

/// What became of a swap.
#[derive(Default)]
pub struct SwapResult {
    /// Its outputs' paths below the root. Empty if it was rolled back.
    pub published: Vec<PathBuf>,
    /// Recovery found that one of them had gone or changed.
    pub is_unconfirmed: bool,
    /// The claims that were disposed of, or may have been, by number.
    pub disposed: HashMap<usize, Presence>,
    /// Why others were not.
    pub failures: Vec<(usize, Outcome)>,
    /// Why its first output could not be published.
    pub refusal: Option<Error>,
    /// How long a reader could see neither its sources nor its outputs.
    pub duration: Duration,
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
}

impl Staged {
    pub fn hidden_path(&self) -> PathBuf {
        self.dir.join(names::staged(&self.id))
    }

    /// Where recovery moves it to show that it was never published.
    pub fn withdrawn_path(&self) -> PathBuf {
        self.dir
            .join(names::staged(&format!("withdrawn-{}", self.id)))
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
    /// More users can reach the place that they move to, so they become their owners' alone.
    #[serde(default)]
    pub makes_private: bool,
    pub files: Vec<Claim>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Sources of this swap's outputs.
    Member,
    /// Sources of outputs that were committed earlier.
    PackedEarlier,
    /// Earlier outputs whose names this swap takes.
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
    /// Recognises it in a copy of its tree, where it has another id.
    pub crc32: Option<u32>,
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
