//! The records of one source whose time stamps no longer vouch for them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Range;

use super::packed::{History, Part};
use crate::format::{self, Codec, Span, Unit};
use crate::ledger::amendments::AsRead;
use crate::ledger::fingerprint::{Fingerprint, starts_of_content};
use crate::ledger::record::{DirRecord, Presence, Seen, SourceRecord};
use crate::scan::{FileId, Listing};
use crate::storage::Version;
use crate::{ErrorKind, Result};

/// Records whose spans follow each other, as those of a log that has grown do. Each was written
/// when the file still started with the bytes of those before, so the last speaks for all.
pub struct Trail {
    /// Where the source was last seen, and how.
    pub dir: OsString,
    pub name: OsString,
    pub version: Version,
    /// As [`Seen::content_size`].
    pub content_size: Option<u64>,
    pub is_kept: bool,
    /// The listed file that has its id, or else its name.
    pub successor: Option<FileId>,
    pub start: Fingerprint,
    records: Vec<Record>,
}

#[derive(Clone, Copy)]
pub struct Record {
    output: u32,
    span: Span,
    more: bool,
    read: AsRead,
}

impl Record {
    pub fn new(output: u32, dir: &DirRecord, source: &SourceRecord) -> Self {
        Self {
            output,
            span: source.span,
            more: source.more,
            read: AsRead::of(dir, source),
        }
    }

    /// Adds the record as one of `file`, which has this [`Found`] content.
    pub fn add_to(self, history: &mut History, file: FileId, start: Fingerprint, found: Found) {
        let (output, mut span) = (self.output, self.span);
        let last = !self.more && found.size == self.read.version.size;
        if found.is_compressed {
            span.unit = Unit::Decoded;
        } else if !last && span.unit == Unit::Stored {
            let known = history.starts.entry(file).or_insert(start);
            *known = start.max(*known);
        }
        history.add_part(file, Part { output, span, last });
    }
}

/// Content that starts with a source's bytes.
#[derive(Clone, Copy)]
pub struct Found {
    /// Of compressed content, counted only up to one byte beyond those.
    pub size: u64,
    /// Whether the file has them compressed, and the source had not.
    pub is_compressed: bool,
}

impl Found {
    pub fn stored(size: u64) -> Self {
        let is_compressed = false;
        Self {
            size,
            is_compressed,
        }
    }

    pub fn compressed(size: u64) -> Self {
        let is_compressed = true;
        Self {
            size,
            is_compressed,
        }
    }
}

impl Trail {
    pub fn new(
        dir: &DirRecord,
        source: &SourceRecord,
        record: Record,
        successor: Option<FileId>,
    ) -> Self {
        let (dir, name, version) = source.latest(dir);
        Self {
            dir: dir.to_owned(),
            name: name.to_owned(),
            version,
            content_size: source.content_size(),
            is_kept: source.presence == Presence::Kept,
            successor,
            start: source.fingerprint(),
            records: vec![record],
        }
    }

    /// Joins the trails that continue each other. They are taken in the order in which they were
    /// read, since several ledgers may have parts of several generations of one log.
    pub fn join(mut trails: Vec<Self>) -> Vec<Self> {
        trails.sort_by_key(|trail| {
            let read = trail.records[0].read.version;
            (read.ctime, read.mtime)
        });
        let (mut joined, mut newest) = (Vec::<Self>::new(), HashMap::new());
        for trail in trails {
            let key = (trail.version.id, trail.successor);
            let newest = newest.entry(key).or_insert(joined.len());
            match joined
                .get_mut(*newest)
                .filter(|it| it.is_continued_by(&trail))
            {
                Some(earlier) => earlier.extend(trail),
                None => {
                    *newest = joined.len();
                    joined.push(trail);
                }
            }
        }
        joined
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        let (before, after) = (self.span(), next.span());
        after.start > 0
            && (before.unit, before.end) == (after.unit, after.start)
            && self.start.size <= next.start.size
    }

    fn extend(&mut self, next: Self) {
        let mut records = std::mem::take(&mut self.records);
        records.extend(&next.records);
        *self = Self { records, ..next };
    }

    fn span(&self) -> Span {
        self.records[self.records.len() - 1].span
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, other) = (self.range(), other.range());
        own.start < other.end && other.start < own.end
    }

    /// From the start of its first record to the end of its last.
    pub fn range(&self) -> Range<u64> {
        self.records[0].span.start..self.span().end
    }

    pub fn is_plain(&self) -> bool {
        self.span().unit == Unit::Stored
    }

    /// Adds the records as those of `file`.
    pub fn confirm(&self, history: &mut History, file: FileId, found: Found) {
        (self.records.iter()).for_each(|record| record.add_to(history, file, self.start, found));
    }

    /// Has the ledgers remember that the source has become `file`.
    pub fn remember(&self, history: &mut History, listing: &Listing, file: FileId, found: Found) {
        let seen = Seen {
            dir: listing.dir_of(file).location.uri(),
            name: listing.file(file).name.to_os_string(),
            version: listing.file(file).version,
            content_size: found.is_compressed.then_some(found.size),
        };
        for record in &self.records {
            let amendments = match &history.outputs[record.output as usize].nested_root {
                Some(root) => history.nested_amendments.entry(root.clone()).or_default(),
                None => &mut history.amendments,
            };
            amendments.seen.insert(record.read, seen.clone());
        }
    }

    pub fn note_absent(&self, history: &mut History) {
        for record in &self.records {
            let output = &mut history.outputs[record.output as usize];
            let path = || [&*self.dir, "/".as_ref(), &self.name].into_iter().collect();
            output.absent_source.get_or_insert_with(path);
            if self.is_kept {
                output.note_vacated(&self.dir, record.read.version.mtime);
            }
        }
    }
}

/// What to look for at the start of a file.
#[derive(Clone, Copy)]
pub struct Sought {
    pub start: Fingerprint,
    /// Whether to look in its decompressed content, if it is compressed.
    pub decompresses: bool,
}

/// Looks for each of `sought`, and reads no byte twice.
pub fn look_for(listing: &Listing, file: FileId, sought: &[Sought]) -> Result<Vec<Option<Found>>> {
    let (input, mut found) = (listing.input(file)?, vec![None; sought.len()]);
    let codec = match sought.iter().any(|sought| sought.decompresses) {
        true => unless_unsound(format::stored_codec(&listing.file(file).name, &input))?,
        false => Codec::None,
    };
    let mut order: Vec<_> = (0..sought.len()).collect();
    order.sort_by_key(|&at| (sought[at].start.sample.is_some(), sought[at].start.size));
    let (mut inside, stored): (Vec<usize>, Vec<usize>) =
        (order.iter()).partition(|&&at| sought[at].decompresses && codec != Codec::None);
    for at in stored {
        found[at] = (sought[at].start.starts(&input)?).then(|| Found::stored(input.size()));
    }
    inside.sort_by_key(|&at| sought[at].start.size);
    let starts: Vec<_> = inside.iter().map(|&at| sought[at].start).collect();
    let sizes = unless_unsound(starts_of_content(&input, codec, &starts))?;
    for (at, size) in inside.into_iter().zip(sizes) {
        found[at] = size.map(Found::compressed);
    }
    Ok(found)
}

/// A file that cannot be decompressed starts with nothing. Whoever packs it will say why.
fn unless_unsound<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is_about_content() || error.is(ErrorKind::Refused) => Ok(T::default()),
        result => result,
    }
}
