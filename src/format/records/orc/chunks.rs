//! ORC's compression: a stream is a row of chunks, each compressed or left as it was.

use bytes::Bytes;

use super::proto::PostScript;
use crate::format::records::{METADATA_LIMIT, cursor, damaged, raw, within};
use crate::format::{Codec, codec};
use crate::{Error, Result};

/// A chunk's length must fit the 23 bits of its header.
const LONGEST: u64 = (1 << 23) - 1;

#[derive(Clone, Copy)]
pub struct Chunking {
    pub codec: Codec,
    /// The most that a chunk holds.
    pub block_size: u64,
}

impl Chunking {
    pub fn of(postscript: &PostScript) -> Result<Self> {
        let unsupported = |name| {
            let message = format!("it is compressed with {name}, which is not supported for ORC");
            Err(Error::unsupported(message))
        };
        let codec = match postscript.compression.unwrap_or(0) {
            0 => Codec::None,
            1 => Codec::Deflate,
            2 => Codec::Snappy,
            3 => return unsupported("LZO"),
            4 => Codec::Lz4,
            5 => Codec::Zstd,
            6 => return unsupported("Brotli"),
            _ => return unsupported("an unknown codec"),
        };
        let block_size = postscript.compression_block_size.unwrap_or(256 << 10);
        if codec != Codec::None && !(1..=LONGEST + 1).contains(&block_size) {
            return Err(damaged("its compression block size is impossible"));
        }
        Ok(Self { codec, block_size })
    }

    /// Calls `each` with every chunk of compressed `streams`, and whether it was left as it was.
    fn each(
        self,
        mut streams: &[u8],
        mut each: impl FnMut(&[u8], bool) -> Result<()>,
    ) -> Result<()> {
        while self.codec != Codec::None && !streams.is_empty() {
            let [low, middle, high] = cursor::array(&mut streams)?;
            let header = u32::from_le_bytes([low, middle, high, 0]);
            let chunk = cursor::bytes(&mut streams, (header >> 1).into())?;
            each(chunk, header & 1 == 1)?;
        }
        Ok(())
    }

    /// Appends the content of one chunk to `into`.
    fn expand(self, chunk: &[u8], original: bool, into: &mut Vec<u8>) -> Result<()> {
        match self.codec {
            _ if original => into.extend_from_slice(chunk),
            Codec::Deflate => raw::inflate(chunk, self.block_size, into)?,
            Codec::Snappy => raw::unsnap(chunk, self.block_size, into)?,
            Codec::Lz4 => raw::unlz4(chunk, self.block_size, into)?,
            codec => into.extend(codec::decompress(codec, chunk, self.block_size)?),
        }
        Ok(())
    }

    /// The content of a footer.
    pub fn read(self, stored: Bytes) -> Result<Bytes> {
        self.read_within(stored, METADATA_LIMIT, "its footer")
    }

    /// The content of a stream, which is `what` in the message if it is over the `limit`.
    pub fn read_within(self, stored: Bytes, limit: u64, what: &str) -> Result<Bytes> {
        if self.codec == Codec::None {
            return Ok(stored);
        }
        let mut content = Vec::new();
        self.each(&stored, |chunk, original| {
            self.expand(chunk, original, &mut content)?;
            within(content.len() as u64, limit, what).map(drop)
        })?;
        Ok(content.into())
    }

    /// `content` as a stream of chunks that are left as they are, so that its size is foreseeable.
    pub fn write(self, content: Vec<u8>) -> Bytes {
        if self.codec == Codec::None {
            return content.into();
        }
        let mut stream = Vec::new();
        for chunk in content.chunks(self.block_size.min(LONGEST) as usize) {
            stream.extend(&((chunk.len() as u32) << 1 | 1).to_le_bytes()[..3]);
            stream.extend(chunk);
        }
        stream.into()
    }

    /// How long [`write`](Self::write) makes `size` bytes.
    pub fn written_size(self, size: u64) -> u64 {
        match self.codec {
            Codec::None => size,
            _ => size + 3 * size.div_ceil(self.block_size.min(LONGEST)),
        }
    }
}
