//! Which new files may be the copy that rotation made of a source before it truncated or removed it.
//!
//! Equal content alone proves nothing: a drop folder may get the same report twice. So a copy must
//! also be named as a rotation of the source, or lie beside a source whose name is in use again.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};

use super::packed::History;
use super::trail::Trail;
use crate::format::is_named_compressed;
use crate::names;
use crate::scan::{File, FileId, Index, Listing, rotation};

/// How far below a log's directory its rotations may lie, as in `archive/2027-01/`.
pub const DEEPEST_ARCHIVE: usize = 2;
/// Where more names than this are in use again, they are no logs, but an export that was rewritten.
const MOST_REUSED_NAMES: usize = 16;
/// A compressed file may keep its source's mtime only to the second.
pub const SECOND: i64 = 1_000_000_000;

/// The listed directories in which the log that `file` is a rotation of may lie, the nearest first.
pub fn log_dirs(listing: &Listing, index: &Index, file: FileId) -> Vec<u32> {
    let dir = &listing.dir_of(file).location;
    let above = dir.path.ancestors().take(1 + DEEPEST_ARCHIVE);
    above
        .filter_map(|path| index.dir(&dir.at(path).uri()))
        .collect()
}

/// The names that listed files may have been copied from. It spares keeping the records of the
/// millions of sources that may have left a drop folder.
#[derive(Default)]
pub struct OriginalNames(OnceCell<HashSet<OsString>>);

impl OriginalNames {
    pub fn has(&self, listing: &Listing, name: &OsStr) -> bool {
        let of_file = |file: &'_ File| {
            let names = rotation::earlier_names(&file.name);
            Vec::from_iter(names.chain(rotation::lower_counters(&file.name)))
        };
        let all = || listing.files.iter().flat_map(of_file).collect();
        self.0.get_or_init(all).contains(name)
    }
}

/// Each new file, oldest first, with the indexes of the `lost` sources that it may be a copy of.
pub fn candidates(
    listing: &Listing,
    index: &Index,
    history: &History,
    lost: &[Trail],
) -> Vec<(FileId, Vec<usize>)> {
    let mut by_name = HashMap::<u32, HashMap<&OsStr, Vec<usize>>>::new();
    let mut reused = HashMap::<u32, HashMap<FileId, usize>>::new();
    for (at, trail) in lost.iter().enumerate() {
        if let Some(dir) = index.dir(&trail.dir).filter(|_| trail.start.size > 0) {
            let named = by_name.entry(dir).or_default();
            named.entry(&trail.name).or_default().push(at);
            let taker = trail.successor.filter(|&file| !history.knows(file));
            reused.entry(dir).or_default().extend(taker.zip(Some(at)));
        }
    }
    if by_name.is_empty() {
        return Vec::new();
    }
    reused.retain(|_, takers| takers.len() <= MOST_REUSED_NAMES);

    let (mut candidates, mut dirs) = (Vec::new(), HashMap::new());
    // A run may have died between noting a rotation in one ledger and in the next.
    let has_nested = history.outputs.iter().any(|output| !output.is_own());
    let is_open = |&id: &FileId| !history.knows_content(id) || has_nested && !history.is_packed(id);
    for id in listing.ids().filter(is_open) {
        let (file, is_known) = (listing.file(id), history.knows_content(id));
        let dirs = (dirs.entry(file.dir)).or_insert_with(|| log_dirs(listing, index, id));
        let mut trails = Vec::new();
        for named in dirs.iter().filter_map(|dir| by_name.get(dir)) {
            let of_name = |name: OsString| named.get(&*name).into_iter().flatten().rev().copied();
            let marked = rotation::earlier_names(&file.name).flat_map(of_name);
            trails.extend(marked.filter(|&at| may_be_rotated(&lost[at], file)));
            let shifted = rotation::lower_counters(&file.name).flat_map(of_name);
            trails.extend(shifted.filter(|&at| may_be_shifted(&lost[at], file)));
        }
        if let Some(takers) = reused
            .get(&file.dir)
            .filter(|takers| !is_known && !takers.contains_key(&id))
        {
            let was_copied = |&(&taker, &at): &(&FileId, &usize)| {
                let was_truncated = listing.file(taker).version.id == lost[at].version.id;
                was_truncated || is_named_compressed(&file.name) && lost[at].is_plain()
            };
            trails.extend(takers.iter().filter(was_copied).map(|(_, &at)| at));
        }
        trails.retain(|&at| !is_known || history.lacks(id, lost[at].range()));
        trails.retain(|&at| file.version.mtime > lost[at].version.mtime.saturating_sub(SECOND));
        candidates.extend((!trails.is_empty() && file.version.size > 0).then_some((id, trails)));
    }
    candidates.sort_by_key(|&(file, _)| listing.file(file).version.mtime);
    candidates
}

/// `orders_2.csv` is no rotation of an `orders.csv` that its owner has merely removed.
fn may_be_rotated(trail: &Trail, file: &File) -> bool {
    trail.successor.is_some()
        || is_named_compressed(&file.name)
        || names::has_part(&trail.name, "log")
        || rotation::is_marked_at_end(&file.name, &trail.name)
}

/// A shift to a higher counter makes a new file if it compresses, or if `rsync` mirrors it.
fn may_be_shifted(trail: &Trail, file: &File) -> bool {
    let is_newly_compressed = is_named_compressed(&file.name) && !is_named_compressed(&trail.name);
    is_newly_compressed || file.version.mtime == trail.version.mtime
}
