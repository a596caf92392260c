//! What must agree, beyond format and codec, between files that share an output.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::records::Signature as CopiedSignature;
use super::records::parquet::Signature as ParquetSignature;
use super::text::csv;

/// See [`Kind::signature`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Signature {
    /// The columns of delimited text.
    Table(csv::Signature),
    /// A schema that can be widened to take in others.
    Parquet(ParquetSignature),
    /// The schema of a format whose data is copied as it is encoded.
    Copied(CopiedSignature),
}

impl Signature {
    pub(super) fn fits(&self, output: &Self) -> bool {
        match (self, output) {
            (Self::Table(own), Self::Table(output)) => own.fits(output),
            _ => output.unite(self).as_ref() == Some(output),
        }
    }

    /// The signature of an output that takes files of both.
    pub(super) fn unite(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Parquet(own), Self::Parquet(other)) => own.unite(other).map(Self::Parquet),
            _ => (self == other).then(|| self.clone()),
        }
    }

    pub(super) fn differing_keys(&self, other: &Self) -> Vec<String> {
        match (self, other) {
            (Self::Parquet(own), Self::Parquet(other)) => own.differing_keys(other),
            (Self::Copied(own), Self::Copied(other)) => own.differing_keys(other),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(table) => table.fmt(f),
            Self::Parquet(parquet) => parquet.fmt(f),
            Self::Copied(copied) => copied.fmt(f),
        }
    }
}
