//! What may share an output.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choices::{Codec, Format};
use super::text::csv;
use super::{Heading, Signature};

/// Sources share an output only if their kinds are equal, or one [fits](Kind::fits) the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind {
    /// How they are joined.
    pub format: Format,
    /// The output's codec.
    pub codec: Codec,
    /// Whatever else must agree, such as columns or a schema. `None` if nothing must, or in a
    /// guess from a file's name.
    pub signature: Option<Arc<Signature>>,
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

    /// The same format and codec, with another signature.
    pub(super) fn signed(&self, signature: Option<Signature>) -> Self {
        let signature = signature.map(Arc::new);
        Self { signature, ..*self }
    }

    pub(super) fn table(&self) -> Option<&csv::Signature> {
        match self.signature.as_deref()? {
            Signature::Table(table) => Some(table),
            _ => None,
        }
    }

    /// Whether this is CSV, TSV, or other text that has a header.
    pub fn is_table(&self) -> bool {
        self.format.is_table() || self.table().is_some()
    }

    /// How a table starts, if that is known.
    pub fn heading(&self) -> Option<Heading> {
        self.table()?.heading()
    }

    /// False if the file alone does not tell how to read it, so that it waits for
    /// [`settle`](super::settle).
    pub fn is_settled(&self) -> bool {
        self.table().is_none_or(csv::Signature::is_settled)
    }

    /// Whether this is a table with no rows and no header. It [fits](Self::fits) any other table,
    /// so it should start an output only if there is none.
    pub fn is_blank(&self) -> bool {
        self.table().is_some_and(csv::Signature::is_blank)
    }

    fn is_joined_like(&self, other: &Self) -> bool {
        (self.format, self.codec) == (other.format, other.codec)
    }

    /// Whether a source of this kind, as it is opened, can go into an output of kind `output`.
    pub fn fits(&self, output: &Self) -> bool {
        let signatures = self.signature.as_deref().zip(output.signature.as_deref());
        self == output
            || self.is_joined_like(output)
                && (self.is_blank() || signatures.is_some_and(|(own, output)| own.fits(output)))
    }

    /// Whether [`settle`](super::settle) may yet give this kind and `other` one output.
    pub fn may_join(&self, other: &Self) -> bool {
        let signatures = self.signature.as_deref().zip(other.signature.as_deref());
        self.is_joined_like(other)
            && (!self.is_settled() || signatures.is_some_and(|(a, b)| a.unite(b).is_some()))
    }

    /// The metadata keys that keep this kind apart from `other`, if nothing else does.
    pub fn differing_keys(&self, other: &Self) -> Vec<String> {
        match (&self.signature, &other.signature) {
            (Some(own), Some(theirs)) if self.is_joined_like(other) => own.differing_keys(theirs),
            _ => Vec::new(),
        }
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
