//! Making the records of a new SequenceFile.

use super::wire::{self, Compression};
use crate::Result;
use crate::format::records::synced::Gapped;
use crate::format::{Block, Codec, codec};

/// A value's class, which says how its length is spelled.
#[derive(Clone, Copy)]
pub enum Class {
    Bytes,
    Text,
}

/// One block in the making. Any codec but `None` makes it a compressed block.
pub struct Records {
    codec: Codec,
    level: Option<i32>,
    class: Class,
    block: Gapped,
    /// The keys' lengths, the keys, the values' lengths and the values, to be compressed.
    sections: [Vec<u8>; 4],
    value_length: Vec<u8>,
}

impl Records {
    pub fn new(class: Class, codec: Codec, level: Option<i32>, likely_size: usize) -> Self {
        let plain_size = if codec == Codec::None { likely_size } else { 0 };
        Self {
            codec,
            level,
            class,
            block: Gapped::with_capacity(plain_size),
            sections: Default::default(),
            value_length: Vec::new(),
        }
    }

    /// `key` is as its class spells it, and `value` is bare.
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        let int = |length: usize| (length as u32).to_be_bytes();
        self.value_length.clear();
        match self.class {
            Class::Bytes => self.value_length.extend(int(value.len())),
            Class::Text => wire::write_vint(&mut self.value_length, value.len()),
        }
        let spelled_length = self.value_length.len() + value.len();
        let values = if self.codec == Codec::None {
            wire::sync_if_due(&mut self.block, Compression::None);
            let data = &mut self.block.data;
            data.extend(int(key.len() + spelled_length));
            data.extend(int(key.len()));
            data.extend_from_slice(key);
            data
        } else {
            let [key_lengths, keys, value_lengths, values] = &mut self.sections;
            wire::write_vint(key_lengths, key.len());
            keys.extend_from_slice(key);
            wire::write_vint(value_lengths, spelled_length);
            values
        };
        values.extend_from_slice(&self.value_length);
        values.extend_from_slice(value);
        self.block.records += 1;
    }

    pub fn finish(self) -> Result<Block> {
        let mut block = self.block;
        if self.codec != Codec::None && block.records > 0 {
            wire::sync_if_due(&mut block, Compression::Block);
            wire::write_vint(&mut block.data, block.records as usize);
            for section in self.sections {
                let stored = codec::compress(self.codec, self.level, &section)?;
                wire::write_text(&mut block.data, &stored);
            }
        }
        Ok(block.into_block())
    }
}
