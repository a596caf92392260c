//! Opening a stored file for the formats, and checking that it holds what it should.

use crate::format::{self, Format, Input};
use crate::storage::Location;
use crate::{ErrorKind, Result};

impl Location {
    /// This file, to be read by range.
    pub(crate) fn input(&self) -> Result<Input> {
        let reader = self.storage.open(&self.path)?;
        Ok(Input::ranged(reader.size(), move |range| {
            reader.read(range)
        }))
    }

    /// Whether it exists with this size and CRC-32.
    pub(crate) fn matches(&self, size: u64, crc: u32) -> Result<bool> {
        match self.input() {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(false),
            Err(error) => Err(error),
            Ok(input) => Ok(input.size() == size && input.crc()? == crc),
        }
    }

    /// Whether a reader finds `count` records in it. Its format [counts](Format::counts_records).
    pub(crate) fn has_records(&self, format: Format, count: u64) -> Result<bool> {
        match format::count_records(format, &self.input()?) {
            Err(error) if error.is(ErrorKind::BadData) => Ok(false),
            found => Ok(found? == count),
        }
    }
}
