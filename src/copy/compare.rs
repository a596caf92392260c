//! Whether two files have the same content, moving as few bytes as the storages allow.

use std::path::PathBuf;

use bytes::Bytes;

use crate::format::CHUNK;
use crate::storage::{FileRef, Location, Version};
use crate::{Control, Result};

/// A file up to this size is read whole, together with its neighbours.
const SMALL: u64 = 1 << 20;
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

/// Two files of equal size, as they were listed.
pub type Twins = [(Location, Version); 2];

/// For each of a batch, whether the two are known to be equal. What cannot be read is not.
pub fn are_equal(batch: &[Twins], control: &Control) -> Vec<bool> {
    let files = |side: usize| batch.iter().map(move |twins| &twins[side].0);
    let mut verdicts = by_checksum(&Vec::from_iter(files(0).zip(files(1))), control);
    let is_small = |&index: &usize| verdicts[index].is_none() && batch[index][0].1.size <= SMALL;
    let small: Vec<_> = (0..batch.len()).filter(is_small).collect();
    let [ours, theirs] = [0, 1].map(|side| read_all(small.iter().map(|&i| &batch[i][side])));
    for (index, (ours, theirs)) in small.into_iter().zip(ours.into_iter().zip(theirs)) {
        verdicts[index] = Some(ours.is_some() && ours == theirs);
    }
    let streamed = |[(a, _), (b, _)]: &Twins| same_bytes(a, b, control).unwrap_or(false);
    let settled = verdicts.into_iter().zip(batch);
    (settled.map(|(verdict, twins)| verdict.unwrap_or_else(|| streamed(twins)))).collect()
}

/// `None` where neither storage has a checksum to offer. Each side is on one storage.
pub fn by_checksum(batch: &[(&Location, &Location)], control: &Control) -> Vec<Option<bool>> {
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

fn read_all<'a>(files: impl Iterator<Item = &'a (Location, Version)>) -> Vec<Option<Bytes>> {
    let mut storage = None;
    let refs = files.map(|(file, version)| {
        storage = Some(&file.storage);
        FileRef {
            dir: file.path.parent().unwrap_or(&file.path),
            name: file.path.file_name().unwrap_or_default(),
            version: *version,
            rank: 0,
        }
    });
    let refs: Vec<_> = refs.collect();
    let fetched = storage.into_iter().flat_map(|s| s.read_many(&refs, false));
    fetched.map(|file| Some(file.ok()?.bytes)).collect()
}

fn chunks(file: &Location, control: &Control) -> Result<impl Iterator<Item = Result<Bytes>>> {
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

fn same_bytes(a: &Location, b: &Location, control: &Control) -> Result<bool> {
    let mut theirs = chunks(b, control)?;
    for chunk in chunks(a, control)? {
        if Some(chunk?) != theirs.next().transpose()? {
            return Ok(false);
        }
    }
    Ok(theirs.next().is_none())
}
