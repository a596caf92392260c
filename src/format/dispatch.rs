//! Choosing the format for a source or an output.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::text::recognise::{Claim, MAGIC_BYTES};
use super::{
    Codec, Format, FormatOptions, Input, Kind, Name, Place, Reading, Source, container, records,
    text,
};
use crate::Result;
use crate::memory::Lease;

/// The kind that a name suggests, for planning. It has no signature.
pub fn guess(base: &OsStr, options: &FormatOptions) -> Kind {
    if let Some(events) = &options.events {
        return text::events::kind(events, options);
    }
    if let Some(container) = container::kind(options) {
        return container;
    }
    match options.format.or_else(|| records::by_name(base)) {
        Some(format) if format.merges_records() => Kind::plain(format),
        _ => Claim::of(base).guess(options),
    }
}

/// Whether a file of this name is written decompressed, so that its listed size says little even
/// though its [guessed](guess) kind is [predictable](Kind::is_predictable).
pub fn expands(base: &OsStr, options: &FormatOptions) -> bool {
    options.compress == Some(Codec::None)
        && (options.format).is_none_or(|format| format != Format::Raw && !format.is_container())
        && is_named_compressed(base)
}

/// Whether a name says that its file is compressed as a whole.
pub fn is_named_compressed(base: &OsStr) -> bool {
    Claim::of(base).codec != Codec::None
}

/// The codec that a file is compressed with as a whole.
pub fn stored_codec(base: &OsStr, input: &Input) -> Result<Codec> {
    Claim::of(base).stored_codec(&input.head(MAGIC_BYTES)?)
}

/// A compressed file's name without its codec's extension.
pub fn decompressed_name(base: &OsStr) -> &OsStr {
    let last = Path::new(base).extension().unwrap_or_default();
    let is_codec = is_named_compressed(base)
        && last
            .as_encoded_bytes()
            .first()
            .is_some_and(u8::is_ascii_alphabetic);
    (Path::new(base).file_stem().filter(|_| is_codec)).unwrap_or(base)
}

/// Recognises a file from its name and first bytes, and opens it.
///
/// [`Refused`](crate::ErrorKind::Refused) means a sound file that is never merged, such as a zip
/// archive: it is skipped, with the message as the reason, and the run does not fail.
pub fn open(
    name: Name,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    if let Some(events) = &options.events {
        return text::events::open(events, input, options, reading);
    }
    if let Some(container) = container::kind(options) {
        return container::open(container, name, input, options, reading);
    }
    let joins_bytes = options.format == Some(Format::Raw);
    if joins_bytes && !reading.records_only {
        return text::open(name, input, options, reading);
    }
    match records::recognise(name.base, &input, options)? {
        Some(format) => records::open(format, input, options, reading),
        None => text::open(name, input, options, reading),
    }
}

/// Decodes every record of a finished output. An error [about its content](crate::Error::is_about_content)
/// means that readers would fail on it.
pub fn check_output(format: Format, codec: Codec, output: Input, lease: &Arc<Lease>) -> Result<()> {
    if !format.merges_records() && format != Format::Jsonl {
        return Ok(());
    }
    let signature = None;
    let name = Kind {
        format,
        codec,
        signature,
    }
    .extension();
    let (dir, base) = (Path::new(""), OsStr::new(&name));
    let reading = Reading {
        thorough: true,
        lease: Some(lease),
        ..Reading::WHOLE
    };
    let mut source = open(
        Name { dir, base },
        output,
        &FormatOptions::default(),
        reading,
    )?;
    let merger = source.merger()?;
    while let Some(piece) = source.next_piece()? {
        merger.check(&piece)?;
    }
    source.finish().map(drop)
}

/// Calls `each` with the index and the original content of every place in a finished output.
/// The places are in order of offset. Not for formats that [merge records](Format::merges_records).
pub fn restore(
    format: Format,
    codec: Codec,
    output: Input,
    places: &[&Place],
    each: &mut dyn FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    if format == Format::Sequence {
        return container::sequence::restore(&output, places, each);
    }
    text::restore(codec, output, places, each)
}
