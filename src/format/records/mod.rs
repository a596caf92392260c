//! Formats whose files are merged record by record: Parquet, ORC, Avro and SequenceFile.
//!
//! Spans and places count records. A piece is the unit that the format can move as a whole: a row
//! group, a stripe, a block, or a run of records.

mod avro;
pub(super) mod cursor;
mod orc;
mod parquet;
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

pub use self::parquet::{fits, lacks_codec, lend_codec};
pub use recognise::{by_name, recognise};

use super::{Codec, Format, FormatOptions, Input, Kind, Merger, Piece, Reading, Source, Stored};
use crate::{Error, Result, show};

/// The most that a header or footer may take, after decompression.
const METADATA_LIMIT: u64 = 64 << 20;
/// The most that a row group, stripe, block or record may take. Each is held in memory whole.
pub(super) const UNIT_LIMIT: u64 = 1 << 30;
/// How deeply a schema may nest.
const NESTING_LIMIT: usize = 100;

/// The units of one opened file, in order.
trait Units: Send {
    /// What must agree between files that share an output.
    fn signature(&self) -> Arc<str>;

    fn merger(&self) -> Result<Arc<dyn Merger>>;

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
        return Err(Error::bad_data(format!(
            "it is in {found} format, not the one that --format names, and formats are not converted"
        )));
    }
    let units: Box<dyn Units> = match format {
        Format::Parquet => Box::new(parquet::RowGroups::open(&input, options)?),
        Format::Orc => Box::new(orc::Stripes::open(&input, options, reading.thorough)?),
        Format::Avro => Box::new(avro::Blocks::open(&input, options, reading.thorough)?),
        _ => Box::new(sequence::Runs::open(&input, options, reading.thorough)?),
    };
    let kind = Kind {
        signature: Some(units.signature()),
        ..Kind::plain(format)
    };
    let lent = reading.known.filter(|_| !kind.is_settled());
    Ok(Box::new(Records {
        kind: lent.map_or(kind, Kind::clone),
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
        Format::Avro => Box::new(avro::Blocks::open(output, &options, false)?),
        _ => Box::new(sequence::Runs::open(output, &options, false)?),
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
                return Err(Error::bad_data(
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
        self.units.merger()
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

pub(super) fn within(size: u64, limit: u64, what: &str) -> Result<usize> {
    if size > limit {
        let (size, limit) = (show::size(size), show::size(limit));
        return Err(Error::bad_data(format!(
            "{what} takes {size}, and the limit is {limit}"
        )));
    }
    Ok(size as usize)
}

/// Fails if `--compress` asks for another codec than the one in a file whose data is only copied.
fn keep_codec(format: Format, stored: Option<Codec>, options: &FormatOptions) -> Result<()> {
    if options.compress.is_some() && options.compress != stored {
        return Err(Error::bad_data(format!(
            "{} data is copied as it is compressed, which --compress cannot change; leave it out",
            title(format)
        )));
    }
    Ok(())
}
