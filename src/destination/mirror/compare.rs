//! Whether two files have the same content, moving as few bytes as the storages allow.

use bytes::Bytes;

use crate::read_back::{chunks, equal_by_checksum};
use crate::storage::{FileRef, Location, Version};
use crate::{Control, Result};

/// A file up to this size is read whole, together with its neighbours.
const SMALL: u64 = 1 << 20;

/// Two files of equal size, as they were listed.
pub type Twins = [(Location, Version); 2];

/// For each of a batch, whether the two are known to be equal. What cannot be read is not.
pub fn are_equal(batch: &[Twins], control: &Control) -> Vec<bool> {
    let files = |side: usize| batch.iter().map(move |twins| &twins[side].0);
    let mut verdicts = equal_by_checksum(&Vec::from_iter(files(0).zip(files(1))), control);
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

fn same_bytes(a: &Location, b: &Location, control: &Control) -> Result<bool> {
    let mut theirs = chunks(b, control)?;
    for chunk in chunks(a, control)? {
        if Some(chunk?) != theirs.next().transpose()? {
            return Ok(false);
        }
    }
    Ok(theirs.next().is_none())
}
