//! Where a source lies in an output, and how to get it back exactly.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// What was done to a source on its way in. These fields go into its record in the manifest.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub struct Edits {
    /// Bytes dropped from its start: a byte-order mark, a header.
    #[serde(
        default,
        skip_serializing_if = "Bytes::is_empty",
        with = "crate::spell::bytes"
    )]
    pub dropped: Bytes,
    /// Bytes dropped from its end: a footer.
    #[serde(
        default,
        skip_serializing_if = "Bytes::is_empty",
        with = "crate::spell::bytes"
    )]
    pub footer: Bytes,
    /// Bytes added at its end: a line terminator.
    #[serde(
        default,
        skip_serializing_if = "Bytes::is_empty",
        with = "crate::spell::bytes"
    )]
    pub added: Bytes,
    /// The source is UTF-16 and the output UTF-8. `dropped` and `footer` are as the source spells them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub utf16: Option<Utf16>,
    /// What its CSV rows ended in, if the output's end in something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_ends: Option<Arc<LineEnds>>,
}

impl PartialEq for Edits {
    fn eq(&self, other: &Self) -> bool {
        // With AVX-512, glibc's `memcmp` stalls on the unmapped address of an empty slice.
        let same = |a: &Bytes, b: &Bytes| a.len() == b.len() && (a.is_empty() || a == b);
        let Self {
            dropped,
            footer,
            added,
            utf16,
            line_ends,
        } = self;
        same(dropped, &other.dropped)
            && same(footer, &other.footer)
            && same(added, &other.added)
            && (utf16, line_ends) == (&other.utf16, &other.line_ends)
    }
}

/// The byte order of UTF-16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Utf16 {
    /// Little-endian, as Windows saves it.
    Le,
    /// Big-endian.
    Be,
}

/// A line terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineEnd {
    /// Unix's.
    Lf,
    /// Windows'.
    Crlf,
    /// Classic Mac OS's.
    Cr,
    /// What Windows makes of a CRLF that is written in text mode.
    Crcrlf,
}

impl LineEnd {
    pub(super) fn spelling(self) -> &'static [u8] {
        match self {
            Self::Lf => b"\n",
            Self::Crlf => b"\r\n",
            Self::Cr => b"\r",
            Self::Crcrlf => b"\r\r\n",
        }
    }

    pub(super) fn bytes(self) -> Bytes {
        Bytes::from_static(self.spelling())
    }
}

/// A CSV source's own row terminators, and what it takes to find the rows again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineEnds {
    /// What separates cells.
    pub separator: char,
    /// Whether a backslash escapes a quote.
    pub backslash: bool,
    /// Whether quotes are data like any other character.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unquoted: bool,
    /// Each terminator in turn, with the number of rows that it ends.
    pub runs: Vec<(LineEnd, u64)>,
}

impl Edits {
    /// Whether bytes between the edges were changed.
    pub(crate) fn converts(&self) -> bool {
        self.utf16.is_some() || self.line_ends.is_some()
    }

    /// Takes in the edits of the piece that follows in the same output. Returns false if the two
    /// cannot be told as one, and then each gets a record of its own.
    pub fn absorb(&mut self, next: &Self) -> bool {
        // A converted piece is turned back in memory, so it must stay as small as it is.
        let converted = self.converts() || next.converts();
        let between = [&self.added, &self.footer, &next.dropped];
        let seamless = between.iter().all(|bytes| bytes.is_empty()) && !converted;
        if seamless {
            (self.added, self.footer) = (next.added.clone(), next.footer.clone());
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
