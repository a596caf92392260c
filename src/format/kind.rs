//! What may share an output, and what the user can say about it.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How the sources in an output are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Lines of text.
    Text,
    /// Bytes, joined as they are and never cut.
    Raw,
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
    pub const COMPRESSING: [Self; 6] = [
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
    pub fn levels(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::Gzip | Self::Deflate | Self::Bzip2 => Some(1..=9),
            Self::Zstd => Some(1..=19),
            Self::None | Self::Snappy | Self::Lz4 => None,
        }
    }

    pub(super) fn default_level(self) -> i32 {
        match self {
            Self::Gzip | Self::Deflate => 4,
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

/// The user's choices about formats. The default recognises each file and keeps its codec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormatOptions {
    /// Treat every file as this format, or put every file whole into this container.
    pub format: Option<Format>,
    /// The outputs' codec.
    pub compress: Option<Codec>,
    /// The codec's level.
    pub level: Option<i32>,
    /// Whether CSV files have a header.
    pub header: Option<bool>,
    /// How many lines a CSV header takes, titles above it included.
    pub header_lines: Option<usize>,
}

/// Sources share an output only if their kinds are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind {
    /// How they are joined.
    pub format: Format,
    /// The output's codec.
    pub codec: Codec,
    /// Whatever else must agree, such as columns or a schema, as text that a person can compare.
    /// `None` if nothing must, or in a guess from a file's name.
    pub signature: Option<Arc<str>>,
}

impl Kind {
    /// A kind with no codec and no signature.
    pub const fn plain(format: Format) -> Self {
        Self {
            format,
            codec: Codec::None,
            signature: None,
        }
    }

    /// Whether an output's size follows from its sources' listed sizes, give or take terminators.
    pub fn is_predictable(&self) -> bool {
        self.codec == Codec::None
            && !self.format.merges_records()
            && self.format != Format::Sequence
    }

    /// False if the file alone does not tell how to read it, so that it waits for
    /// [`settle`](super::settle).
    pub fn is_settled(&self) -> bool {
        !(self.format == Format::Parquet && super::records::lacks_codec(self))
    }

    /// What readers expect an output's name to end in, such as `.csv.gz`.
    pub fn extension(&self) -> String {
        match self.format {
            Format::Parquet => ".parquet".into(),
            Format::Orc => ".orc".into(),
            Format::Avro => ".avro".into(),
            Format::SequenceFile | Format::Sequence => ".seq".into(),
            _ => String::new(),
        }
    }
}

impl Format {
    /// Whether outputs keep their sources' records but not their bytes.
    pub fn merges_records(self) -> bool {
        matches!(
            self,
            Self::Parquet | Self::Orc | Self::Avro | Self::SequenceFile
        )
    }

    /// Whether outputs hold each source whole and by name.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Sequence | Self::Har)
    }

    /// Whether a source over the cap can be spread over several outputs.
    pub fn can_cut(self) -> bool {
        self != Self::Raw && !self.is_container()
    }
}
