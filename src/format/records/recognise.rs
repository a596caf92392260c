//! Telling record formats from text that happens to start with their magic bytes.

use std::ffi::OsStr;

use crate::format::{Format, FormatOptions, Input};
use crate::{Error, Result};

/// How much of a file's start is searched for a sign that it is not text.
const HEAD: usize = 512;

/// The record format that a name promises.
pub fn by_name(base: &OsStr) -> Option<Format> {
    let name = base.as_encoded_bytes();
    let ends_in = |end: &[u8]| {
        let start = name.len().checked_sub(end.len());
        start.is_some_and(|start| name[start..].eq_ignore_ascii_case(end))
    };
    // Not `.seq`, which is also the name of text files in other trades.
    let ends: [(&[u8], _); 3] = [
        (b".parquet", Format::Parquet),
        (b".orc", Format::Orc),
        (b".avro", Format::Avro),
    ];
    ends.into_iter()
        .find_map(|(end, format)| ends_in(end).then_some(format))
}

/// The record format that a file is in or pretends to be in, even if it is damaged.
pub fn recognise(base: &OsStr, input: &Input, options: &FormatOptions) -> Result<Option<Format>> {
    let promised = || match (options.format, by_name(base)) {
        (Some(asked), named) if asked.merges_records() && named != Some(asked) => {
            Err(Error::unsupported(format!(
                "it is not in {} format, which --format names, and formats are not converted",
                super::checks::title(asked)
            )))
        }
        (_, named) => Ok(named),
    };
    let head = match input {
        Input::Memory(bytes) => &bytes[..bytes.len().min(HEAD)],
        Input::Ranged(_) => &input.head(HEAD as u64)?,
    };
    let format = match head {
        [b'P', b'A', b'R', b'1' | b'E', ..] => Format::Parquet,
        [b'O', b'R', b'C', ..] => Format::Orc,
        [b'O', b'b', b'j', 1, ..] => Format::Avro,
        [b'S', b'E', b'Q', 1..=6, ..] => Format::SequenceFile,
        _ => return promised(),
    };
    // An uncompressed ORC file may start with a long run of strings, so its end counts too.
    let end = input.read(input.size().saturating_sub(32)..input.size())?;
    let binary = head.iter().chain(&end).copied().any(is_never_in_text);
    if binary { Ok(Some(format)) } else { promised() }
}

/// Control characters, less white space, terminal escapes and Hive's delimiters (1 to 3).
fn is_never_in_text(byte: u8) -> bool {
    matches!(byte, 0 | 4..=6 | 0x0e..=0x19)
}
