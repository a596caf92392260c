//! What is inside files: recognising formats, joining sources, and taking outputs apart again.
//!
//! This module never learns where bytes come from or go. The functions here choose the format;
//! [`contract`] says what each format provides.

pub mod codec;
pub mod container;
mod contract;
mod input;
mod kind;
mod place;
mod records;
mod text;

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

pub use contract::{Assembler, Block, Merger, Out, Piece, Reading, Source};
pub use input::{CHUNK, Input, Stored};
pub use kind::{Codec, Format, FormatOptions, Kind};
pub use place::{Edits, LineEnd, LineEnds, Place, Utf16};
pub use records::count as count_records;
pub use text::events::{EventOptions, EventValue};

use self::text::recognise::Claim;
use crate::Result;

/// A source's name, for formats that go by it or store it.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    /// Its directory, relative to the path that was scanned.
    pub dir: &'a Path,
    /// Its base name.
    pub base: &'a OsStr,
}

/// The kind that a name suggests, for planning. It has no signature.
pub fn guess(base: &OsStr, options: &FormatOptions) -> Kind {
    if let Some(events) = &options.events {
        return events.kind(options);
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
        && Claim::of(base).codec != Codec::None
}

/// A compressed file's name without its codec's extension.
pub fn decompressed_name(base: &OsStr) -> &OsStr {
    let last = Path::new(base).extension().unwrap_or_default();
    let is_codec = Claim::of(base).codec != Codec::None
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
    if let Some(format) = records::recognise(name.base, &input, options)? {
        return records::open(format, input, options, reading);
    }
    text::open(name, input, options, reading)
}

/// Decides what single files left open, such as whether a CSV's first row is a header.
///
/// `found` has each kind that [open](Kind::is_settled) files of one output directory turned out to
/// be, with the number of files. The answer has, for each, the kind to read those files as
/// ([`Reading::known`]), or why they fail. `taken` has the kinds already being written there.
pub fn settle(found: &[(Kind, usize)], taken: &[Kind]) -> Vec<Result<Kind>> {
    let tables = text::csv::Set::of(found, taken);
    let settle = |(kind, _): &(Kind, usize)| match kind.format {
        Format::Csv | Format::Tsv => tables.settle(kind),
        Format::Parquet => Ok(records::lend_codec(kind, taken)),
        _ => Ok(kind.clone()),
    };
    found.iter().map(settle).collect()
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
