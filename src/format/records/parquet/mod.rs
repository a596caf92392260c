//! Parquet files: small row groups are re-encoded into large ones, and large ones are copied.
//!
//! The `parquet` crate decodes and encodes pages. Footers are handled here, field by field.

mod encodings;
mod field;
mod footer;
mod group;
mod merge;
mod pages;
mod recode;
mod statistics;
mod table;
mod thrift;

use std::sync::Arc;

use parquet::basic::{Compression, CompressionCodec, GzipLevel, ZstdLevel};

use super::{Units, unit};
use crate::format::{Codec, Format, FormatOptions, Input, Kind, Merger, Piece};
use crate::{Error, Result};
use footer::Footer;

/// How the signature of a file without rows ends. Such a file has no codec either.
const NO_CODEC: &str = "; no rows";

pub struct RowGroups {
    footer: Footer,
    next: usize,
    signature: Arc<str>,
    options: FormatOptions,
}

impl RowGroups {
    pub fn open(input: &Input, options: &FormatOptions) -> Result<Self> {
        let footer = Footer::read(input)?;
        let mut codecs = match options.compress {
            Some(codec) => vec![asked_codec(codec)?],
            None => footer.codecs()?,
        };
        codecs.dedup();
        let shared = &footer.table.signature;
        let signature = match codecs[..] {
            [] => format!("{shared}{NO_CODEC}"),
            [codec] => format!("{shared}; {codec:?}"),
            _ => format!("{shared}; {codecs:?}"),
        };
        Ok(Self {
            footer,
            next: 0,
            signature: signature.into(),
            options: options.clone(),
        })
    }
}

impl Units for RowGroups {
    fn signature(&self) -> Arc<str> {
        self.signature.clone()
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        Ok(Arc::new(merge::Compactor {
            table: self.footer.table.clone(),
            codec: self.options.compress.map(asked_codec).transpose()?,
            level: self.options.level,
        }))
    }

    fn next_unit(&mut self, _most: u64) -> Result<Option<Piece>> {
        let Some((group, data)) = self.footer.group(self.next)? else {
            return Ok(None);
        };
        self.next += 1;
        unit(group.rows, data, Some(Arc::new(group))).map(Some)
    }
}

pub fn count(output: &Input) -> Result<u64> {
    Ok(Footer::read(output)?.rows)
}

/// Whether files of this kind have no rows, and so could join others of their schema.
pub fn lacks_codec(kind: &Kind) -> bool {
    without_codec(kind).is_some()
}

/// Whether `kind` [lacks a codec](lacks_codec), and is otherwise the same as `output`.
pub fn fits(kind: &Kind, output: &Kind) -> bool {
    let theirs = output.signature.as_deref().unwrap_or_default();
    without_codec(kind).is_some_and(|ours| theirs.starts_with(ours))
}

fn without_codec(kind: &Kind) -> Option<&str> {
    let signature = kind.signature.as_ref()?;
    (signature.strip_suffix(NO_CODEC)).filter(|_| kind.format == Format::Parquet)
}

/// The kind that files which [lack a codec](lacks_codec) become: a fitting one of `taken`, if any.
pub fn lend_codec(kind: &Kind, taken: &[Kind]) -> Kind {
    let host = taken.iter().filter(|other| fits(kind, other)).min();
    host.cloned().unwrap_or(Kind {
        signature: without_codec(kind).map(Into::into),
        ..kind.clone()
    })
}

fn asked_codec(codec: Codec) -> Result<CompressionCodec> {
    Ok(match codec {
        Codec::None => CompressionCodec::UNCOMPRESSED,
        Codec::Gzip => CompressionCodec::GZIP,
        Codec::Zstd => CompressionCodec::ZSTD,
        Codec::Snappy => CompressionCodec::SNAPPY,
        Codec::Lz4 => CompressionCodec::LZ4_RAW,
        Codec::Bzip2 | Codec::Deflate => {
            return Err(Error::bad_data(format!(
                "Parquet has no {codec} codec; --compress can be snappy, gzip, zstd, lz4 or none"
            )));
        }
    })
}

fn stored_codec(number: u64) -> Result<CompressionCodec> {
    use CompressionCodec::{BROTLI, GZIP, LZ4, LZ4_RAW, SNAPPY, UNCOMPRESSED, ZSTD};
    let supported = [UNCOMPRESSED, SNAPPY, GZIP, BROTLI, LZ4, ZSTD, LZ4_RAW];
    let codec = supported.into_iter().find(|codec| *codec as u64 == number);
    codec.ok_or_else(|| Error::bad_data("its codec is LZO or unknown, and is not supported"))
}

/// A codec at `level`, or else at the level that Spark uses.
fn at_level(codec: CompressionCodec, level: Option<i32>) -> parquet::errors::Result<Compression> {
    Ok(match codec {
        CompressionCodec::GZIP => Compression::GZIP(GzipLevel::try_new(level.unwrap_or(6) as u32)?),
        CompressionCodec::ZSTD => Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or(3))?),
        other => other.into(),
    })
}
