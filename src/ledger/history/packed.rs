//! Which outputs hold which spans of the listed files.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::PathBuf;

use crate::format::{Heading, Span};
use crate::ledger::amendments::Amendments;
use crate::ledger::fingerprint::Fingerprint;
use crate::ledger::record::{Known, OutputRecord, Purpose};
use crate::names;
use crate::outcome::Outcome;
use crate::plan::Item;
use crate::scan::FileId;
use crate::storage::Version;

const NOWHERE: u32 = u32::MAX;

/// An output that a ledger records.
pub struct PastOutput {
    /// Its path is relative to the root of the run.
    pub record: OutputRecord,
    /// The root of the ledger above or below that has the record, unless the run's own has.
    pub nested_root: Option<OsString>,
    /// The file at its path, once the destination has looked.
    pub found: Option<Version>,
    /// How many of its source records are of files in the listing.
    pub sources_here: u64,
    /// One of its sources that no listed file holds, if there is any.
    pub absent_source: Option<OsString>,
    /// The directories, by URI, from which kept sources of it have gone, each with their last mtime.
    pub vacated_dirs: HashMap<OsString, i64>,
    /// Whether any of its sources had content.
    pub has_content: bool,
    /// An output that it [is held by](OutputRecord::held_by) has gone.
    is_void: bool,
}

impl PastOutput {
    pub fn is_own(&self) -> bool {
        self.nested_root.is_none()
    }

    /// Its file, if that still has its size.
    pub fn present(&self) -> Option<Version> {
        self.found.filter(|found| found.size == self.record.size)
    }

    pub(super) fn note_vacated(&mut self, dir: &OsStr, mtime: i64) {
        match self.vacated_dirs.get_mut(dir) {
            Some(last) => *last = mtime.max(*last),
            None => drop(self.vacated_dirs.insert(dir.to_owned(), mtime)),
        }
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
pub(super) struct Part {
    pub output: u32,
    pub span: Span,
    /// Nothing of the file, as it is now, comes after it.
    pub last: bool,
}

#[derive(Default)]
pub struct History {
    pub outputs: Vec<PastOutput>,
    /// For each listed file, the output that holds all of it. Empty if there are no outputs.
    whole: Vec<u32>,
    parts: HashMap<FileId, Vec<Part>>,
    /// The bytes that files start with, where an output holds only some of the file.
    pub starts: HashMap<FileId, Fingerprint>,
    /// Files that are on record only because they took the name and the content of a source.
    pub rewritten: HashSet<FileId>,
    /// Rotations that had a selected name for a while between two runs.
    pub missed: HashSet<FileId>,
    /// Files that may have been packed, and could not be read to tell.
    pub unreadable: Vec<(FileId, Outcome)>,
    /// What the run's own ledger should remember.
    pub amendments: Amendments,
    /// What those above and below should, by root.
    pub nested_amendments: HashMap<OsString, Amendments>,
}

impl History {
    pub(super) fn add_output(
        &mut self,
        record: OutputRecord,
        nested_root: Option<&OsStr>,
        files: usize,
    ) {
        self.whole.resize(files, NOWHERE);
        self.outputs.push(PastOutput {
            record,
            nested_root: nested_root.map(OsStr::to_owned),
            found: None,
            sources_here: 0,
            absent_source: None,
            vacated_dirs: HashMap::new(),
            has_content: false,
            is_void: false,
        });
    }

    pub(super) fn add_part(&mut self, file: FileId, part: Part) {
        let output = &mut self.outputs[part.output as usize];
        // Such a record only says that the file was there.
        let is_sighting = part.span.length() == 0 && output.record.purpose == Purpose::Known;
        output.sources_here += u64::from(!is_sighting);
        match &mut self.whole[file as usize] {
            _ if is_sighting => {
                let part = Part {
                    last: false,
                    ..part
                };
                self.parts.entry(file).or_default().push(part)
            }
            whole @ &mut NOWHERE if part.span.start == 0 && part.last => *whole = part.output,
            _ => self.parts.entry(file).or_default().push(part),
        }
    }

    /// Whether one record is of all of `file`, as it is now.
    pub(super) fn has_whole(&self, file: FileId) -> bool {
        (self.whole.get(file as usize)).is_some_and(|&output| output != NOWHERE)
    }

    /// Whether any record is of `file`, even one of an output that has gone.
    pub fn knows(&self, file: FileId) -> bool {
        self.has_whole(file) || self.parts.contains_key(&file)
    }

    /// Likewise, if the record is of any of its content.
    pub(super) fn knows_content(&self, file: FileId) -> bool {
        let mut parts = self.parts.get(&file).into_iter().flatten();
        self.has_whole(file) || parts.any(|part| part.span.length() > 0)
    }

    /// Whether no output holds any of this `range` of `file`.
    pub(super) fn lacks(&self, file: FileId, range: Range<u64>) -> bool {
        let mut spans = self.parts_of(file).map(|part| part.span);
        spans.all(|span| span.end <= range.start || range.end <= span.start)
    }

    /// Takes it that the destination has these spans of `file`, and has the ledger remember that.
    pub fn add_known(&mut self, file: FileId, size: u64, known: Known) {
        let output = self.outputs.len() as u32;
        self.add_output(known.output.clone(), None, self.whole.len());
        self.outputs[output as usize].has_content = true;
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
        let parts = self.parts_of(file).filter(|part| part.span.length() > 0);
        parts.map(|part| part.output as usize)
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
