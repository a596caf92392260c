//! Formats whose files are merged record by record: Parquet, ORC, Avro and SequenceFile.
//!
//! Spans and places count records. A piece is the unit that the format can move as a whole: a row
//! group, a stripe, a block, or a run of records.

mod avro;
pub(super) mod cursor;
mod metadata;
mod orc;
pub(super) mod parquet;
mod raw;
mod recognise;
pub(super) mod sequence;
mod signature;
pub(super) mod synced;
#[cfg(test)]
pub(super) mod tests;

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;

pub use metadata::is_vital;
pub use recognise::{by_name, recognise};
pub use signature::Signature;

use super::Signature as AnySignature;
use super::{Codec, Format, FormatOptions, Input, Kind, Merger, Piece, Reading, Source, Stored};
use crate::{Error, Result, show};

/// The most that a header or footer may take, after decompression.
const METADATA_LIMIT: u64 = 64 << 20;
/// The most that a row group, stripe, block or record may take. Each is held in memory whole.
pub(super) const UNIT_LIMIT: u64 = 1 << 30;
/// How deeply a schema may nest.
const NESTING_LIMIT: usize = 100;

/// How far the data of Avro files and SequenceFiles is checked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decoding {
    /// Only its framing is.
    Never,
    IfCodecIsKnown,
    Required,
}

fn unknown_codec() -> Error {
    Error::unsupported(
        "its codec is not supported, so its records cannot be checked before it is removed; \
         give --sources keep",
    )
}

/// The units of one opened file, in order.
trait Units: Send {
    /// What must agree between files that share an output.
    fn signature(&self) -> Arc<AnySignature>;

    /// Whether its columns are numbered, as Iceberg and formats like it number them.
    fn has_field_ids(&self) -> bool {
        false
    }

    /// The merger for outputs of `signature`, which this file fits.
    fn merger(&self, signature: &AnySignature) -> Result<Arc<dyn Merger>>;

    /// The next unit, made by [`unit`]. A format that can stop after any record gives at most `most`.
    fn next_unit(&mut self, most: u64) -> Result<Option<Piece>>;
}

/// Opens a file of a format that [merges records](Format::merges_records).
pub fn open(
    format: Format,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    reading.require_closed()?;
    if options.format.is_some_and(|asked| asked != format) {
        let found = title(format);
        return Err(Error::unsupported(format!(
            "it is in {found} format, not the one that --format names, and formats are not converted"
        )));
    }
    let decoding = match reading.thorough {
        true => Decoding::Required,
        false => Decoding::IfCodecIsKnown,
    };
    let units: Box<dyn Units> = match format {
        Format::Parquet => Box::new(parquet::RowGroups::open(&input, options)?),
        Format::Orc => Box::new(orc::Stripes::open(&input, options)?),
        Format::Avro => Box::new(avro::Blocks::open(&input, options, decoding)?),
        _ => Box::new(sequence::Runs::open(&input, options, decoding)?),
    };
    if units.has_field_ids() && !reading.not_managed {
        return Err(Error::unsupported(
            "it has field ids, as the files of Iceberg and DuckLake tables have, whose catalog lists \
             them wherever they lie; pass --not-managed if it belongs to no such table",
        ));
    }
    let own = Kind {
        signature: Some(units.signature()),
        ..Kind::plain(format)
    };
    let widened = reading.known.filter(|known| own.fits(known));
    Ok(Box::new(Records {
        kind: widened.map_or(own, Kind::clone),
        units,
        input,
        wanted: reading.wanted,
        at: 0,
        started: false,
    }))
}

/// How many records a reader finds in an output of a format that [counts](Format::counts_records).
pub fn count(format: Format, output: &Input) -> Result<u64> {
    let options = FormatOptions::default();
    let mut units: Box<dyn Units> = match format {
        Format::Parquet => return parquet::count(output),
        Format::Orc => return orc::count(output),
        Format::Avro => Box::new(avro::Blocks::open(output, &options, Decoding::Never)?),
        _ => Box::new(sequence::Runs::open(output, &options, Decoding::Never)?),
    };
    let mut records = 0u64;
    while let Some(unit) = units.next_unit(u64::MAX)? {
        records = records.saturating_add(unit.extent);
    }
    Ok(records)
}

struct Records {
    kind: Kind,
    units: Box<dyn Units>,
    input: Input,
    wanted: (u64, u64),
    at: u64,
    started: bool,
}

impl Records {
    fn next_wanted(&mut self) -> Result<Option<Piece>> {
        let (from, to) = self.wanted;
        while self.at < to {
            let most = if self.at < from { from } else { to } - self.at;
            let Some(mut piece) = self.units.next_unit(most)? else {
                break;
            };
            if piece.extent > most {
                return Err(Error::unsupported(
                    "its records no longer lie where an earlier run found them",
                ));
            }
            piece.span = self.at..self.at + piece.extent;
            self.at = piece.span.end;
            if piece.extent > 0 && piece.span.start >= from {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}

impl Source for Records {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        let signature = self.kind.signature.as_ref();
        self.units.merger(signature.expect("record files have one"))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let first = !std::mem::replace(&mut self.started, true);
        let empty = Piece {
            span: self.wanted.0..self.wanted.0,
            ..Piece::default()
        };
        Ok(self.next_wanted()?.or(first.then_some(empty)))
    }

    fn finish(self: Box<Self>) -> Result<Stored> {
        self.input.stored()
    }
}

/// A piece of `records` records that does not know its span yet.
fn unit(records: u64, data: Bytes, detail: Option<Arc<dyn Any + Send + Sync>>) -> Result<Piece> {
    // Far above any real unit, and low enough that sums over an output cannot overflow.
    if records > 1 << 40 {
        return Err(damaged("a record count is impossibly high"));
    }
    Ok(Piece {
        extent: records,
        data,
        detail,
        ..Piece::default()
    })
}

/// The pieces that have a detail of type `T`, with it. That leaves out those of empty files.
pub(super) fn detailed<T: 'static>(pieces: &[Piece]) -> impl Iterator<Item = (&Piece, &T)> {
    (pieces.iter()).filter_map(|piece| Some((piece, piece.detail.as_ref()?.downcast_ref()?)))
}

fn title(format: Format) -> &'static str {
    match format {
        Format::Parquet => "Parquet",
        Format::Orc => "ORC",
        Format::Avro => "Avro",
        _ => "SequenceFile",
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::bad_data(format!("it is damaged: {cause}"))
}

fn check_utf8(string: &[u8]) -> Result<()> {
    match string.is_ascii() || simdutf8::basic::from_utf8(string).is_ok() {
        true => Ok(()),
        false => Err(damaged("a string is not UTF-8")),
    }
}

pub(super) fn within(size: u64, limit: u64, what: &str) -> Result<usize> {
    if size > limit {
        let (size, limit) = (show::size(size), show::size(limit));
        return Err(Error::unsupported(format!(
            "{what} takes {size}, and the limit is {limit}"
        )));
    }
    Ok(size as usize)
}

/// Fails if `--compress` asks for another codec than the one in a file whose data is only copied.
fn keep_codec(format: Format, stored: Option<Codec>, options: &FormatOptions) -> Result<()> {
    if options.compress.is_some() && options.compress != stored {
        return Err(Error::unsupported(format!(
            "{} data is copied as it is compressed, which --compress cannot change; leave it out",
            title(format)
        )));
    }
    Ok(())
}
