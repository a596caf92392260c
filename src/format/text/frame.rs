//! An output's compression: blocks that are compressed apart, and then put in one stream.
//!
//! Each block refers to nothing before it, so blocks can follow each other. An output is never
//! several members, streams or frames: older Hadoop fails at the second of bzip2 or zstd.

use std::hash::Hasher;

use bytes::Bytes;
use twox_hash::XxHash64;
use zlib_rs::adler32::{adler32, adler32_combine};

use crate::Result;
use crate::format::codec::{self, bzip2, zstd};
use crate::format::{Assembler, Block, Codec, Out};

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

/// What a stream needs to know of a compressed block.
struct Plain {
    /// The length of its content.
    length: u64,
    check: Check,
}

/// What goes into the checksum at a stream's end.
enum Check {
    None,
    Sum(u32),
    /// With the number of bzip2's own blocks, and of their bits.
    Bzip2 {
        crc: u32,
        count: u32,
        bits: u64,
    },
    /// Zstandard's checksums cannot be combined.
    Content(Bytes),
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
            Codec::Gzip => (deflate()?, Check::Sum(crc32fast::hash(&content))),
            Codec::Deflate => (deflate()?, Check::Sum(adler32(1, &content))),
            Codec::Zstd => (
                zstd::stretch(self.level, &content)?,
                Check::Content(content.clone()),
            ),
            Codec::Bzip2 => {
                let bzip2::Blocks {
                    bytes,
                    bits,
                    count,
                    crc,
                } = bzip2::Blocks::of(self.level, &content)?;
                (bytes, Check::Bzip2 { crc, count, bits })
            }
            _ => (codec::compress(self.codec, None, &content)?, Check::None),
        };
        let length = content.len() as u64;
        Ok(Block {
            crc: Some(crc32fast::hash(&stored)),
            chunks: vec![stored.into()],
            detail: Some(Box::new(Plain { length, check })),
        })
    }

    /// Starts an output whose content begins with `header` and ends in `footer`.
    pub fn start(self, header: Bytes, footer: Bytes) -> Result<Box<dyn Assembler>> {
        let block = |text: Bytes| {
            let crc = crc32fast::hash(&text);
            self.block(Vec::from_iter((!text.is_empty()).then_some(text)), || crc)
        };
        let (magic, stream) = match self.codec {
            Codec::Gzip => (GZIP_HEADER.to_vec(), Stream::Gzip { crc: 0 }),
            Codec::Deflate => (ZLIB_HEADER.to_vec(), Stream::Zlib { adler: 1 }),
            Codec::Zstd => (
                zstd::FRAME_HEADER.to_vec(),
                Stream::Zstd(XxHash64::with_seed(0)),
            ),
            Codec::Bzip2 => (
                format!("BZh{}", self.level).into(),
                Stream::Bzip2(Default::default()),
            ),
            Codec::Snappy | Codec::Lz4 => (Vec::new(), Stream::Hadoop),
            Codec::None => (Vec::new(), Stream::Plain),
        };
        let (header, footer) = (block(header)?, block(footer)?);
        Ok(Box::new(Framed {
            bits: magic.len() as u64 * 8 + bits_of(&header) + bits_of(&footer),
            opening: Some((magic.into(), header)),
            footer,
            stream,
            length: 0,
        }))
    }
}

fn plain_of(block: &Block) -> Option<&Plain> {
    block.detail.as_ref()?.downcast_ref()
}

fn bits_of(block: &Block) -> u64 {
    match plain_of(block).map(|plain| &plain.check) {
        Some(Check::Bzip2 { bits, .. }) => *bits,
        _ => block.size() * 8,
    }
}

/// The state of each codec's stream.
enum Stream {
    Plain,
    Hadoop,
    Gzip {
        crc: u32,
    },
    Zlib {
        adler: u32,
    },
    Zstd(XxHash64),
    /// With the bits that do not fill a byte yet.
    Bzip2(bzip2::Blocks),
}

struct Framed {
    /// The magic and the header, which are written with the first block.
    opening: Option<(Bytes, Block)>,
    footer: Block,
    stream: Stream,
    /// The output's size so far, with its opening and its footer.
    bits: u64,
    /// How much content has been written.
    length: u64,
}

impl Framed {
    fn write(&mut self, block: &Block, out: &mut dyn Out) -> Result<()> {
        let Some(Plain { length, check }) = plain_of(block) else {
            self.length += block.size();
            return out.put(&block.chunks, block.crc);
        };
        let before = self.length;
        self.length += length;
        match (&mut self.stream, check) {
            (Stream::Gzip { crc }, Check::Sum(next)) => {
                let mut hasher = crc32fast::Hasher::new_with_initial_len(*crc, before);
                hasher.combine(&crc32fast::Hasher::new_with_initial_len(*next, *length));
                *crc = hasher.finalize();
            }
            (Stream::Zlib { adler }, Check::Sum(next)) => {
                *adler = adler32_combine(*adler, *next, *length);
            }
            (Stream::Zstd(hasher), Check::Content(content)) => hasher.write(content),
            (Stream::Bzip2(stream), Check::Bzip2 { crc, count, bits }) => {
                stream.crc = stream.crc.rotate_left(*count) ^ crc;
                stream.push(&block.chunks[0], *bits);
                return out.put(&[stream.drain().into()], None);
            }
            _ => {}
        }
        out.put(&block.chunks, block.crc)
    }

    /// What ends the stream, which may be `empty`.
    fn trailer(&self, empty: bool) -> Vec<u8> {
        let modulo = (self.length as u32).to_le_bytes();
        match &self.stream {
            Stream::Gzip { crc } => [LAST_DEFLATE_BLOCK, &crc.to_le_bytes(), &modulo].concat(),
            Stream::Zlib { adler } => [LAST_DEFLATE_BLOCK, &adler.to_be_bytes()].concat(),
            Stream::Zstd(hasher) => {
                [zstd::LAST_BLOCK, &(hasher.finish() as u32).to_le_bytes()].concat()
            }
            Stream::Bzip2(stream) => stream.clone().end(),
            // A file of no bytes is not a stream to every reader, so it gets a block of length 0.
            Stream::Hadoop if empty => vec![0; 4],
            Stream::Hadoop | Stream::Plain => Vec::new(),
        }
    }
}

impl Assembler for Framed {
    fn size_with(&self, block: &Block) -> u64 {
        let bits = self.bits + bits_of(block);
        match self.stream {
            Stream::Bzip2(_) => (bits + bzip2::END_BITS).div_ceil(8),
            _ => bits / 8 + self.trailer(bits == 0).len() as u64,
        }
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        if let Some((magic, header)) = self.opening.take() {
            if !magic.is_empty() {
                out.put(&[magic], None)?;
            }
            if !header.chunks.is_empty() {
                self.write(&header, out)?;
            }
        }
        let offset = self.length;
        self.bits += bits_of(&block);
        self.write(&block, out)?;
        Ok(offset)
    }

    fn finish(mut self: Box<Self>, out: &mut dyn Out) -> Result<()> {
        let footer = std::mem::take(&mut self.footer);
        if !footer.chunks.is_empty() {
            self.write(&footer, out)?;
        }
        match self.trailer(self.bits == 0) {
            trailer if trailer.is_empty() => Ok(()),
            trailer => out.put(&[trailer.into()], None),
        }
    }
}
