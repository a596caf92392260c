//! Compressing pages, and decompressing those of the one codec that the `parquet` crate gets wrong.
//!
//! The codec `LZ4` is Hadoop's framing to Spark and Hive, in chunks that fit their buffers. The
//! crate reads and writes one chunk a page. To fastparquet and early Arrow it is a bare block.

use std::io::{Read, Write};

use parquet::basic::CompressionCodec;

use crate::format::records::{UNIT_LIMIT, damaged, raw};
use crate::format::{Codec, codec};
use crate::{Error, Result};

/// The levels that Spark uses.
const GZIP_LEVEL: i32 = 6;
const ZSTD_LEVEL: i32 = 3;
const BROTLI_LEVEL: u32 = 1;
const BROTLI_WINDOW_LOG: u32 = 22;

/// How the pages of a column are compressed.
#[derive(Clone, Copy)]
pub struct PageCodec {
    pub codec: CompressionCodec,
    pub level: Option<i32>,
    /// Whether `LZ4` means a bare block.
    pub is_bare: bool,
}

impl PageCodec {
    pub fn compress(self, page: &[u8]) -> Result<Vec<u8>> {
        let level = |usual| Some(self.level.unwrap_or(usual));
        match self.codec {
            CompressionCodec::SNAPPY => snap::raw::Encoder::new()
                .compress_vec(page)
                .map_err(Error::unsupported),
            CompressionCodec::GZIP => codec::compress(Codec::Gzip, level(GZIP_LEVEL), page),
            CompressionCodec::ZSTD => codec::compress(Codec::Zstd, level(ZSTD_LEVEL), page),
            CompressionCodec::LZ4 if !self.is_bare => codec::compress(Codec::Lz4, None, page),
            CompressionCodec::LZ4 | CompressionCodec::LZ4_RAW => {
                Ok(lz4_flex::block::compress(page))
            }
            CompressionCodec::BROTLI => {
                let mut encoder = brotli::CompressorWriter::new(
                    Vec::new(),
                    4096,
                    BROTLI_LEVEL,
                    BROTLI_WINDOW_LOG,
                );
                encoder.write_all(page)?;
                Ok(encoder.into_inner())
            }
            _ => Ok(page.to_vec()),
        }
    }
}

/// The content of an `LZ4` page, of at most `limit` bytes, and whether it was a bare block.
pub fn decompress_lz4(stored: &[u8], limit: u64) -> Result<(Vec<u8>, bool)> {
    let limit = limit.min(UNIT_LIMIT);
    if let Ok(content) = codec::decompress(Codec::Lz4, stored, limit) {
        return Ok((content, false));
    }
    let mut content = Vec::new();
    if stored.starts_with(b"\x04\x22\x4d\x18") {
        // Early releases of the crate itself wrote the lz4 tool's frames.
        let mut frame = lz4_flex::frame::FrameDecoder::new(stored).take(limit);
        frame.read_to_end(&mut content).map_err(damaged)?;
        return Ok((content, false));
    }
    raw::unlz4(stored, limit, &mut content)?;
    Ok((content, true))
}

/// The codec that `--compress` asks for.
pub fn asked(codec: Codec) -> Result<CompressionCodec> {
    Ok(match codec {
        Codec::None => CompressionCodec::UNCOMPRESSED,
        Codec::Gzip => CompressionCodec::GZIP,
        Codec::Zstd => CompressionCodec::ZSTD,
        Codec::Snappy => CompressionCodec::SNAPPY,
        Codec::Lz4 => CompressionCodec::LZ4_RAW,
        Codec::Bzip2 | Codec::Deflate => {
            return Err(Error::unsupported(format!(
                "Parquet has no {codec} codec; --compress can be snappy, gzip, zstd, lz4 or none"
            )));
        }
    })
}

/// The codec of this number in a footer.
pub fn stored(number: u64) -> Result<CompressionCodec> {
    use CompressionCodec::{BROTLI, GZIP, LZ4, LZ4_RAW, SNAPPY, UNCOMPRESSED, ZSTD};
    let supported = [UNCOMPRESSED, SNAPPY, GZIP, BROTLI, LZ4, ZSTD, LZ4_RAW];
    let codec = supported.into_iter().find(|codec| *codec as u64 == number);
    codec.ok_or_else(|| Error::unsupported("its codec is LZO or unknown, and is not supported"))
}
