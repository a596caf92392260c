//! Choosing which row groups to re-encode, and putting row groups into an output.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::CompressionCodec;

use super::field::file;
use super::footer::MAGIC;
use super::group::{Group, Indexes, Outline};
use super::pages::{self, Pages, guarded};
use super::recode::recode;
use super::table::Table;
use super::thrift::{I64, Struct};
use crate::Result;
use crate::format::records::{METADATA_LIMIT, detailed};
use crate::format::{Assembler, Block, Merger, Out, Piece};

/// A row group is large enough as it is with this many stored bytes, or rows.
const LARGE_BYTES: u64 = 8 << 20;
const LARGE_ROWS: u64 = 1 << 20;
/// The most that a new row group takes in, which bounds the memory of its writer and its readers.
const FULL_UNCOMPRESSED: u64 = 128 << 20;
const FULL_ROWS: u64 = 4 << 20;

pub struct Compactor {
    pub table: Arc<Table>,
    /// The codec that the user asks for, if any.
    pub codec: Option<CompressionCodec>,
    pub level: Option<i32>,
}

/// The row groups of a block.
#[derive(Default)]
struct Listing {
    /// Each with its stored size.
    outlines: Vec<(Outline, u64)>,
    /// The most that they add to the indexes and the footer.
    tail_size: u64,
}

impl Compactor {
    fn may_copy(&self, group: &Group) -> bool {
        let asked = |codec| group.chunks.iter().all(|chunk| chunk.codec == codec);
        self.codec.is_none_or(asked)
    }

    /// Makes one row group of a run of them.
    fn compact(&self, run: &[&Group]) -> Result<Group> {
        let first = run[0];
        let alone = run.len() == 1 && self.may_copy(first);
        if alone && is_large(first) {
            // Decompressing finds most damage, and is cheap beside decoding.
            for chunk in &first.chunks {
                guarded(|| Pages::new(chunk)?.try_for_each(|page| page.map(drop)))?;
            }
            return Ok(first.clone());
        }
        let codecs = first.chunks.iter().map(|c| self.codec.unwrap_or(c.codec));
        let codecs = codecs.map(|codec| super::at_level(codec, self.level));
        let codecs: Vec<_> = guarded(|| codecs.collect())?;
        let recoded = recode(&self.table.schema, run, &codecs)?;
        // A row group that fits under the cap must not outgrow it.
        if alone && first.stored_size() <= recoded.stored_size() {
            return Ok(first.clone());
        }
        Ok(recoded)
    }
}

fn is_large(group: &Group) -> bool {
    group.pages_size() >= LARGE_BYTES || group.rows >= LARGE_ROWS
}

/// How many of `groups` go into the next row group.
fn run_length(groups: &[&Group]) -> usize {
    let (mut rows, mut bytes) = (0, 0u64);
    let fits = |group: &&&Group| {
        rows += group.rows;
        bytes = bytes.saturating_add(group.uncompressed());
        !is_large(group) && rows <= FULL_ROWS && bytes <= FULL_UNCOMPRESSED
    };
    groups.iter().take_while(fits).count().max(1)
}

impl Merger for Compactor {
    fn block_bytes(&self) -> u64 {
        32 << 20
    }

    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let groups: Vec<_> = detailed::<Group>(pieces).map(|(_, group)| group).collect();
        let mut stored = groups.iter().flat_map(|group| &group.chunks);
        stored.try_for_each(pages::check_headers)?;
        let (mut rest, mut chunks, mut listing) = (&groups[..], Vec::new(), Listing::default());
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(run_length(rest));
            let group = self.compact(run)?;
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

    fn start(&self) -> Result<Box<dyn Assembler>> {
        // The magic, the row count, the length of the list of row groups, and the footer's.
        let framing = 4 + 11 + 7 + 4;
        Ok(Box::new(Output {
            table: self.table.clone(),
            placed: Vec::new(),
            started: false,
            size: MAGIC.len() as u64,
            tail_size: self.table.footer.len() as u64 + framing,
            rows: 0,
        }))
    }
}

struct Output {
    table: Arc<Table>,
    /// Each row group, and where it starts.
    placed: Vec<(Outline, u64)>,
    started: bool,
    size: u64,
    tail_size: u64,
    rows: u64,
}

impl Assembler for Output {
    fn size_with(&self, block: &Block) -> u64 {
        let listing: Option<&Listing> = block.detail.as_ref().and_then(|any| any.downcast_ref());
        match self.tail_size + listing.expect("blocks come from `Compactor`").tail_size {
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
        let listing: Box<Listing> = listing.expect("blocks come from `Compactor`");
        let first_row = self.rows;
        self.tail_size += listing.tail_size;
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
        let mut footer = Struct::parse(&self.table.footer)?;
        footer.set_list(file::ROW_GROUPS, &entries.collect::<Result<Vec<_>>>()?);
        footer.set_number(file::ROWS, I64, self.rows);
        let mut tail = footer.encode();
        tail.extend((tail.len() as u32).to_le_bytes());
        tail.extend(MAGIC);
        out.put(&[Bytes::from(indexes.bytes), tail.into()], None)
    }
}
