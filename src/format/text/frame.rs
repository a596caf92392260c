//! An output's compression: blocks that are compressed apart, and then put in one stream.
//!
//! gzip and zlib outputs are a single member. Each block is raw deflate that ends on a byte
//! boundary and refers to nothing before it, so blocks can follow each other. The other codecs
//! have a member per block, and never an empty one, at which some readers stop.

use bytes::Bytes;
use zlib_rs::adler32::{adler32, adler32_combine};

use crate::Result;
use crate::format::{Assembler, Block, Codec, Out, codec};

/// No name and no time, so the same input gives the same bytes.
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";
const ZLIB_HEADER: &[u8] = b"\x78\x9c";
const LAST_DEFLATE_BLOCK: &[u8] = b"\x03\0";

/// Text comes in large blocks, in which the fastest level finds nearly all that there is.
const ZSTD_LEVEL: i32 = 1;

#[derive(Clone, Copy)]
pub struct Framing {
    pub codec: Codec,
    level: i32,
}

/// The content of a compressed block: its length, and the checksum that its codec's trailer wants.
#[derive(Clone, Copy)]
struct Plain {
    length: u64,
    check: u32,
}

impl Framing {
    pub fn new(codec: Codec, level: Option<i32>) -> Self {
        let level = level.or((codec == Codec::Zstd).then_some(ZSTD_LEVEL));
        let level = level.unwrap_or(codec.default_level());
        Self { codec, level }
    }

    /// Large enough that starting each block with no history costs little.
    pub fn block_bytes(self) -> u64 {
        match self.codec {
            Codec::Zstd => 4 << 20,
            Codec::Bzip2 => 2 << 20,
            _ => 1 << 20,
        }
    }

    /// Encodes `chunks`, none of them empty, whose CRC-32 `crc` gives.
    pub fn block(self, chunks: Vec<Bytes>, crc: impl Fn() -> u32) -> Result<Block> {
        if self.codec == Codec::None || chunks.is_empty() {
            return Ok(Block {
                chunks,
                crc: Some(crc()),
                detail: None,
            });
        }
        let content = match &chunks[..] {
            [only] => only.clone(),
            _ => chunks.concat().into(),
        };
        let deflate = || codec::deflate_stretch(self.level, &content);
        let (stored, check) = match self.codec {
            Codec::Gzip => (deflate()?, crc32fast::hash(&content)),
            Codec::Deflate => (deflate()?, adler32(1, &content)),
            _ => (codec::compress(self.codec, Some(self.level), &content)?, 0),
        };
        let length = content.len() as u64;
        Ok(Block {
            crc: Some(crc32fast::hash(&stored)),
            chunks: vec![stored.into()],
            detail: Some(Box::new(Plain { length, check })),
        })
    }

    /// Starts an output whose content begins with `header`.
    pub fn start(self, header: Bytes) -> Result<Box<dyn Assembler>> {
        let crc = crc32fast::hash(&header);
        let chunks = Vec::from_iter((!header.is_empty()).then_some(header));
        let mut first = self.block(chunks, || crc)?;
        let (magic, check) = match self.codec {
            Codec::Gzip => (GZIP_HEADER, 0),
            Codec::Deflate => (ZLIB_HEADER, 1),
            _ => (&[][..], 0),
        };
        let plain = content_of(&first);
        if !magic.is_empty() {
            first.chunks.insert(0, Bytes::from_static(magic));
        }
        let mut output = Framed {
            codec: self.codec,
            size: first.size(),
            opening: first.chunks,
            plain: Plain { length: 0, check },
        };
        output.count(plain);
        Ok(Box::new(output))
    }
}

fn content_of(block: &Block) -> Plain {
    let detail = block.detail.as_ref().and_then(|any| any.downcast_ref());
    detail.copied().unwrap_or_else(|| Plain {
        length: block.size(),
        check: 0,
    })
}

struct Framed {
    codec: Codec,
    /// Counted already, and written with the first block.
    opening: Vec<Bytes>,
    size: u64,
    plain: Plain,
}

impl Framed {
    fn count(&mut self, next: Plain) {
        let Plain { length, check } = &mut self.plain;
        match self.codec {
            Codec::Gzip => {
                let hasher = crc32fast::Hasher::new_with_initial_len;
                let mut crc = hasher(*check, *length);
                crc.combine(&hasher(next.check, next.length));
                *check = crc.finalize();
            }
            Codec::Deflate if next.length > 0 => {
                *check = adler32_combine(*check, next.check, next.length);
            }
            _ => {}
        }
        *length += next.length;
    }

    /// What ends an output that has `size` bytes so far.
    fn trailer(&self, size: u64) -> Vec<u8> {
        let Plain { length, check } = self.plain;
        let modulo = (length as u32).to_le_bytes();
        match self.codec {
            Codec::Gzip => [LAST_DEFLATE_BLOCK, &check.to_le_bytes(), &modulo].concat(),
            Codec::Deflate => [LAST_DEFLATE_BLOCK, &check.to_be_bytes()].concat(),
            // A file of no bytes is not a stream to every reader.
            codec if size == 0 => codec::compress(codec, None, b"").unwrap_or_default(),
            _ => Vec::new(),
        }
    }
}

impl Assembler for Framed {
    fn size_with(&self, block: &Block) -> u64 {
        let size = self.size + block.size();
        size + self.trailer(size).len() as u64
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        if !self.opening.is_empty() {
            out.put(&std::mem::take(&mut self.opening), None)?;
        }
        out.put(&block.chunks, block.crc)?;
        let offset = self.plain.length;
        self.size += block.size();
        self.count(content_of(&block));
        Ok(offset)
    }

    fn finish(self: Box<Self>, out: &mut dyn Out) -> Result<()> {
        match self.trailer(self.size) {
            trailer if trailer.is_empty() => Ok(()),
            trailer => out.put(&[trailer.into()], None),
        }
    }
}
