//! What earlier runs have packed of the files that are here now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;

use rayon::prelude::*;

use super::amendments::{Amendments, SourceKey};
use super::record::{DirRecord, Entry, Known, OutputRecord, Presence, Purpose, Seen, SourceRecord};
use crate::format::{Heading, Span};
use crate::outcome::Outcome;
use crate::plan::Item;
use crate::scan::{FileId, Index, Listing};
use crate::storage::{Location, Version};
use crate::{Control, Result, names};

const NOWHERE: u32 = u32::MAX;

/// An output that a ledger records.
pub struct PastOutput {
    /// Its path is relative to the root of the run.
    pub record: OutputRecord,
    /// Whether the record is in the run's own ledger, and not in one above or below.
    pub is_own: bool,
    /// The file at its path, once the destination has looked.
    pub found: Option<Version>,
    /// How many of its source records are of files in the listing.
    pub sources_here: u64,
    /// One of its sources that no listed file holds, if there is any.
    pub absent_source: Option<OsString>,
    /// An output that it [is held by](OutputRecord::held_by) has gone.
    is_void: bool,
}

impl PastOutput {
    /// Its file, if that still has its size.
    pub fn present(&self) -> Option<Version> {
        self.found.filter(|found| found.size == self.record.size)
    }

    /// Whether its data is still in the destination, or has gone on from there.
    pub fn counts(&self) -> bool {
        let record = &self.record;
        !self.is_void
            && (self.present().is_some()
                || record.superseded.is_some()
                || record.purpose.outlasts_file())
    }
}

/// A span of a listed file that an output holds.
#[derive(Clone, Copy)]
struct Part {
    output: u32,
    span: Span,
    /// Nothing of the file, as it is now, comes after it.
    last: bool,
}

#[derive(Default)]
pub struct History {
    pub outputs: Vec<PastOutput>,
    /// For each listed file, the output that holds all of it. Empty if there are no outputs.
    whole: Vec<u32>,
    parts: HashMap<FileId, Vec<Part>>,
    /// Files that may have been packed, and could not be read to tell.
    pub unreadable: Vec<(FileId, Outcome)>,
    pub amendments: Amendments,
}

impl History {
    fn add_output(&mut self, record: OutputRecord, is_own: bool) {
        self.outputs.push(PastOutput {
            record,
            is_own,
            found: None,
            sources_here: 0,
            absent_source: None,
            is_void: false,
        });
    }

    fn add_part(&mut self, file: FileId, part: Part) {
        self.outputs[part.output as usize].sources_here += 1;
        match &mut self.whole[file as usize] {
            whole @ &mut NOWHERE if part.span.start == 0 && part.last => *whole = part.output,
            _ => self.parts.entry(file).or_default().push(part),
        }
    }

    /// Takes it that the destination has these spans of `file`, and has the ledger remember that.
    pub fn add_known(&mut self, file: FileId, size: u64, known: Known) {
        let output = self.outputs.len() as u32;
        self.add_output(known.output.clone(), true);
        for (_, source) in &known.sources {
            let (span, last) = (source.span, !source.more && source.version.size == size);
            self.add_part(file, Part { output, span, last });
        }
        self.amendments.known.push(known);
    }

    /// The ids of the outputs that do not count. What was known by way of them no longer does.
    pub fn settle_lost(&mut self) -> HashSet<String> {
        let lost = self.outputs.iter().filter(|past| !past.counts());
        let mut lost: HashSet<_> = lost.map(|past| past.record.id.clone()).collect();
        for past in &mut self.outputs {
            if past.record.held_by.iter().any(|id| lost.contains(id)) {
                past.is_void = true;
                lost.insert(past.record.id.clone());
            }
        }
        lost
    }

    fn parts_of(&self, file: FileId) -> impl Iterator<Item = Part> {
        let whole = self
            .whole
            .get(file as usize)
            .filter(|&&output| output != NOWHERE);
        let whole = whole.map(|&output| Part {
            output,
            span: Span::WHOLE,
            last: true,
        });
        let parts = self.parts.get(&file).into_iter().flatten().copied();
        (whole.into_iter().chain(parts)).filter(|part| self.outputs[part.output as usize].counts())
    }

    /// How the tables that earlier runs wrote start, by output directory.
    pub fn headings(&self) -> HashMap<PathBuf, Vec<Heading>> {
        let mut headings = HashMap::<_, Vec<_>>::new();
        for PastOutput { record, .. } in &self.outputs {
            if let Some(heading) = &record.heading {
                let dir = names::split(&record.path).0.to_owned();
                headings.entry(dir).or_default().push(heading.clone());
            }
        }
        headings
    }

    /// The indexes of the outputs that hold any of `file`.
    pub fn holders(&self, file: FileId) -> impl Iterator<Item = usize> {
        self.parts_of(file).map(|part| part.output as usize)
    }

    /// Whether what other jobs' ledgers say of `file` has been worked out already.
    pub fn has_known_part(&self, file: FileId) -> bool {
        self.holders(file)
            .any(|at| self.outputs[at].record.purpose == Purpose::Known)
    }

    pub fn is_packed(&self, file: FileId) -> bool {
        let mut items = Vec::new();
        self.remaining(file, &mut items);
        items.is_empty()
    }

    /// Adds the spans of `file` that no output holds to `items`.
    pub fn remaining(&self, file: FileId, items: &mut Vec<Item>) {
        let mut parts: Vec<_> = self.parts_of(file).collect();
        parts.sort_by_key(|part| part.span);
        let mut rest = Span::WHOLE;
        for Part { span, last, .. } in parts {
            if span.start > rest.start {
                let wanted = Span::new(span.unit, rest.start, span.start);
                items.push(Item { file, wanted });
            }
            if last {
                return;
            }
            if span.end > rest.start {
                rest = Span::new(span.unit, span.end, Span::END);
            }
        }
        items.push(Item { file, wanted: rest });
    }
}

/// A record that only the file's content can confirm.
struct Doubt {
    part: Part,
    key: SourceKey,
    size: u64,
    crc32: u32,
    path: OsString,
    /// Whether the file, if confirmed, is to be recorded as what the source has become.
    is_news: bool,
}

/// Holds ledgers' entries against a listing.
pub struct HistoryReader<'a> {
    listing: &'a Listing,
    index: &'a Index<'a>,
    /// The files for which equal time stamps are not proof enough.
    needs_proof: &'a dyn Fn(FileId) -> bool,
    history: History,
    doubts: BTreeMap<FileId, Vec<Doubt>>,
}

impl<'a> HistoryReader<'a> {
    pub fn new(
        listing: &'a Listing,
        index: &'a Index,
        needs_proof: &'a dyn Fn(FileId) -> bool,
    ) -> Self {
        Self {
            listing,
            index,
            needs_proof,
            history: History::default(),
            doubts: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, entry: Entry, is_own: bool) {
        match entry {
            Entry::Output(record) => {
                self.history.whole.resize(self.listing.files.len(), NOWHERE);
                self.history.add_output(record.clone(), is_own);
            }
            Entry::Source(_, dir, source) => self.add_source(dir, source, is_own),
        }
    }

    fn add_source(&mut self, dir: &DirRecord, source: &SourceRecord, is_own: bool) {
        let (listing, index, output) = (self.listing, self.index, self.history.outputs.len() - 1);
        let (dir, name, version) = source.latest(dir);
        let path = || [dir, "/".as_ref(), name].into_iter().collect();
        let successor = (!source.is_gone()).then(|| index.successor(dir, name, version));
        let may_be_it = |&file: &FileId| {
            let now = listing.file(file).version;
            now.size >= source.version.size
                && (source.presence == Presence::Kept || now.id == version.id)
        };
        let Some(file) = successor.flatten().filter(may_be_it) else {
            self.history.outputs[output]
                .absent_source
                .get_or_insert_with(path);
            return;
        };
        let now = listing.file(file).version;
        let part = Part {
            output: output as u32,
            span: source.span,
            last: !source.more && now.size == source.version.size,
        };
        let is_renamed = || index.at(dir, name) != Some(file);
        // HDFS has no ctime to show that a file was renamed.
        let seems_same = now == version && (version.ctime != 0 || !is_renamed());
        if seems_same && !(self.needs_proof)(file) {
            return self.history.add_part(file, part);
        }
        // Nothing tells which of several hard links a renamed one has become.
        let links: Vec<_> = index
            .hard_links(file)
            .take_while(|_| is_renamed())
            .collect();
        for &file in links.iter().chain([&file]) {
            self.doubts.entry(file).or_default().push(Doubt {
                part,
                key: SourceKey::new(dir, name, version.id),
                size: source.version.size,
                crc32: source.crc32,
                path: path(),
                is_news: is_own && !seems_same && links.is_empty(),
            });
        }
    }

    /// A record in doubt holds if its file still starts with the bytes that were read then.
    pub fn finish(self, control: &Control) -> Result<History> {
        let (mut history, listing) = (self.history, self.listing);
        let check = |(file, mut doubts): (FileId, Vec<Doubt>)| {
            doubts.sort_by_key(|doubt| doubt.size);
            // A file that was packed whole as it is now has replaced whatever had its name before.
            let crcs = match history.whole[file as usize] {
                NOWHERE => control
                    .check()
                    .and_then(|()| prefix_crcs(&listing.location(file), &doubts)),
                _ => Ok(Vec::new()),
            };
            (file, doubts, crcs)
        };
        let checked: Vec<_> = self.doubts.into_par_iter().map(check).collect();
        for (file, doubts, crcs) in checked {
            let crcs = crcs.or_else(|error| {
                history.unreadable.push((file, Outcome::from_error(error)?));
                Result::<_>::Ok(Vec::new())
            })?;
            for (at, doubt) in doubts.into_iter().enumerate() {
                if crcs.get(at) != Some(&doubt.crc32) {
                    let output = &mut history.outputs[doubt.part.output as usize];
                    output.absent_source.get_or_insert(doubt.path);
                    continue;
                }
                history.add_part(file, doubt.part);
                if doubt.is_news {
                    let seen = Seen {
                        dir: listing.dir_of(file).location.uri(),
                        name: listing.file(file).name.to_os_string(),
                        version: listing.file(file).version,
                    };
                    history
                        .amendments
                        .seen
                        .insert((doubt.key, doubt.size, doubt.crc32), seen);
                }
            }
        }
        Ok(history)
    }
}

/// The CRC-32 of the file's start, for the size of each doubt. The sizes ascend.
fn prefix_crcs(file: &Location, doubts: &[Doubt]) -> Result<Vec<u32>> {
    let input = file.input()?;
    doubts
        .iter()
        .map(|doubt| input.crc_of_start(doubt.size))
        .collect()
}
