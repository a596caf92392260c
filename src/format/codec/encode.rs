//! Compressing a buffer into one member.

use std::cell::Cell;
use std::io::Write;

use zstd::zstd_safe::{CCtx, CParameter, compress_bound, get_error_name};

use super::hadoop;
use super::spare::Spare;
use crate::format::Codec;
use crate::{Error, ErrorKind, Result};

thread_local! {
    static ZSTD: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
}

/// `content` as one whole stream of `codec`. The level is one of [`Codec::levels`], or `None` for
/// the default.
pub fn compress(codec: Codec, level: Option<i32>, content: &[u8]) -> Result<Vec<u8>> {
    let level = level.unwrap_or(codec.default_level());
    let flate = flate2::Compression::new(level.clamp(0, 9) as u32);
    Ok(match codec {
        Codec::None => content.to_vec(),
        Codec::Gzip => fed(flate2::write::GzEncoder::new(Vec::new(), flate), content)?.finish()?,
        Codec::Deflate => {
            fed(flate2::write::ZlibEncoder::new(Vec::new(), flate), content)?.finish()?
        }
        Codec::Bzip2 => {
            let level = bzip2::Compression::new(level.clamp(1, 9) as u32);
            fed(bzip2::write::BzEncoder::new(Vec::new(), level), content)?.finish()?
        }
        Codec::Zstd => zstd_frame(level, content)
            .map_err(|code| Error::new(ErrorKind::Io, get_error_name(code)).context("zstd"))?,
        Codec::Snappy | Codec::Lz4 => hadoop::compress(codec, content),
    })
}

fn fed<W: Write>(mut encoder: W, content: &[u8]) -> Result<W> {
    encoder.write_all(content)?;
    Ok(encoder)
}

fn zstd_frame(level: i32, content: &[u8]) -> Result<Vec<u8>, usize> {
    let mut context = Spare::take(&ZSTD, CCtx::create);
    context.set_parameter(CParameter::CompressionLevel(level))?;
    context.set_parameter(CParameter::ChecksumFlag(true))?;
    let mut frame = Vec::with_capacity(compress_bound(content.len()));
    context.compress2(&mut frame, content)?;
    frame.shrink_to_fit();
    Ok(frame)
}
