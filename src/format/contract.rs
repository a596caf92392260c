//! What the writer needs of a format.
//!
//! A [`Source`] yields [`Piece`]s. A [`Merger`] encodes runs of pieces into [`Block`]s, on any
//! thread. An [`Assembler`] puts blocks into one output, in order. The writer keeps the cap: when a
//! block would not fit, it encodes fewer pieces or starts another output. Pieces and blocks are
//! made in the same way whatever the thread count, so the same input gives the same bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Edits, Kind, Span, Stored};
use crate::memory::Lease;
use crate::{Error, ErrorKind, Result};

/// Which part of a source to read, and how.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// The part that no output holds yet, as in [`Piece::span`].
    /// Its ends are ends of pieces that an earlier run took from this file, which may have grown.
    pub wanted: Span,
    /// The source may go to several outputs, so each piece must end where a record ends.
    /// The value is the cap: a longer record can fail the source at once.
    pub cut_under: Option<u64>,
    /// Someone has the file open for writing. Lines of text stop at the last line end; any other
    /// format fails with [`Changed`](crate::ErrorKind::Changed).
    pub growing: bool,
    /// The source is to be removed, so every line of JSON is parsed, and not only the last.
    pub thorough: bool,
    /// Only a file that is known to be a run of records is taken. Any other is
    /// [`Refused`](crate::ErrorKind::Refused).
    pub records_only: bool,
    /// A file may be taken even if its content says that a table format wrote it.
    pub not_managed: bool,
    /// What an earlier look at this file found, after [`settle`](super::settle).
    pub known: Option<&'a Kind>,
    /// Where large pieces and decoding get their memory, if not from a budget of the usual size.
    pub lease: Option<&'a Arc<Lease>>,
}

impl Reading<'_> {
    /// All of a closed file that nobody has looked at.
    pub const WHOLE: Self = Self {
        wanted: Span::WHOLE,
        cut_under: None,
        growing: false,
        thorough: false,
        records_only: false,
        not_managed: true,
        known: None,
        lease: None,
    };

    pub(super) fn lease(self) -> Arc<Lease> {
        self.lease.cloned().unwrap_or_else(Lease::by_default)
    }

    /// For formats of which no part can be taken while the file is being written.
    pub(super) fn require_closed(self) -> Result<()> {
        if self.growing {
            return Err(Error::new(ErrorKind::Changed, "it is open for writing"));
        }
        Ok(())
    }
}

/// One opened input file. Errors in its content are [`BadData`](crate::ErrorKind::BadData) and
/// give the cause without the path, which the writer adds.
pub trait Source: Send {
    /// The sources that this one may share an output with. A later piece can change it.
    fn kind(&self) -> &Kind;

    /// Whether it is decompressed as it is read, and so takes more room than it does on disk.
    fn expands(&self) -> bool {
        false
    }

    /// The merger for outputs whose first source is this one.
    fn merger(&self) -> Result<Arc<dyn Merger>>;

    /// The next piece. The first call gives one even if the source is empty.
    /// Memory stays bounded however large the source is.
    fn next_piece(&mut self) -> Result<Option<Piece>>;

    /// Called after the last piece: what was read, and whether a last line was held back.
    fn finish(self: Box<Self>) -> Result<Stored>;
}

/// A stretch of one source. The spans of a source's pieces follow each other without gaps.
#[derive(Clone, Default)]
pub struct Piece {
    /// Where it lies in the source: in decompressed bytes, or in records if the format merges them.
    pub span: Range<u64>,
    /// CRC-32 of the bytes that `extract` gives back for `span`; 0 where it gives none.
    pub crc: u32,
    /// The bytes to encode. Their length is the piece's weight when the writer estimates.
    pub data: Bytes,
    /// How far it moves the position in the output: [`Place::length`](super::Place::length).
    pub extent: u64,
    /// How `data` differs from the source. `edits.added` is written after `data`.
    pub edits: Edits,
    /// Whatever else the format's merger needs.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

/// Encoded pieces, ready for any output of their merger.
#[derive(Default)]
pub struct Block {
    /// The encoded bytes.
    pub chunks: Vec<Bytes>,
    /// CRC-32 of all the chunks together, if it is known for less than it costs to read them.
    pub crc: Option<u32>,
    /// Whatever else the format's assembler needs.
    pub detail: Option<Box<dyn Any + Send>>,
}

impl Block {
    /// The length of all the chunks.
    pub fn size(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.len() as u64).sum()
    }
}

/// Where a piece may be cut.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// As the other, except that the lines of a log's entry, such as a stack trace, stay together.
    BetweenEntries,
    BetweenRecords,
}

/// Joins sources of one [`Kind`].
pub trait Merger: Send + Sync {
    /// About how many stored bytes of sources make a good block. It must not depend on the machine.
    fn block_bytes(&self) -> u64 {
        1 << 20
    }

    /// Whether a block is just its pieces end to end, so that small blocks cost nothing.
    fn is_verbatim(&self) -> bool;

    /// Brings a piece in line with the output, such as its line ends. Called once per piece.
    fn adapt(&self, _piece: &mut Piece) -> Result<()> {
        Ok(())
    }

    /// Encodes one or more pieces. On [`BadData`](crate::ErrorKind::BadData) the writer finds the
    /// source at fault by encoding each alone.
    fn encode(&self, pieces: &[Piece]) -> Result<Block>;

    /// Decodes a piece, if its source has left that to [`encode`](Self::encode).
    fn check(&self, _piece: &Piece) -> Result<()> {
        Ok(())
    }

    /// Cuts an adapted piece at the last record end within `limit` bytes of its data, or failing
    /// that at the first one. `None` if there is no record end inside it.
    fn split(&self, _piece: &Piece, _limit: u64, _how: Cut) -> Option<(Piece, Piece)> {
        None
    }

    /// Starts an output.
    fn start(&self) -> Result<Box<dyn Assembler>>;
}

/// Builds one output.
pub trait Assembler: Send {
    /// A close upper bound on the finished output's size, header and footer included, if `block`
    /// were its last. Exact for verbatim formats. `u64::MAX` if it must go to another output.
    fn size_with(&self, block: &Block) -> u64;

    /// Adds a block, after the header if it is the first. Returns the position of its first piece:
    /// [`Place::offset`](super::Place::offset).
    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64>;

    /// Writes the footer. At least one block has been added.
    fn finish(self: Box<Self>, out: &mut dyn Out) -> Result<()>;
}

/// Where an output's bytes go.
pub trait Out {
    /// Appends `chunks`, whose CRC-32 together is `crc` if that is known.
    fn put(&mut self, chunks: &[Bytes], crc: Option<u32>) -> Result<()>;
}

impl Out for Vec<u8> {
    fn put(&mut self, chunks: &[Bytes], _crc: Option<u32>) -> Result<()> {
        chunks
            .iter()
            .for_each(|chunk| self.extend_from_slice(chunk));
        Ok(())
    }
}
