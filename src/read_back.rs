//! Opening a stored file for the formats, and checking that it holds what it should.

use std::path::PathBuf;

use bytes::Bytes;
use crc32fast::Hasher;
use rayon::prelude::*;

use crate::format::{self, CHUNK, Format, Input};
use crate::storage::Location;
use crate::{Control, Error, ErrorKind, Result};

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
}

/// What a file was written with.
#[derive(Clone, Copy)]
pub struct Expected {
    pub size: u64,
    pub crc: u32,
    /// Its format and its number of records, if the format [counts](Format::counts_records) them.
    pub records: Option<(Format, u64)>,
}

/// Whether `file` exists and is as `expected`.
pub fn is_sound(file: &Location, expected: Expected) -> Result<bool> {
    if !file.matches(expected.size, expected.crc)? {
        return Ok(false);
    }
    let Some((format, count)) = expected.records else {
        return Ok(true);
    };
    match format::count_records(format, &file.input()?) {
        Err(error) if error.is_about_content() => Ok(false),
        found => Ok(found? == count),
    }
}

pub fn check(file: &Location, expected: Expected) -> Result<()> {
    match is_sound(file, expected)? {
        true => Ok(()),
        false => Err(mismatch(file)),
    }
}

pub fn mismatch(file: &Location) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("{file} does not read back as it was written"),
    )
}

/// Whether the two files of each pair are equal, by the checksums that their storages keep. `None`
/// where neither has one. Each side is on one storage.
pub fn equal_by_checksum(batch: &[(&Location, &Location)], control: &Control) -> Vec<Option<bool>> {
    let Some((first, second)) = batch.first() else {
        return Vec::new();
    };
    let paths = batch.iter().map(|(a, b)| (a.path.clone(), b.path.clone()));
    let (ours, theirs): (Vec<PathBuf>, Vec<PathBuf>) = paths.unzip();
    let ours = first.storage.stored_checksums(&ours);
    let theirs = second.storage.stored_checksums(&theirs);
    let verdict = |(sums, &(a, b))| match sums {
        (Some(ours), Some(theirs)) => Some(ours == theirs),
        (Some(known), None) => Some(crc32c(b, control).ok() == Some(known)),
        (None, Some(known)) => Some(crc32c(a, control).ok() == Some(known)),
        (None, None) => None,
    };
    ours.into_iter()
        .zip(theirs)
        .zip(batch)
        .map(verdict)
        .collect()
}

pub fn chunks(file: &Location, control: &Control) -> Result<impl Iterator<Item = Result<Bytes>>> {
    let reader = file.storage.open(&file.path)?;
    let starts = (0..reader.size()).step_by(CHUNK as usize);
    Ok(starts.map(move |start| {
        control.check()?;
        reader.read(start..reader.size().min(start + CHUNK))
    }))
}

fn crc32c(file: &Location, control: &Control) -> Result<u32> {
    chunks(file, control)?.try_fold(0, |sum, chunk| Ok(crc32c::crc32c_append(sum, &chunk?)))
}

/// A batch ends after this many files, which one page of an HDFS listing holds, or bytes.
const BATCH: (usize, u64) = (256, 4 << 20);

/// Splits `items` into batches for one thread each. `source` gives an item's source and its size.
pub fn batches<'a, T>(items: &[T], source: impl Fn(&T) -> (&'a Location, u64)) -> Vec<&[T]> {
    let (mut batches, mut rest) = (Vec::new(), items);
    while let Some(first) = rest.first() {
        let (storage, mut bytes) = (source(first).0, 0);
        let fits = |item: &&T| {
            let (place, size) = source(item);
            bytes += size;
            bytes <= BATCH.1 && place.shares_storage(storage)
        };
        let count = rest.iter().take(BATCH.0).take_while(fits).count();
        batches.extend(rest.split_off(..count.max(1)));
    }
    batches
}
