//! Reading outputs back before they are committed.

use rayon::prelude::*;

use super::contract::Change;
use crate::read_back::{batches, check, equal_by_checksum};
use crate::rewrite::{Writer, Written};
use crate::scan::Listing;
use crate::storage::Location;
use crate::{Error, ErrorKind, Result};

/// For each change, what is wrong with it. `Err` if the storage fails as a whole.
pub fn faults(changes: &[Change], writer: &Writer) -> Result<Vec<Option<Error>>> {
    let mut unread = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let outputs = change.outputs.iter().filter(|output| !output.read_back);
        unread.extend(outputs.map(|output| (index, output)));
    }
    let listing = writer.listing;
    let check_batch = |batch: &[(usize, &Written)]| {
        let proven = equal_to_sources(batch, writer);
        let unproven = batch.iter().zip(proven).filter(|(_, is_proven)| !is_proven);
        let faults = unproven.filter_map(|(&(index, output), _)| {
            let expected = output.expected(changes[index].kind.format);
            Some((index, check(&output.staged, expected).err()?))
        });
        Vec::from_iter(faults)
    };
    let batches = batches(&unread, |(_, output)| {
        (
            &listing.dir_of(output.members[0].file).location,
            output.size,
        )
    });
    let paths = Vec::from_iter(unread.iter().map(|(_, output)| output.staged.path.clone()));
    let storage = &writer.root.storage;
    let sync = || storage.sync_many(&paths);
    let read = || {
        batches
            .into_par_iter()
            .flat_map_iter(check_batch)
            .collect::<Vec<_>>()
    };
    let (synced, found) = if writer.settings.reads_from_disk {
        let synced = sync();
        storage.drop_cached(&paths);
        (synced, read())
    } else {
        // Reading uses the cores while the disk is busy, which leaves the commit's sync little.
        rayon::join(sync, read)
    };
    match synced {
        // An output that we may not open has failed by itself.
        Err(error) if !error.is(ErrorKind::Denied) => return Err(error),
        _ => {}
    }
    let mut faults = vec![None; changes.len()];
    for (index, error) in found {
        if error.is(ErrorKind::Unavailable) {
            return Err(error);
        }
        faults[index] = Some(error);
    }
    Ok(faults)
}

/// Whether a cluster's checksums show each output to be a copy of its source, with no bytes moved.
fn equal_to_sources(batch: &[(usize, &Written)], writer: &Writer) -> Vec<bool> {
    let sources = batch
        .iter()
        .map(|(_, output)| copied_source(output, writer.listing));
    let sources = writer
        .root
        .storage
        .traits()
        .remote
        .then(|| sources.collect::<Option<Vec<_>>>());
    let Some(sources) = sources.flatten() else {
        return vec![false; batch.len()];
    };
    let copies = batch.iter().map(|(_, output)| &*output.staged);
    let verdicts = equal_by_checksum(&Vec::from_iter(sources.iter().zip(copies)), writer.control);
    verdicts
        .into_iter()
        .map(|verdict| verdict == Some(true))
        .collect()
}

/// The source that `output` was written as an exact copy of, if any.
fn copied_source(output: &Written, listing: &Listing) -> Option<Location> {
    let first = &output.members[0];
    let is_copy =
        (output.size, output.crc) == (listing.file(first.file).version.size, first.stored_crc);
    is_copy.then(|| listing.location(first.file))
}
