//! Putting stripes end to end, and writing the tail that describes them.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{bytes as bytes_field, message as message_field};

use super::chunks::Chunking;
use super::proto::{Footer, PostScript, Statistics, Stripe, StripeStatistics};
use super::statistics::Totals;
use super::{Copied, MAGIC, Table, decode};
use crate::Result;
use crate::format::records::{METADATA_LIMIT, detailed};
use crate::format::{Assembler, Block, Merger, Out, Piece};

/// The fields of a footer, and of the metadata before it, that list things.
const FOOTER_STRIPES: u32 = 3;
const FOOTER_STATISTICS: u32 = 7;
const METADATA_STRIPES: u32 = 1;

pub struct Stacker(pub Arc<Table>);

/// What the tail must say about some stripes.
#[derive(Default)]
struct Listing {
    /// With offsets from the start of the first.
    stripes: Vec<Stripe>,
    /// Encoded as in the tail.
    statistics: Vec<u8>,
    totals: Totals,
    /// Readers size their buffers by it, so the largest serves for all.
    block_size: u64,
}

impl Merger for Stacker {
    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let (mut chunks, mut listing, mut offset) = (Vec::new(), Listing::default(), 0);
        for (piece, copied) in detailed::<Copied>(pieces) {
            let StripeStatistics { columns } = decode(copied.statistics.clone())?;
            listing
                .totals
                .add(&match columns.len() == self.0.footer.types.len() {
                    true => Totals::Known(columns),
                    false => Totals::Unknown,
                });
            bytes_field::encode(
                METADATA_STRIPES,
                &copied.statistics,
                &mut listing.statistics,
            );
            listing.stripes.push(Stripe {
                offset,
                ..copied.stripe
            });
            listing.block_size = listing.block_size.max(copied.block_size);
            offset += piece.data.len() as u64;
            chunks.push(piece.data.clone());
        }
        Ok(Block {
            chunks,
            crc: None,
            detail: Some(Box::new(listing)),
        })
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(Box::new(Stack {
            table: self.0.clone(),
            chunking: Chunking::of(&self.0.postscript)?,
            size: MAGIC.len() as u64,
            started: false,
            rows: 0,
            stripes: Vec::new(),
            statistics: Vec::new(),
            totals: Totals::NoStripes,
        }))
    }
}

struct Stack {
    table: Arc<Table>,
    chunking: Chunking,
    size: u64,
    started: bool,
    rows: u64,
    /// Both encoded as in the tail.
    stripes: Vec<u8>,
    statistics: Vec<u8>,
    totals: Totals,
}

fn listing_of(block: &Block) -> &Listing {
    let listing = block.detail.as_ref().and_then(|any| any.downcast_ref());
    listing.expect("blocks come from `Stacker`")
}

impl Stack {
    fn placed(&self, listing: &Listing) -> Vec<u8> {
        let mut encoded = Vec::new();
        for stripe in &listing.stripes {
            let offset = self.size + stripe.offset;
            let placed = Stripe { offset, ..*stripe };
            message_field::encode(FOOTER_STRIPES, &placed, &mut encoded);
        }
        encoded
    }

    /// The footer, but for its list of stripes.
    fn footer(&self, totals: &Totals, content_length: u64, rows: u64) -> Vec<u8> {
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(content_length),
            rows: Some(rows),
            ..self.table.footer.clone()
        };
        let mut encoded = footer.encode_to_vec();
        let no_values = Statistics {
            values: Some(0),
            has_null: Some(false),
            ..Statistics::default()
        };
        let columns = match totals {
            Totals::Known(columns) => &columns[..],
            Totals::NoStripes => &vec![no_values; footer.types.len()],
            Totals::Unknown => &[],
        };
        message_field::encode_repeated(FOOTER_STATISTICS, columns, &mut encoded);
        encoded
    }

    fn postscript(&self, metadata: u64, footer: u64, block_size: u64) -> Vec<u8> {
        let postscript = PostScript {
            footer_length: Some(footer),
            metadata_length: Some(metadata),
            compression_block_size: Some(block_size),
            magic: Some(MAGIC.into()),
            ..self.table.postscript.clone()
        };
        let mut encoded = postscript.encode_to_vec();
        encoded.push(encoded.len() as u8);
        encoded
    }
}

impl Assembler for Stack {
    fn size_with(&self, block: &Block) -> u64 {
        let listing = listing_of(block);
        let mut totals = self.totals.clone();
        totals.add(&listing.totals);
        let content = self.size + block.size();
        let stripes = self.stripes.len() + self.placed(listing).len();
        let footer = stripes + self.footer(&totals, content, u64::MAX).len();
        let metadata = self.statistics.len() + listing.statistics.len();
        let [footer, metadata] = [footer, metadata].map(|n| self.chunking.written_size(n as u64));
        if footer.max(metadata) > METADATA_LIMIT {
            return u64::MAX;
        }
        let block_size = self.chunking.block_size.max(listing.block_size);
        content + metadata + footer + self.postscript(metadata, footer, block_size).len() as u64
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        if !std::mem::replace(&mut self.started, true) {
            out.put(&[MAGIC.into()], None)?;
        }
        out.put(&block.chunks, block.crc)?;
        let (listing, first_row) = (listing_of(&block), self.rows);
        self.stripes.extend(self.placed(listing));
        self.statistics.extend(&listing.statistics);
        self.totals.add(&listing.totals);
        self.chunking.block_size = self.chunking.block_size.max(listing.block_size);
        self.size += block.size();
        self.rows += listing.stripes.iter().map(|s| s.rows).sum::<u64>();
        Ok(first_row)
    }

    fn finish(mut self: Box<Self>, out: &mut dyn Out) -> Result<()> {
        // Readers match statistics to stripes by position, so it is all or none.
        if matches!(self.totals, Totals::Unknown) {
            self.statistics.clear();
        }
        let mut footer = self.footer(&self.totals, self.size, self.rows);
        footer.append(&mut self.stripes);
        let metadata = self.chunking.write(std::mem::take(&mut self.statistics));
        let footer = self.chunking.write(footer);
        let lengths = (metadata.len() as u64, footer.len() as u64);
        let postscript = self.postscript(lengths.0, lengths.1, self.chunking.block_size);
        out.put(&[metadata, footer, Bytes::from(postscript)], None)
    }
}
