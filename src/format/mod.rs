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

use bytes::Bytes;

pub use contract::{Assembler, Block, Merger, Out, Piece, Reading, Source};
pub use input::{CHUNK, Input, Stored};
pub use kind::{Codec, Format, FormatOptions, Kind};
pub use place::{Edits, Place};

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
    if let Some(container) = container::kind(options) {
        return container;
    }
    let format = options.format.or_else(|| records::by_name(base));
    Kind::plain(format.unwrap_or(Format::Text))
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
    if let Some(container) = container::kind(options) {
        return container::open(container, name, input, options, reading);
    }
    if let Some(format) = records::recognise(name.base, &input, options)? {
        return records::open(format, input, options, reading);
    }
    text::open(input, options, reading)
}

/// Decides what single files left open, such as whether a CSV's first row is a header.
///
/// `found` has each kind that [open](Kind::is_settled) files of one output directory turned out to
/// be, with the number of files. The answer has, for each, the kind to read those files as
/// ([`Reading::known`]), or why they fail. `taken` has the kinds already being written there.
pub fn settle(found: &[(Kind, usize)], taken: &[Kind]) -> Vec<Result<Kind>> {
    let settle = |(kind, _): &(Kind, usize)| match kind.format {
        Format::Parquet => Ok(records::lend_codec(kind, taken)),
        _ => Ok(kind.clone()),
    };
    found.iter().map(settle).collect()
}

/// Calls `each` with the index and the original content of every place in a finished output.
/// The places are in order of offset. Not for formats that [merge records](Format::merges_records).
pub fn restore(
    format: Format,
    _codec: Codec,
    output: Input,
    places: &[&Place],
    each: &mut dyn FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    if format == Format::Sequence {
        return container::sequence::restore(&output, places, each);
    }
    for (index, place) in places.iter().enumerate() {
        let kept = place.length.saturating_sub(place.edits.added.len() as u64);
        let body = output.stream(place.offset).take(kept);
        let dropped: &Bytes = &place.edits.dropped;
        each(index, &mut dropped.as_ref().chain(body))?;
    }
    Ok(())
}

/// Reopens a finished output as a reader would, and gives its number of records.
/// `None` for formats whose places are counted in bytes.
pub fn count_records(format: Format, output: Input) -> Result<Option<u64>> {
    let counted = format.merges_records() || format == Format::Sequence;
    counted.then(|| records::count(format, &output)).transpose()
}
