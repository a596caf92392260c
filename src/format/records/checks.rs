//! Limits and errors that all record formats share.

use std::fmt::Display;

use crate::format::{Codec, Format, FormatOptions};
use crate::{Error, Result, show};

/// The most that a header or footer may take, after decompression.
pub const METADATA_LIMIT: u64 = 64 << 20;

/// The most that a row group, stripe, block or record may take. Each is held in memory whole.
pub const UNIT_LIMIT: u64 = 1 << 30;

/// How deeply a schema may nest.
pub const NESTING_LIMIT: usize = 100;

pub fn unknown_codec() -> Error {
    Error::unsupported(
        "its codec is not supported, so its records cannot be checked before it is removed; \
         give --sources keep",
    )
}

pub fn title(format: Format) -> &'static str {
    match format {
        Format::Parquet => "Parquet",
        Format::Orc => "ORC",
        Format::Avro => "Avro",
        _ => "SequenceFile",
    }
}

pub fn damaged(cause: impl Display) -> Error {
    Error::bad_data(format!("it is damaged: {cause}"))
}

pub fn check_utf8(string: &[u8]) -> Result<()> {
    match string.is_ascii() || simdutf8::basic::from_utf8(string).is_ok() {
        true => Ok(()),
        false => Err(damaged("a string is not UTF-8")),
    }
}

pub fn within(size: u64, limit: u64, what: &str) -> Result<usize> {
    if size > limit {
        let (shown, limit) = (show::size(size), show::size(limit));
        let message = format!("{what} takes {shown}, and the limit is {limit}");
        return Err(Error::too_large(message, size));
    }
    Ok(size as usize)
}

/// Fails if `--compress` asks for another codec than the one in a file whose data is only copied.
pub fn keep_codec(format: Format, stored: Option<Codec>, options: &FormatOptions) -> Result<()> {
    if options.compress.is_some() && options.compress != stored {
        return Err(Error::unsupported(format!(
            "{} data is copied as it is compressed, which --compress cannot change; leave it out",
            title(format)
        )));
    }
    Ok(())
}
