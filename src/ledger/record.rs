//! What a manifest says about outputs and their sources. See docs/manifest.md.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::format::{Codec, Edits, Format, Heading, Place, Span};
use crate::storage::Version;
use crate::{Result, names};

/// Why an output was written, which decides what its absence means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// If it goes, its sources are packed again.
    #[default]
    Packed,
    /// It took the place of its sources.
    InPlace,
    /// It is for a consumer, so its sources stay delivered when it is taken away.
    Delivered,
    /// Recovery found an output of its swap gone or changed, and someone may have taken that.
    Unconfirmed,
    /// It is no file: its sources' content is known to be in the destination by other ways.
    Known,
}

impl Purpose {
    /// Whether its sources count as packed even if it is missing.
    pub fn outlasts_file(self) -> bool {
        !matches!(self, Self::Packed | Self::InPlace)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputRecord {
    /// Relative to the output root.
    #[serde(with = "crate::spell::path")]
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub purpose: Purpose,
    /// When it was found to have been packed in its turn, in seconds since 1970.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub etag: Option<String>,
    /// For [`Purpose::Known`], the ids of the outputs that hold the content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_by: Vec<String>,
}

impl OutputRecord {
    /// The record that [`Purpose::Known`] sources follow.
    pub fn known(held_by: Vec<String>) -> Self {
        Self {
            path: names::LEDGER.into(),
            id: names::fresh_id(),
            size: 0,
            crc32: 0,
            format: Format::Raw,
            codec: Codec::None,
            heading: None,
            purpose: Purpose::Known,
            superseded: None,
            etag: None,
            held_by,
        }
    }

    /// Whether a file should be at its path, unless someone has taken it.
    pub fn has_file(&self) -> bool {
        self.superseded.is_none() && self.purpose != Purpose::Known
    }
}

/// The directory of the sources that follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DirRecord {
    #[serde(rename = "dir", with = "crate::spell::path")]
    pub uri: OsString,
    /// Where `extract` puts them.
    #[serde(with = "crate::spell::path")]
    pub relative: PathBuf,
    /// Not everyone could reach it, so its files' modes do not say who could read them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: bool,
    /// Its file id, which tells it from another directory that takes its place for a while.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<u64>,
}

/// Which files a source's record can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    /// The file with its id, or else the one with its name.
    Kept,
    /// Only the file with its id: a crash left open whether it was disposed of.
    Unsure,
    /// None: it has been disposed of.
    Gone,
}

/// A source, or a span of one.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceRecord {
    pub name: OsString,
    /// As it was read.
    pub version: Version,
    pub etag: Option<String>,
    pub mode: u32,
    /// Of the whole file as stored.
    pub crc32: u32,
    /// As in [`Fingerprint`].
    pub sample: Option<u32>,
    pub span: Span,
    /// The source went on after the span.
    pub more: bool,
    /// Of the span, as `extract` gives it back.
    pub span_crc32: u32,
    /// As in [`Place`].
    pub offset: u64,
    pub length: u64,
    pub edits: Option<Box<Edits>>,
    pub presence: Presence,
    /// It was an output itself.
    pub was_output: bool,
    pub seen: Option<Box<Seen>>,
    /// Since when its directory has been away, in seconds since 1970.
    pub away_since: Option<i64>,
}

/// The file that was last found to start with a source's bytes: it was touched, renamed, copied
/// or compressed, or it grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "crate::spell::path")]
    pub dir: OsString,
    #[serde(with = "crate::spell::path")]
    pub name: OsString,
    pub version: Version,
    /// Set if it has them compressed: the size of its content, counted up to one byte beyond them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_size: Option<u64>,
}

impl SourceRecord {
    /// All of a file, stored as it is at the start of an output.
    pub fn whole(name: OsString, version: Version, mode: u32, crc32: u32) -> Self {
        Self {
            name,
            version,
            etag: None,
            mode,
            crc32,
            sample: None,
            span: Span {
                end: version.size,
                ..Span::WHOLE
            },
            more: false,
            span_crc32: crc32,
            offset: 0,
            length: version.size,
            edits: None,
            presence: Presence::Kept,
            was_output: false,
            seen: None,
            away_since: None,
        }
    }

    pub fn is_gone(&self) -> bool {
        self.presence == Presence::Gone
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            size: self.version.size,
            crc32: self.crc32,
            sample: self.sample,
        }
    }

    /// As [`Seen::content_size`].
    pub fn content_size(&self) -> Option<u64> {
        self.seen.as_ref()?.content_size
    }

    pub fn place(&self) -> Place {
        Place {
            offset: self.offset,
            length: self.length,
            edits: self.edits.as_deref().cloned().unwrap_or_default(),
        }
    }

    /// The directory, name and version under which the source was last seen.
    pub fn latest<'a>(&'a self, dir: &'a DirRecord) -> (&'a OsStr, &'a OsStr, Version) {
        match &self.seen {
            Some(seen) => (&seen.dir, &seen.name, seen.version),
            None => (&dir.uri, &self.name, self.version),
        }
    }
}

/// Spans of sources that the destination has, although no output's record names them.
pub struct Known {
    pub output: OutputRecord,
    pub sources: Vec<(DirRecord, SourceRecord)>,
}

/// An output comes before its sources.
pub enum Entry<'a> {
    Output(&'a mut OutputRecord),
    Source(&'a OutputRecord, &'a DirRecord, &'a mut SourceRecord),
}

/// Takes a ledger's entries, oldest first.
pub type Visit<'a> = dyn FnMut(Entry) -> Result<()> + 'a;
