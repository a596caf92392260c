//! Opening a stored file for the formats, and checking that it holds what it should.

use crc32fast::Hasher;
use rayon::prelude::*;

use crate::format::{self, CHUNK, Format, Input};
use crate::storage::Location;
use crate::{ErrorKind, Result};

const LOCAL_SHARE: u64 = 16 << 20;
/// What is read at a time is still in the core's cache when it is summed.
const LOCAL_STEP: u64 = 128 << 10;

impl Location {
    /// This file, to be read by range.
    pub(crate) fn input(&self) -> Result<Input> {
        let reader = self.storage.open(&self.path)?;
        Ok(Input::ranged(reader.size(), move |range| {
            reader.read(range)
        }))
    }

    /// Its size and CRC-32. On local disk, all threads share in a large file.
    pub(crate) fn checksum(&self) -> Result<(u64, u32)> {
        let reader = self.storage.open(&self.path)?;
        let size = reader.size();
        let (share, step) = match self.storage.traits().remote {
            true => (size.max(1), CHUNK),
            false => (LOCAL_SHARE, LOCAL_STEP),
        };
        let sum = |start: u64| {
            let (mut hasher, end) = (Hasher::new(), size.min(start + share));
            for at in (start..end).step_by(step as usize) {
                hasher.update(&reader.read(at..end.min(at + step))?);
            }
            Ok(hasher)
        };
        let shares = (0..size.div_ceil(share)).into_par_iter();
        let sums: Vec<_> = shares
            .map(|index| sum(index * share))
            .collect::<Result<_>>()?;
        let whole = sums.into_iter().reduce(|mut whole, next| {
            whole.combine(&next);
            whole
        });
        Ok((size, whole.unwrap_or_default().finalize()))
    }

    /// Whether it exists with this size and CRC-32.
    pub(crate) fn matches(&self, size: u64, crc: u32) -> Result<bool> {
        match self.checksum() {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(false),
            found => Ok(found? == (size, crc)),
        }
    }

    /// Whether a reader finds `count` records in it. Its format [counts](Format::counts_records).
    pub(crate) fn has_records(&self, format: Format, count: u64) -> Result<bool> {
        match format::count_records(format, &self.input()?) {
            Err(error) if error.is_about_content() => Ok(false),
            found => Ok(found? == count),
        }
    }
}
