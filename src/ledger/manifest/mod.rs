//! The manifest format: JSON Lines that say which source is where. See docs/manifest.md.

mod lines;
mod read;
mod write;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use read::{Sift, read};
pub use write::ManifestWriter;

use crate::format::{Codec, Edits, Format, Heading, Place};
use crate::storage::{Location, Version};
use crate::{Error, Result};

/// The format version of manifests and intents.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    combiner_manifest: u32,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    end_crc32: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputRecord {
    /// Relative to the output root.
    #[serde(rename = "output", with = "crate::spell::path")]
    pub path: PathBuf,
    pub id: String,
    pub size: u64,
    pub crc32: u32,
    pub format: Format,
    #[serde(default, skip_serializing_if = "is_default")]
    pub codec: Codec,
    /// How a table starts, which settles the same doubt in later runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heading: Option<Heading>,
    /// It took the place of its sources.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: bool,
    /// It has been packed into another output in its turn, and is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: bool,
    /// A watcher wrote it for a consumer, so its sources stay delivered when it is taken away.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: bool,
}

/// The directory of the sources that follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DirRecord {
    #[serde(rename = "dir", with = "crate::spell::path")]
    pub uri: OsString,
    /// Where `extract` puts them.
    #[serde(with = "crate::spell::path")]
    pub relative: PathBuf,
}

/// A source, or a stretch of one. The optional fields have defaults that suit a whole plain file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceRecord {
    #[serde(rename = "source", with = "crate::spell::path")]
    pub name: OsString,
    pub size: u64,
    pub mtime: i64,
    pub ctime: i64,
    pub id: u64,
    pub mode: u32,
    pub crc32: u32,
    pub offset: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<u64>,
    /// The source went on after `to`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub length: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_crc32: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edits: Option<Box<Edits>>,
    /// The source has been disposed of, and matches no file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: Option<Box<Seen>>,
}

/// The file that was last found to start with a source's bytes: it was touched, renamed or grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "crate::spell::path")]
    pub dir: OsString,
    #[serde(with = "crate::spell::path")]
    pub name: OsString,
    pub version: Version,
}

impl SourceRecord {
    pub fn span(&self) -> (u64, u64) {
        (self.from, self.to.unwrap_or(self.size))
    }

    pub fn part_crc(&self) -> u32 {
        self.part_crc32.unwrap_or(self.crc32)
    }

    /// Whether `output` holds its decompressed content, if it was compressed.
    pub fn was_decoded(&self, output: &OutputRecord) -> bool {
        match output.format {
            Format::Raw => self.to.is_some() || (self.from == 0 && self.part_crc32.is_some()),
            format => !format.is_container() && !format.merges_records(),
        }
    }

    pub fn place(&self) -> Place {
        let (from, to) = self.span();
        Place {
            offset: self.offset,
            length: self.length.unwrap_or(to.saturating_sub(from)),
            edits: self.edits.as_deref().cloned().unwrap_or_default(),
        }
    }

    /// The directory, name and version under which the source was last seen.
    pub fn latest<'a>(&'a self, dir: &'a DirRecord) -> (&'a OsStr, &'a OsStr, Version) {
        let Self {
            size,
            mtime,
            ctime,
            id,
            ..
        } = *self;
        match &self.seen {
            Some(seen) => (&seen.dir, &seen.name, seen.version),
            None => (
                &dir.uri,
                &self.name,
                Version {
                    size,
                    mtime,
                    ctime,
                    id,
                },
            ),
        }
    }
}

/// An output comes before its sources.
pub enum Entry<'a> {
    Output(&'a mut OutputRecord),
    Source(&'a OutputRecord, &'a DirRecord, &'a mut SourceRecord),
}

pub fn check_version(found: u32, file: &Location) -> Result<()> {
    if found > VERSION {
        return Err(Error::refused(format!(
            "{file} has format version {found}, and this combiner reads up to {VERSION}; \
             use a newer combiner"
        )));
    }
    Ok(())
}

pub fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::bad_data(format!(
        "the ledger file {file} is damaged ({cause}); restore it from a backup, or pack to \
         another -opath"
    ))
}
