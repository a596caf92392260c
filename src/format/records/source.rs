//! Reading a record file of any format as a source.

use std::sync::Arc;

use super::checks::title;
use super::units::{Decoding, Units};
use super::{avro, orc, parquet, sequence};
use crate::format::{
    Format, FormatOptions, Input, Kind, Merger, Piece, Reading, Source, Stored, Unit,
};
use crate::memory::Lease;
use crate::{Error, Result};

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
    let lease = reading.lease();
    let units: Box<dyn Units> = match format {
        Format::Parquet => Box::new(parquet::RowGroups::open(&input, options, lease.clone())?),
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
        lease,
        input,
        wanted: reading.wanted.bounds_in(Unit::Rows)?,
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
    let (mut records, lease) = (0u64, Lease::by_default());
    while let Some(unit) = units.next_unit(u64::MAX, &lease)? {
        records = records.saturating_add(unit.extent);
    }
    Ok(records)
}

struct Records {
    kind: Kind,
    units: Box<dyn Units>,
    lease: Arc<Lease>,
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
            let Some(mut piece) = self.units.next_unit(most, &self.lease)? else {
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
        self.input.stored(Unit::Rows)
    }
}
