//! Rotations that came and went under a selected name between two runs.
//!
//! No record is of such a file. It shows by its time: it was last written after a run had seen the
//! log, and before one saw that the log had been started anew.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use super::copies::log_dirs;
use super::packed::History;
use crate::ledger::record::{DirRecord, OutputRecord, Purpose, SourceRecord};
use crate::names;
use crate::scan::{FileId, Index, Listing, rotation};

/// For how many nanoseconds a rotated file may still be written or compressed.
const LATE_WRITES: i64 = 600 * 1_000_000_000;

struct Sighting {
    time: i64,
    /// Whether nothing of the file had been packed before.
    is_first: bool,
}

/// When runs saw the logs that unselected files may be rotations of, by name and directory.
pub struct Sightings(HashMap<OsString, HashMap<u32, Vec<Sighting>>>);

impl Sightings {
    pub fn new(listing: &Listing) -> Self {
        let unselected = listing.files.iter().filter(|file| !file.is_selected);
        let logs = unselected.flat_map(|file| rotation::earlier_names(&file.name));
        Self(logs.map(|log| (log, HashMap::new())).collect())
    }

    pub fn add(
        &mut self,
        index: &Index,
        output: &OutputRecord,
        dir: &DirRecord,
        source: &SourceRecord,
    ) {
        let Some(by_dir) = self.0.get_mut(&source.name) else {
            return;
        };
        // An output is begun about when its sources are read. Other records may be made later.
        let read = names::time_of(&output.id).filter(|_| output.purpose != Purpose::Known);
        let time = read.unwrap_or(source.version.mtime.max(source.version.ctime));
        let is_first = source.span.start == 0;
        if let Some(dir) = index.dir(&dir.uri) {
            by_dir
                .entry(dir)
                .or_default()
                .push(Sighting { time, is_first });
        }
    }

    pub fn missed(
        mut self,
        listing: &Listing,
        index: &Index,
        history: &History,
    ) -> HashSet<FileId> {
        for sightings in self.0.values_mut().flat_map(HashMap::values_mut) {
            sightings.sort_by_key(|sighting| sighting.time);
        }
        let is_missed = |&id: &FileId| {
            let file = listing.file(id);
            rotation::earlier_names(&file.name).any(|log| {
                let by_dir = &self.0[&log];
                let mut dirs = log_dirs(listing, index, id).into_iter();
                let Some(dir) = dirs.find(|dir| by_dir.contains_key(dir)) else {
                    return false;
                };
                let in_use = index.in_dir(dir, &log);
                let is_anew = in_use.is_none_or(|file| !history.knows_content(file));
                let is_log = in_use.is_some() || names::has_part(&log, "log");
                is_log && is_in_gap(&by_dir[&dir], is_anew, file.version.mtime)
            })
        };
        let is_unknown = |&id: &FileId| !listing.file(id).is_selected && !history.knows(id);
        listing.ids().filter(is_unknown).filter(is_missed).collect()
    }
}

/// `is_anew` says that the log has been started anew since the last sighting.
fn is_in_gap(sightings: &[Sighting], is_anew: bool, mtime: i64) -> bool {
    let has_gap = |pair: &[Sighting]| {
        pair[1].is_first && pair[0].time < mtime && mtime < pair[1].time.saturating_add(LATE_WRITES)
    };
    sightings.windows(2).any(has_gap)
        || is_anew && sightings.last().is_some_and(|last| last.time < mtime)
}
