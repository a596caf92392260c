//! A SequenceFile of whole files: each key is a path as `Text`, each value a `BytesWritable`.
//!
//! Places count records, one for each file.

use std::io::Read;

use crate::format::records::Decoding;
use crate::format::records::sequence::Runs;
use crate::format::records::sequence::build::{Class, Records};
use crate::format::records::sequence::wire::{self, Compression};
use crate::format::records::synced;
use crate::format::records::{cursor, detailed};
use crate::format::{Assembler, Block, Codec, FormatOptions, Input, Merger, Piece, Place};
use crate::{Error, Result};

/// A piece's detail: its source's relative path.
pub struct Key(pub Vec<u8>);

pub struct Members {
    pub codec: Codec,
    pub level: Option<i32>,
}

impl Merger for Members {
    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let size = pieces.iter().map(|piece| piece.data.len() + 100).sum();
        let mut records = Records::new(Class::Bytes, self.codec, self.level, size);
        let mut key = Vec::new();
        for (piece, Key(path)) in detailed(pieces) {
            key.clear();
            wire::write_text(&mut key, path);
            records.push(&key, &piece.data);
        }
        records.finish()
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
    let mut runs = Runs::open(output, &FormatOptions::default(), Decoding::Never)?;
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
            wire::each_in_block(codec, &run, crate::format::records::UNIT_LIMIT, visit)?;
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
