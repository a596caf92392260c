//! A SequenceFile of whole files: each key is a path as `Text`, each value a `BytesWritable`.
//!
//! Places count records, one for each file.

use std::io::Read;

use crate::format::records::sequence::Runs;
use crate::format::records::sequence::wire::{self, Compression};
use crate::format::records::synced::{self, Gapped};
use crate::format::records::{cursor, detailed};
use crate::format::{Assembler, Block, Codec, FormatOptions, Input, Merger, Piece, Place, codec};
use crate::{Error, Result};

/// A piece's detail: its source's relative path.
pub struct Key(pub Vec<u8>);

pub struct Members {
    pub codec: Codec,
    pub level: Option<i32>,
}

impl Members {
    fn records(pieces: &[Piece]) -> Gapped {
        let mut block = Gapped::with_capacity(pieces.iter().map(|p| p.data.len() + 100).sum());
        let mut key = Vec::new();
        for (piece, Key(path)) in detailed(pieces) {
            key.clear();
            wire::write_text(&mut key, path);
            wire::sync_if_due(&mut block, Compression::None);
            let length = |bytes: usize| (bytes as u32).to_be_bytes();
            block.data.extend(length(key.len() + 4 + piece.data.len()));
            block.data.extend(length(key.len()));
            block.data.extend(&key);
            block.data.extend(length(piece.data.len()));
            block.data.extend_from_slice(&piece.data);
        }
        block
    }

    fn compressed_block(&self, pieces: &[Piece]) -> Result<Gapped> {
        let mut sections: [Vec<u8>; 4] = Default::default();
        let [key_lengths, keys, value_lengths, values] = &mut sections;
        for (piece, Key(path)) in detailed(pieces) {
            let start = keys.len();
            wire::write_text(keys, path);
            wire::write_vint(key_lengths, keys.len() - start);
            wire::write_vint(value_lengths, 4 + piece.data.len());
            values.extend((piece.data.len() as u32).to_be_bytes());
            values.extend_from_slice(&piece.data);
        }
        let mut block = Gapped::default();
        wire::sync_if_due(&mut block, Compression::Block);
        wire::write_vint(&mut block.data, pieces.len());
        for section in sections {
            let stored = codec::compress(self.codec, self.level, &section)?;
            wire::write_text(&mut block.data, &stored);
        }
        Ok(block)
    }
}

impl Merger for Members {
    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let mut block = match self.codec {
            Codec::None => Self::records(pieces),
            _ => self.compressed_block(pieces)?,
        };
        block.records = pieces.len() as u64;
        Ok(block.into_block())
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(synced::start(wire::write_header(
            "org.apache.hadoop.io.Text",
            "org.apache.hadoop.io.BytesWritable",
            self.codec,
        )))
    }
}

/// As [`format::restore`](crate::format::restore).
pub fn restore(
    output: &Input,
    places: &[&Place],
    each: &mut dyn FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut runs = Runs::open(output, &FormatOptions::default(), false)?;
    let (mut wanted, mut at) = (places.iter().enumerate().peekable(), 0);
    while let Some((_, place)) = wanted.peek() {
        let next = place.offset;
        let missing = || Error::bad_data("it ends before its last member");
        let (records, run) = runs.next_run(u64::MAX)?.ok_or_else(missing)?;
        if next.saturating_sub(at) >= records {
            at += records;
            continue;
        }
        let mut visit = |_key: &[u8], mut value: &[u8]| {
            cursor::bytes(&mut value, 4)?;
            while let Some((index, _)) = wanted.next_if(|(_, place)| place.offset == at) {
                each(index, &mut &*value)?;
            }
            at += 1;
            Ok(())
        };
        if let (Compression::Block, Some(codec)) = (runs.header.compression, runs.header.codec) {
            wire::each_in_block(codec, &run, visit)?;
        } else {
            let mut rest = &run[..];
            for _ in 0..records {
                let (key, value) = wire::read_record(&mut rest)?;
                visit(key, value)?;
            }
        }
    }
    Ok(())
}
