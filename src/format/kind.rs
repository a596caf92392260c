//! What may share an output, and what the user can say about it.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::csv;
use crate::{Error, Result};

/// The most lines that a header may take.
const MOST_HEADER_LINES: usize = 1000;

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

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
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
    /// Take every line of every file as an event, as Flume does.
    pub events: Option<super::EventOptions>,
}

impl FormatOptions {
    /// Fails with [`Usage`](crate::ErrorKind::Usage) if the choices make no sense together.
    pub fn check(&self) -> Result<()> {
        (self.events.iter()).try_for_each(|events| events.decoder().map(drop))?;
        let codec = self.compress.unwrap_or_default();
        let about_header = self.header.is_some() || self.header_lines.is_some();
        let problem = match (self.level, codec.levels(), self.header_lines, self.format) {
            (Some(_), None, ..) => format!("--compress {codec} takes no level"),
            (Some(level), Some(levels), ..) if !levels.contains(&level) => {
                let (low, high) = levels.into_inner();
                format!("--compress {codec} takes a level from {low} to {high}, not {level}")
            }
            (_, _, Some(lines), _) if !(1..=MOST_HEADER_LINES).contains(&lines) => format!(
                "--header-lines takes 1 to {MOST_HEADER_LINES}; for no header pass --header no"
            ),
            (_, _, Some(_), _) if self.header == Some(false) => {
                "--header-lines contradicts --header no".into()
            }
            (.., Some(format)) if about_header && !format.is_table() => {
                format!("--header and --header-lines are for CSV and TSV, not --format {format}")
            }
            _ => return Ok(()),
        };
        Err(Error::usage(problem))
    }
}

/// Sources share an output only if their kinds are equal, or one [fits](Kind::fits) the other.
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
        self.codec == Codec::None && !self.format.counts_records()
    }

    /// False if the file alone does not tell how to read it, so that it waits for
    /// [`settle`](super::settle).
    pub fn is_settled(&self) -> bool {
        match self.format {
            Format::Csv | Format::Tsv => csv::is_settled(self),
            Format::Parquet => !super::records::lacks_codec(self),
            _ => true,
        }
    }

    /// Whether this is a table with no rows and no header. It [fits](Self::fits) any other table,
    /// so it should start an output only if there is none.
    pub fn is_blank(&self) -> bool {
        csv::is_blank(self)
    }

    /// Whether a source of this kind, as it is opened, can go into an output of kind `output`.
    pub fn fits(&self, output: &Self) -> bool {
        self == output || csv::fits(self, output) || super::records::fits(self, output)
    }

    /// What readers expect an output's name to end in, such as `.csv.gz`.
    pub fn extension(&self) -> String {
        let joined = match self.format {
            Format::Parquet => return ".parquet".into(),
            Format::Orc => return ".orc".into(),
            Format::Avro => return ".avro".into(),
            Format::SequenceFile | Format::Sequence => return ".seq".into(),
            Format::Har => return String::new(),
            Format::Text | Format::Raw => "",
            Format::Csv => ".csv",
            Format::Tsv => ".tsv",
            Format::Jsonl => ".jsonl",
            Format::Json => ".json",
        };
        [joined, self.codec.extension()].concat()
    }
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

    /// Whether outputs hold each source whole and by name.
    pub(crate) fn is_container(self) -> bool {
        matches!(self, Self::Sequence | Self::Har)
    }

    /// Whether a source over the cap can be spread over several outputs.
    pub(crate) fn can_cut(self) -> bool {
        !matches!(self, Self::Raw | Self::Json) && !self.is_container()
    }
}
