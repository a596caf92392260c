//! Putting row groups into an output, and writing the footer that describes them.

use std::sync::Arc;

use bytes::Bytes;

use super::field::file;
use super::footer::MAGIC;
use super::group::{Group, Indexes, Outline};
use super::notes::Extent;
use super::table::OutputTable;
use super::thrift::{I64, Struct};
use crate::Result;
use crate::format::records::METADATA_LIMIT;
use crate::format::{Assembler, Block, Out};

/// The magic, the row count, the length of the list of row groups, and the footer's.
const FRAMING: u64 = 4 + 11 + 7 + 4;

/// The row groups of a block.
#[derive(Default)]
struct Listing {
    /// Each with its stored size.
    outlines: Vec<(Outline, u64)>,
    /// The most that they add to the indexes and the footer.
    tail_size: u64,
    extent: Extent,
}

/// The block of `groups`, whose rows have this `extent`.
pub fn block(groups: Vec<Group>, extent: Extent) -> Result<Block> {
    let mut chunks = Vec::new();
    let mut listing = Listing {
        extent,
        ..Listing::default()
    };
    for group in groups {
        chunks.extend(group.stored().cloned());
        let size = group.stored_size();
        let outline = group.into_outline();
        // Offsets take more room the higher they are, and no output gets this far.
        let (start, bytes) = (1 << 46, Vec::new());
        let mut indexes = Indexes { start, bytes };
        let entry = outline.describe(start, &mut indexes)?;
        listing.tail_size += (entry.len() + indexes.bytes.len()) as u64;
        listing.outlines.push((outline, size));
    }
    Ok(Block {
        chunks,
        crc: None,
        detail: Some(Box::new(listing)),
    })
}

pub struct Output {
    table: Arc<OutputTable>,
    /// Each row group, and where it starts.
    placed: Vec<(Outline, u64)>,
    started: bool,
    size: u64,
    tail_size: u64,
    rows: u64,
    extent: Extent,
}

impl Output {
    pub fn new(table: Arc<OutputTable>) -> Self {
        Self {
            table,
            placed: Vec::new(),
            started: false,
            size: MAGIC.len() as u64,
            tail_size: FRAMING,
            rows: 0,
            extent: Extent::default(),
        }
    }

    /// The footer, without rows and row groups, if the output ended in `last`.
    fn footer(&self, last: &Listing) -> Vec<u8> {
        if self.placed.is_empty() && last.outlines.is_empty() {
            return self.table.footer(&self.table.first_extent);
        }
        let mut extent = self.extent.clone();
        extent.add(&last.extent);
        self.table.footer(&extent)
    }
}

impl Assembler for Output {
    fn size_with(&self, block: &Block) -> u64 {
        let listing: Option<&Listing> = block.detail.as_ref().and_then(|any| any.downcast_ref());
        let listing = listing.expect("blocks come from `block`");
        match self.tail_size + listing.tail_size + self.footer(listing).len() as u64 {
            tail_size if tail_size > METADATA_LIMIT => u64::MAX,
            tail_size => self.size + block.size() + tail_size,
        }
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        if !std::mem::replace(&mut self.started, true) {
            out.put(&[MAGIC.into()], None)?;
        }
        out.put(&block.chunks, block.crc)?;
        let listing = block.detail.and_then(|any| any.downcast().ok());
        let listing: Box<Listing> = listing.expect("blocks come from `block`");
        let first_row = self.rows;
        self.tail_size += listing.tail_size;
        self.extent.add(&listing.extent);
        for (outline, size) in listing.outlines {
            self.rows += outline.rows();
            self.placed.push((outline, self.size));
            self.size += size;
        }
        Ok(first_row)
    }

    fn finish(self: Box<Self>, out: &mut dyn Out) -> Result<()> {
        let (start, bytes) = (self.size, Vec::new());
        let mut indexes = Indexes { start, bytes };
        let entries = (self.placed.iter()).map(|(group, at)| group.describe(*at, &mut indexes));
        let shared = self.footer(&Listing::default());
        let mut footer = Struct::parse(&shared)?;
        footer.set_list(file::ROW_GROUPS, &entries.collect::<Result<Vec<_>>>()?);
        footer.set_number(file::ROWS, I64, self.rows);
        let mut tail = footer.encode();
        tail.extend((tail.len() as u32).to_le_bytes());
        tail.extend(MAGIC);
        out.put(&[Bytes::from(indexes.bytes), tail.into()], None)
    }
}
