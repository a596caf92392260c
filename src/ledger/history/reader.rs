//! Holding ledgers' entries against a listing.
//!
//! A source is the listed file with its id, or else the copy that rotation made of it, or else the
//! file with its name. In each case the file must start with the bytes that were read.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;

use rayon::prelude::*;

use super::copies::{self, OriginalNames};
use super::gaps::Sightings;
use super::packed::History;
use super::trail::{Found, Record, Sought, Trail, look_for};
use crate::ledger::fingerprint::Fingerprint;
use crate::ledger::record::{DirRecord, Entry, Presence, SourceRecord};
use crate::outcome::Outcome;
use crate::scan::{FileId, Index, Listing};
use crate::{Control, Result};

/// Files, each with the indexes of the trails that may be of it.
type Candidates = Vec<(FileId, Vec<usize>)>;

pub struct HistoryReader<'a> {
    listing: &'a Listing,
    index: &'a Index<'a>,
    /// The files for which neither time stamps nor samples are proof enough.
    needs_proof: &'a (dyn Fn(FileId) -> bool + Sync),
    follows_rotation: bool,
    history: History,
    trails: Vec<Trail>,
    original_names: OriginalNames,
    sightings: Sightings,
}

impl<'a> HistoryReader<'a> {
    pub fn new(
        listing: &'a Listing,
        index: &'a Index,
        needs_proof: &'a (dyn Fn(FileId) -> bool + Sync),
        follows_rotation: bool,
    ) -> Self {
        Self {
            listing,
            index,
            needs_proof,
            follows_rotation,
            history: History::default(),
            trails: Vec::new(),
            original_names: OriginalNames::default(),
            sightings: Sightings::new(listing),
        }
    }

    /// Adds an entry of the run's own ledger, or of the one in `nested_root`.
    pub fn add(&mut self, entry: Entry, nested_root: Option<&OsStr>) {
        match entry {
            Entry::Output(record) => {
                (self.history).add_output(record.clone(), nested_root, self.listing.files.len());
            }
            Entry::Source(output, dir, source) => {
                self.sightings.add(self.index, output, dir, source);
                self.add_source(dir, source);
            }
        }
    }

    fn add_source(&mut self, origin: &DirRecord, source: &SourceRecord) {
        let output = self.history.outputs.len() - 1;
        self.history.outputs[output].has_content |= source.version.size > 0;
        let (dir, name, version) = source.latest(origin);
        let is_kept = source.presence == Presence::Kept;
        let successor = (!source.is_gone()).then(|| self.index.successor(dir, name, version));
        let successor = successor
            .flatten()
            .filter(|&file| is_kept || self.listing.file(file).version.id == version.id);
        let may_be_copied =
            || is_kept && self.follows_rotation && self.original_names.has(self.listing, name);
        if successor.is_none() && !may_be_copied() {
            let output = &mut self.history.outputs[output];
            let path = || [dir, "/".as_ref(), name].into_iter().collect();
            output.absent_source.get_or_insert_with(path);
            if is_kept {
                output.note_vacated(dir, source.version.mtime);
            }
            return;
        }
        let record = Record::new(output as u32, origin, source);
        if let Some(file) = successor {
            let now = self.listing.file(file).version;
            // HDFS has no ctime to show that a file was renamed.
            let is_in_place = || version.ctime != 0 || self.index.at(dir, name) == Some(file);
            if now == version && is_in_place() && !(self.needs_proof)(file) {
                let found = source
                    .content_size()
                    .map_or(Found::stored(now.size), Found::compressed);
                return record.add_to(&mut self.history, file, source.fingerprint(), found);
            }
        }
        (self.trails).push(Trail::new(origin, source, record, successor));
    }

    pub fn finish(mut self, control: &Control) -> Result<History> {
        let (listing, index) = (self.listing, self.index);
        let is_itself = |trail: &Trail| {
            let now = trail.successor.map(|file| listing.file(file).version);
            let then = trail.version;
            now.is_some_and(|now| {
                now.id == then.id || (now.size, now.mtime) == (then.size, then.mtime)
            })
        };
        let trails = Trail::join(std::mem::take(&mut self.trails));
        let (own, mut lost): (Vec<_>, Vec<_>) = trails.into_iter().partition(is_itself);
        lost.extend(self.confirm_successors(own, control)?);
        if self.follows_rotation {
            let candidates = copies::candidates(listing, index, &self.history, &lost);
            lost = self.confirm_copies(lost, candidates, control)?;
        }
        let (mut lost, replaced): (Vec<_>, Vec<_>) = lost.into_iter().partition(is_itself);
        lost.extend(self.confirm_successors(replaced, control)?);
        (lost.iter()).for_each(|trail| trail.note_absent(&mut self.history));
        self.history.missed = self.sightings.missed(listing, index, &self.history);
        Ok(self.history)
    }

    /// Gives back the trails that are not of their successors.
    fn confirm_successors(&mut self, trails: Vec<Trail>, control: &Control) -> Result<Vec<Trail>> {
        let (listing, index) = (self.listing, self.index);
        // Nothing tells which of several hard links a renamed one has become.
        let links_of = |trail: &Trail, file: FileId| match index.at(&trail.dir, &trail.name) {
            Some(named) if named == file => Vec::new(),
            _ => index.hard_links(file).collect(),
        };
        let needs_proof = self.needs_proof;
        let (mut candidates, mut confirmed) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (at, trail) in trails.iter().enumerate() {
            let links = trail.successor.map(|file| links_of(trail, file));
            for file in links.into_iter().flatten().chain(trail.successor) {
                let now = listing.file(file).version;
                let is_only_renamed = trail.version.survives_as(&now) && !needs_proof(file);
                match trail.content_size {
                    // A file that was packed whole as it is now has replaced whatever had its name.
                    _ if self.history.has_whole(file) => {}
                    // Otherwise each rotation would cost the decompression of all earlier ones.
                    Some(size) if is_only_renamed => {
                        confirmed.push((file, at, Found::compressed(size)))
                    }
                    None if now.size < trail.start.size => {}
                    _ => candidates.entry(file).or_default().push(at),
                }
            }
        }
        let sought = |file: FileId, trail: &Trail| {
            let (now, then) = (listing.file(file).version, trail.version);
            let has_only_grown =
                now.id == then.id && (now.size > then.size || then.survives_as(&now));
            let sample = trail
                .start
                .sample
                .filter(|_| has_only_grown && !needs_proof(file));
            Sought {
                start: Fingerprint {
                    sample,
                    ..trail.start
                },
                decompresses: trail.content_size.is_some(),
            }
        };
        let mut is_confirmed = vec![false; trails.len()];
        confirmed.extend(self.look(&trails, Vec::from_iter(candidates), &sought, control)?);
        for (file, at, found) in confirmed {
            let (trail, now) = (&trails[at], listing.file(file).version);
            is_confirmed[at] = true;
            trail.confirm(&mut self.history, file, found);
            let is_news = now != trail.version || index.at(&trail.dir, &trail.name) != Some(file);
            if is_news && links_of(trail, trail.successor.unwrap_or(file)).is_empty() {
                trail.remember(&mut self.history, listing, file, found);
            }
            self.history
                .rewritten
                .extend((now.id != trail.version.id).then_some(file));
        }
        Ok(unconfirmed(trails, is_confirmed))
    }

    /// Gives back the trails of which no copy is found. Each has one at most.
    fn confirm_copies(
        &mut self,
        trails: Vec<Trail>,
        candidates: Candidates,
        control: &Control,
    ) -> Result<Vec<Trail>> {
        let sought = |_, trail: &Trail| Sought {
            start: Fingerprint {
                sample: None,
                ..trail.start
            },
            decompresses: trail.is_plain(),
        };
        let mut is_confirmed = vec![false; trails.len()];
        let mut taken = HashMap::<FileId, Vec<usize>>::new();
        for (file, at, found) in self.look(&trails, candidates, &sought, control)? {
            let (trail, taken) = (&trails[at], taken.entry(file).or_default());
            // Of two generations with the same content, a copy is of just one.
            if !is_confirmed[at] && !taken.iter().any(|&other| trails[other].overlaps(trail)) {
                is_confirmed[at] = true;
                taken.push(at);
                trail.confirm(&mut self.history, file, found);
                trail.remember(&mut self.history, self.listing, file, found);
            }
        }
        Ok(unconfirmed(trails, is_confirmed))
    }

    /// The candidates that start with their trail's bytes, in order.
    fn look(
        &mut self,
        trails: &[Trail],
        candidates: Candidates,
        sought: &(dyn Fn(FileId, &Trail) -> Sought + Sync),
        control: &Control,
    ) -> Result<Vec<(FileId, usize, Found)>> {
        let listing = self.listing;
        let look = |(file, indexes): &(FileId, Vec<usize>)| {
            control.check()?;
            let sought: Vec<_> = indexes
                .iter()
                .map(|&at| sought(*file, &trails[at]))
                .collect();
            look_for(listing, *file, &sought)
        };
        let results: Vec<_> = candidates.par_iter().map(look).collect();
        let mut all = Vec::new();
        for ((file, indexes), result) in candidates.into_iter().zip(results) {
            match result {
                Ok(found) => {
                    let pairs = indexes.into_iter().zip(found);
                    all.extend(pairs.filter_map(|(at, found)| Some((file, at, found?))));
                }
                Err(error) => (self.history.unreadable).push((file, Outcome::from_error(error)?)),
            }
        }
        Ok(all)
    }
}

fn unconfirmed(trails: Vec<Trail>, is_confirmed: Vec<bool>) -> Vec<Trail> {
    let pairs = trails.into_iter().zip(is_confirmed);
    pairs
        .filter(|(_, is_confirmed)| !is_confirmed)
        .map(|(trail, _)| trail)
        .collect()
}
