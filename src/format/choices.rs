//! The formats and codecs that there are.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// How the sources in an output are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Lines of text.
    Text,
    /// Bytes, joined as they are and never cut.
    Raw,
    /// Rows of cells under at most one header. The separator is recognised.
    Csv,
    /// The same as [`Csv`](Self::Csv), but named `.tsv`.
    Tsv,
    /// JSON Lines.
    Jsonl,
    /// JSON documents, one after the other and never cut.
    Json,
    /// Parquet files, merged row by row.
    Parquet,
    /// ORC files, merged stripe by stripe.
    Orc,
    /// Avro container files, merged block by block.
    Avro,
    /// Hadoop SequenceFiles, merged record by record.
    SequenceFile,
    /// Any files, each whole and under its path in a SequenceFile.
    Sequence,
    /// Any files, each whole in a Hadoop Archive.
    Har,
}

impl Format {
    /// Whether outputs keep their sources' records but not their bytes.
    pub(crate) fn merges_records(self) -> bool {
        matches!(
            self,
            Self::Parquet | Self::Orc | Self::Avro | Self::SequenceFile
        )
    }

    /// Whether places in an output are counted in records, and not in bytes.
    pub(crate) fn counts_records(self) -> bool {
        self.merges_records() || self == Self::Sequence
    }

    /// Whether this is CSV or TSV.
    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    /// Whether its files can have a header.
    pub(crate) fn may_be_table(self) -> bool {
        self.is_table() || self == Self::Text
    }

    /// Whether outputs hold each source whole and by name.
    pub(crate) fn is_container(self) -> bool {
        matches!(self, Self::Sequence | Self::Har)
    }

    /// Whether a source over the cap can be spread over several outputs.
    pub(crate) fn can_cut(self) -> bool {
        !matches!(self, Self::Raw | Self::Json) && !self.is_container()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A compression format for a whole output or source.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    /// Not compressed.
    #[default]
    None,
    /// gzip, `.gz`.
    Gzip,
    /// bzip2, `.bz2`.
    Bzip2,
    /// Zstandard, `.zst`.
    Zstd,
    /// Snappy in Hadoop's block framing, `.snappy`.
    Snappy,
    /// LZ4 in Hadoop's block framing, `.lz4`.
    Lz4,
    /// zlib, `.deflate`.
    Deflate,
}

impl Codec {
    /// Every codec but `None`.
    pub(crate) const COMPRESSING: [Self; 6] = [
        Self::Gzip,
        Self::Bzip2,
        Self::Zstd,
        Self::Snappy,
        Self::Lz4,
        Self::Deflate,
    ];

    /// The extension that readers choose it by, with its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Deflate => ".deflate",
        }
    }

    /// The levels it can be given, if it has any.
    pub(crate) fn levels(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::Gzip | Self::Deflate | Self::Bzip2 => Some(1..=9),
            Self::Zstd => Some(1..=19),
            Self::None | Self::Snappy | Self::Lz4 => None,
        }
    }

    pub(super) fn default_level(self) -> i32 {
        match self {
            Self::Gzip | Self::Deflate => 5,
            Self::Bzip2 => 9,
            _ => 3,
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
