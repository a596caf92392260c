//! Joining pieces of text, and cutting them at the cap.

use std::sync::Arc;

use bytes::Bytes;

use super::frame::Framing;
use super::restore::piece;
use super::{csv, entries, lines};
use crate::Result;
use crate::format::{Assembler, Block, Codec, Cut, Edits, Format, Kind, LineEnd, Merger, Piece};

/// From this length on, combining a piece's checksum costs less than summing it again.
const WORTH_COMBINING: usize = 16 << 10;

pub struct Joiner {
    format: Format,
    framing: Framing,
    block_bytes: u64,
    /// What every row of a CSV output ends in.
    ending: Option<LineEnd>,
    header: Bytes,
    footer: Bytes,
}

impl Joiner {
    /// For outputs whose first source was stored with `stored`, and is `table` if it is a CSV.
    pub fn new(kind: &Kind, level: Option<i32>, stored: Codec, table: Option<&csv::Table>) -> Self {
        let framing = Framing::new(kind.codec, level);
        // Compressed sources take several times their stored size in memory.
        let shrink = if stored == Codec::None { 1 } else { 4 };
        Self {
            format: kind.format,
            framing,
            block_bytes: framing.block_bytes() / shrink,
            ending: table.map(|table| table.ending),
            header: table.map(csv::Table::header).unwrap_or_default(),
            footer: Bytes::new(),
        }
    }

    pub fn ending_in(self, footer: Bytes) -> Self {
        Self { footer, ..self }
    }
}

impl Merger for Joiner {
    fn block_bytes(&self) -> u64 {
        self.block_bytes
    }

    fn is_verbatim(&self) -> bool {
        self.framing.codec == Codec::None
    }

    fn adapt(&self, piece: &mut Piece) -> Result<()> {
        let (Some(ending), Some(rows)) = (self.ending, rows_of(piece)) else {
            return Ok(());
        };
        if let Some((data, line_ends)) = rows.end_with(&piece.data, ending)? {
            piece.data = data.into();
            piece.edits.line_ends = Some(Arc::new(line_ends));
        }
        if !piece.edits.added.is_empty() {
            piece.edits.added = ending.bytes();
        }
        piece.extent = (piece.data.len() + piece.edits.added.len()) as u64;
        Ok(())
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let mut chunks = Vec::with_capacity(pieces.len());
        let parts = pieces.iter().flat_map(|p| [&p.data, &p.edits.added]);
        chunks.extend(parts.filter(|part| !part.is_empty()).cloned());
        self.framing.block(chunks, || checksum(pieces))
    }

    fn split(&self, whole: &Piece, limit: u64, how: Cut) -> Option<(Piece, Piece)> {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let (mut front, mut back) = (whole.edits.clone(), whole.edits.clone());
        let at = match rows_of(whole) {
            Some(rows) => {
                let (at, count) = rows.cut(&whole.data, limit)?;
                if let Some(line_ends) = &whole.edits.line_ends {
                    let (before, after) = line_ends.split(count);
                    (front.line_ends, back.line_ends) = (Some(before.into()), Some(after.into()));
                }
                at
            }
            None if self.format == Format::Text && how == Cut::BetweenEntries => {
                entries::cut(&whole.data, limit)?
            }
            None if self.format.can_cut() => lines::cut(&whole.data, limit)?,
            None => return None,
        };
        (front.added, front.footer, back.dropped) = Default::default();
        let part = |start, data, edits: Edits| Piece {
            detail: whole.detail.clone(),
            ..piece(start, data, edits)
        };
        let front = part(whole.span.start, whole.data.slice(..at), front);
        let back = part(front.span.end, whole.data.slice(at..), back);
        Some((front, back))
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        self.framing.start(self.header.clone(), self.footer.clone())
    }
}

fn rows_of(piece: &Piece) -> Option<csv::Rows> {
    piece.detail.as_ref()?.downcast_ref().copied()
}

/// CRC-32 of the pieces as they are written.
fn checksum(pieces: &[Piece]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    for piece in pieces {
        let (edits, length) = (&piece.edits, piece.data.len());
        let is_whole = edits.dropped.is_empty() && edits.footer.is_empty();
        if length >= WORTH_COMBINING && is_whole && !edits.converts() {
            let known = crc32fast::Hasher::new_with_initial_len(piece.crc, length as u64);
            crc.combine(&known);
        } else {
            crc.update(&piece.data);
        }
        if !edits.added.is_empty() {
            crc.update(&edits.added);
        }
    }
    crc.finalize()
}
