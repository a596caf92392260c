//! Rotations that came and went under a selected name between two runs.
//!
//! No record is of such a file. It shows by its time: it was last written after a run had seen the
//! log, and before one saw that the log had been started anew.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};

use super::copies::{SECOND, log_dirs};
use super::packed::History;
use crate::format::codec::Decoder;
use crate::ledger::record::{DirRecord, OutputRecord, Purpose, SourceRecord};
use crate::scan::{FileId, Index, Listing, rotation};
use crate::{Result, format, names};

/// For how long a rotated file may still be written or compressed.
const LATE_WRITES: i64 = 600 * SECOND;

struct Sighting {
    time: i64,
    /// The file's mtime, if it had content of which nothing was packed. Compression keeps that.
    unpacked_mtime: Option<i64>,
    /// Whether nothing of the file had been packed before.
    is_first: bool,
    size: u64,
}

impl Sighting {
    fn precedes(&self, mtime: i64) -> bool {
        let is_kept = |own: i64| mtime >= own || mtime == own - own % SECOND;
        self.time < mtime || self.unpacked_mtime.is_some_and(is_kept)
    }
}

/// When runs saw the logs that unselected files may be rotations of, by name and directory.
pub struct Sightings(HashMap<OsString, HashMap<u32, Vec<Sighting>>>);

impl Sightings {
    pub fn new(listing: &Listing) -> Self {
        let unselected = listing
            .files
            .iter()
            .filter(|file| !file.has_selected_name());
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
        let (Some(by_dir), version) = (self.0.get_mut(&source.name), source.version) else {
            return;
        };
        // An output is begun about when its sources are read. Other records may be made later.
        let read = names::time_of(&output.id).filter(|_| output.purpose != Purpose::Known);
        let sighting = Sighting {
            time: read.unwrap_or(version.mtime.max(version.ctime)),
            unpacked_mtime: (version.size == 0 && source.more).then_some(version.mtime),
            is_first: source.span.start == 0,
            size: version.size,
        };
        if let Some(dir) = index.dir(&dir.uri) {
            by_dir.entry(dir).or_default().push(sighting);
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
        let unselected = || {
            listing
                .ids()
                .filter(|&id| !listing.file(id).has_selected_name())
        };
        let marked_at_end = |id: FileId| {
            let name = &listing.file(id).name;
            rotation::earlier_names(name).filter(|log| rotation::is_marked_at_end(name, log))
        };
        let rotated_at_end: HashSet<_> = unselected().flat_map(marked_at_end).collect();
        let is_missed_part = |id: FileId, log: &OsStr| {
            let (file, by_dir) = (listing.file(id), &self.0[log]);
            let mut dirs = log_dirs(listing, index, id).into_iter();
            let Some(dir) = dirs.find(|dir| by_dir.contains_key(dir)) else {
                return false;
            };
            let in_use = index.in_dir(dir, log);
            let is_rotation = match format::decompressed_name(&file.name) == log {
                true => in_use.map_or(names::has_part(log, "log"), |log| {
                    is_other(listing, id, log, 0)
                }),
                // Beside `app.log.1`, `app-2.log` is the log of another instance.
                false => {
                    rotation::is_marked_at_end(&file.name, log)
                        || !rotated_at_end.contains(log)
                            && (in_use.is_some() || names::has_part(log, "log"))
                }
            };
            let (sightings, mtime) = (&by_dir[&dir], file.version.mtime);
            let last = &sightings[sightings.len() - 1];
            // A log that was truncated and has got the same banner again seems to have only grown.
            let is_anew = || {
                in_use.is_none_or(|log| {
                    !history.knows_content(log) || is_other(listing, id, log, last.size)
                })
            };
            is_rotation && (is_in_gap(sightings, mtime) || last.precedes(mtime) && is_anew())
        };
        let is_missed = |&id: &FileId| {
            !history.knows(id)
                && rotation::earlier_names(&listing.file(id).name)
                    .any(|log| is_missed_part(id, &log))
        };
        unselected().filter(is_missed).collect()
    }
}

fn is_in_gap(sightings: &[Sighting], mtime: i64) -> bool {
    sightings.windows(2).any(|pair| {
        let end = pair[1].time.saturating_add(LATE_WRITES);
        pair[1].is_first && pair[0].precedes(mtime) && mtime < end
    })
}

/// Whether the content of `file` starts with the same `shared` bytes as `log`, and is no copy of it.
fn is_other(listing: &Listing, file: FileId, log: FileId, shared: u64) -> bool {
    let compare = || -> Result<bool> {
        let (input, log) = (listing.input(file)?, listing.input(log)?);
        let codec = format::stored_codec(&listing.file(file).name, &input)?;
        let mut content = BufReader::new(Decoder::new(codec, input.stream(0)));
        let (mut log, mut equal) = (log.stream(0), 0);
        while let ours @ [_, ..] = content.fill_buf()? {
            let pairs = ours.iter().zip(log.fill_buf()?);
            let count = pairs.take_while(|(a, b)| a == b).count();
            if count == 0 {
                return Ok(equal >= shared);
            }
            content.consume(count);
            log.consume(count);
            equal += count as u64;
        }
        Ok(false)
    };
    compare().unwrap_or(false)
}
