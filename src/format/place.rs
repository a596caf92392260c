//! Where a source lies in an output, and how to get it back exactly.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// What was done to a source on its way in. These fields go into its manifest line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    /// Bytes dropped from its start: a byte-order mark, a header.
    #[serde(
        default,
        skip_serializing_if = "Bytes::is_empty",
        with = "crate::spell::bytes"
    )]
    pub dropped: Bytes,
    /// Bytes added at its end: a line terminator.
    #[serde(
        default,
        skip_serializing_if = "Bytes::is_empty",
        with = "crate::spell::bytes"
    )]
    pub added: Bytes,
}

impl Edits {
    /// Takes in the edits of the piece that follows in the same output. Returns false if the two
    /// cannot be told as one, and then each gets a manifest line of its own.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let seamless = self.added.is_empty() && next.dropped.is_empty();
        if seamless {
            self.added = next.added.clone();
        }
        seamless
    }
}

/// A stretch of a source in an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Where it starts: in bytes of decompressed output, or in records if the format counts those.
    pub offset: u64,
    /// How long it is, in the same unit, with what was added.
    pub length: u64,
    /// How it differs from the source.
    pub edits: Edits,
}
