//! Hadoop's framing of Snappy and LZ4, which neither codec's own tools read.
//!
//! A block is its content's length, then chunks until that much content has come. A chunk is its
//! stored length, then raw Snappy or LZ4. Lengths are 32-bit big-endian. There is no checksum.

use std::io::{BufRead, Cursor, Read};

use super::damage::{cut_short, damaged};
use crate::Result;
use crate::format::Codec;

/// Hadoop decodes each chunk in buffers of 256 KiB, and one that did not shrink must fit too.
const WRITTEN_CHUNK: usize = 192 << 10;

/// The longest chunk read, stored or expanded.
const LONGEST_CHUNK: usize = 64 << 20;

/// LZ4 spends a byte on each 255 bytes of a match, and Snappy more.
const GREATEST_RATIO: usize = 255;

pub fn compress(codec: Codec, content: &[u8]) -> Vec<u8> {
    let mut stored = Vec::with_capacity(content.len() / 2);
    for chunk in content.chunks(WRITTEN_CHUNK) {
        let packed = match codec {
            Codec::Snappy => (snap::raw::Encoder::new().compress_vec(chunk))
                .expect("a chunk is far below Snappy's limit"),
            _ => lz4_flex::block::compress(chunk),
        };
        stored.extend((chunk.len() as u32).to_be_bytes());
        stored.extend((packed.len() as u32).to_be_bytes());
        stored.extend(packed);
    }
    if content.is_empty() {
        stored.extend(0u32.to_be_bytes());
    }
    stored
}

pub struct Blocks<R> {
    codec: Codec,
    stored: R,
    left_in_block: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> Blocks<R> {
    pub fn new(codec: Codec, stored: R) -> Self {
        Self {
            codec,
            stored,
            left_in_block: 0,
            chunk: Cursor::default(),
        }
    }

    pub fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.left_in_block > 0 {
                self.chunk = Cursor::new(self.next_chunk()?);
            } else if self.stored.fill_buf()?.is_empty() {
                break;
            } else {
                self.left_in_block = self.length()?;
            }
        }
        Ok(self.chunk.read(into)?)
    }

    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let length = self.length()?;
        if length > LONGEST_CHUNK {
            return Err(damaged(self.codec, "a chunk claims to be over 64 MB"));
        }
        let packed = self.exactly(length)?;
        let most = (self.left_in_block.min(LONGEST_CHUNK)).min(length * GREATEST_RATIO);
        let mut content = vec![0; most];
        let written = match self.codec {
            Codec::Snappy => (snap::raw::Decoder::new().decompress(&packed, &mut content))
                .map_err(|cause| damaged(self.codec, cause))?,
            _ => lz4_flex::block::decompress_into(&packed, &mut content)
                .map_err(|cause| damaged(self.codec, cause))?,
        };
        content.truncate(written);
        self.left_in_block -= written;
        Ok(content)
    }

    fn length(&mut self) -> Result<usize> {
        let bytes = self.exactly(4)?;
        Ok(bytes.iter().fold(0, |sum, &byte| sum << 8 | byte as usize))
    }

    fn exactly(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if (self.stored.by_ref().take(length as u64)).read_to_end(&mut bytes)? < length {
            return Err(cut_short(self.codec));
        }
        Ok(bytes)
    }
}
