//! Listed files that another job merged from sources which this job had packed before.
//!
//! They look new, and packing them whole would double those sources. The other job's manifests say
//! which source is where in them, through any number of merges.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::ops::Range;

use super::record::{DirRecord, Entry, Known, OutputRecord, SourceRecord, Visit};
use super::store::Ledger;
use crate::format::{CHUNK, Codec, Format, Span, Unit};
use crate::scan::{FileId, Index, Listing};
use crate::storage::{Location, Version};
use crate::{ErrorKind, Result, names};

/// An output of another job, which is listed or has gone into one that is.
struct Merged {
    record: OutputRecord,
    /// The listed files that it may be, the likeliest first.
    candidates: Vec<FileId>,
    members: Vec<Member>,
}

/// A span of a source in a merged file.
struct Member {
    dir: OsString,
    record: SourceRecord,
    /// Our records that may be of the same file, each after its output's id.
    ours: Vec<(String, SourceRecord)>,
}

/// A merged file's name, size and CRC-32, which stay when its tree is moved.
type Identity = (OsString, u64, u32);

impl Member {
    fn identity(&self) -> Identity {
        (
            self.record.name.clone(),
            self.record.version.size,
            self.record.crc32,
        )
    }
}

pub struct Lineage<'a> {
    listing: &'a Listing,
    index: &'a Index<'a>,
    merged: Vec<Merged>,
    by_identity: HashMap<Identity, usize>,
    /// The directories in which a source of ours has gone without a trace, each with the oldest
    /// `ctime` of such a source.
    untraced: HashMap<OsString, i64>,
}

impl<'a> Lineage<'a> {
    pub fn new(listing: &'a Listing, index: &'a Index) -> Self {
        Self {
            listing,
            index,
            merged: Vec::new(),
            by_identity: HashMap::new(),
            untraced: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.merged.is_empty()
    }

    /// Takes in the outputs of `ledger` that are `wanted` files, and those that went into them.
    pub fn add_ledger(&mut self, ledger: &Ledger, wanted: &dyn Fn(FileId) -> bool) -> Result<()> {
        let (listing, index) = (self.listing, self.index);
        let mut by_size = HashMap::<_, Vec<_>>::new();
        for file in listing.ids().filter(|&file| wanted(file)) {
            by_size
                .entry(listing.file(file).version.size)
                .or_default()
                .push(file);
        }
        if by_size.is_empty() {
            return Ok(());
        }
        let mut found = self.read(ledger, &|record| {
            let (dir, name) = names::split(&record.path);
            let named = index.at(&ledger.root.join(dir).uri(), name);
            // One that has been renamed can be told only by its content.
            let mut files = by_size.get(&record.size).cloned().unwrap_or_default();
            if named.is_some_and(|file| listing.file(file).version.size == record.size) {
                files.clear();
            }
            files.splice(..0, named.filter(|&file| wanted(file)));
            (record.has_file() && !files.is_empty()).then_some(files)
        });
        let members = || self.merged.iter().flat_map(|merged| &merged.members);
        if found.is_ok() && members().any(|member| member.record.was_output) {
            found = self.read(ledger, &|record| record.superseded.map(|_| Vec::new()));
        }
        match found {
            // Someone else's private manifests are of outputs that we cannot read either.
            Err(error) if error.is(ErrorKind::Denied) => Ok(()),
            found => found,
        }
    }

    /// `pick` says whether an output is wanted, and which listed files it may be.
    fn read(
        &mut self,
        ledger: &Ledger,
        pick: &dyn Fn(&OutputRecord) -> Option<Vec<FileId>>,
    ) -> Result<()> {
        let mut is_picked = false;
        ledger.read(None, &mut |entry| {
            match entry {
                Entry::Output(record) => {
                    let picked = pick(record);
                    is_picked = picked.is_some();
                    if let Some(candidates) = picked {
                        self.by_identity.insert(
                            (
                                names::split(&record.path).1.into(),
                                record.size,
                                record.crc32,
                            ),
                            self.merged.len(),
                        );
                        let (record, members) = (record.clone(), Vec::new());
                        self.merged.push(Merged {
                            record,
                            candidates,
                            members,
                        });
                    }
                }
                Entry::Source(_, dir, source) if is_picked => {
                    let merged = self.merged.last_mut().expect("an output was picked");
                    merged.members.push(Member {
                        dir: dir.uri.clone(),
                        record: source.clone(),
                        ours: Vec::new(),
                    });
                }
                Entry::Source(..) => {}
            }
            Ok(())
        })
    }

    /// Pairs the members with our own sources, which `read` goes over. As for any listed file, an
    /// equal id goes before an equal path. The outputs with the ids in `lost` count for nothing.
    pub fn add_ours(
        &mut self,
        lost: &HashSet<String>,
        read: impl FnOnce(&mut Visit) -> Result<()>,
    ) -> Result<()> {
        let (mut by_id, mut by_path) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (outer, merged) in self.merged.iter().enumerate() {
            for (inner, Member { dir, record, .. }) in merged.members.iter().enumerate() {
                by_id
                    .entry(record.version.id)
                    .or_default()
                    .push((outer, inner));
                by_path
                    .entry((dir.clone(), record.name.clone()))
                    .or_default()
                    .push((outer, inner));
            }
        }
        read(&mut |entry| {
            let (id, dir, source) = match entry {
                Entry::Source(output, dir, source)
                    if !source.is_gone() && !lost.contains(&output.id) =>
                {
                    (&output.id, dir, source)
                }
                _ => return Ok(()),
            };
            let (dir, name, version) = source.latest(dir);
            let successor = self.index.successor(dir, name, version);
            let is_listed =
                successor.is_some_and(|file| self.listing.file(file).version.id == version.id);
            let same_path = || {
                by_path
                    .get(&(dir.into(), name.into()))
                    .filter(|_| !is_listed)
            };
            let members = by_id.get(&version.id).or_else(same_path);
            for &(outer, inner) in members.into_iter().flatten() {
                self.merged[outer].members[inner]
                    .ours
                    .push((id.clone(), source.clone()));
            }
            if !is_listed && !by_id.contains_key(&version.id) {
                let oldest = self.untraced.entry(dir.to_owned()).or_insert(i64::MAX);
                *oldest = source.version.ctime.min(*oldest);
            }
            Ok(())
        })
    }

    /// The listed files that the destination has some of, each with what it has. `None` if that
    /// cannot be told, or left out, exactly.
    pub fn overlaps(&self) -> Result<HashMap<FileId, Option<Known>>> {
        let mut overlaps = HashMap::new();
        for merged in self
            .merged
            .iter()
            .filter(|merged| !merged.candidates.is_empty())
        {
            let mut holders = BTreeSet::new();
            self.add_holders(merged, &mut holders);
            if holders.is_empty() && self.untraced.is_empty() {
                continue;
            }
            let Some(file) = self.find_file(merged)? else {
                continue;
            };
            let location = self.listing.location(file);
            let packed = self.packed_of(
                merged,
                is_plain_text(&merged.record).then_some((&location, 0)),
            )?;
            if packed.as_ref().is_none_or(|packed| !packed.is_empty()) {
                let output = OutputRecord::known(Vec::from_iter(holders));
                let sources = packed.and_then(|packed| self.records_of(file, merged, &packed));
                overlaps.insert(file, sources.map(|sources| Known { output, sources }));
            }
        }
        Ok(overlaps)
    }

    /// The listed file that starts with the bytes that `merged` was written with.
    fn find_file(&self, merged: &Merged) -> Result<Option<FileId>> {
        let OutputRecord { size, crc32, .. } = merged.record;
        for &file in &merged.candidates {
            let input = self.listing.location(file).input();
            match input
                .and_then(|input| Ok(input.size() >= size && input.crc_of_start(size)? == crc32))
            {
                Ok(true) => return Ok(Some(file)),
                Ok(false) => {}
                // What cannot be read cannot be packed either.
                Err(error) if error.is(ErrorKind::NotFound) || error.is(ErrorKind::Denied) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn add_holders(&self, merged: &Merged, ids: &mut BTreeSet<String>) {
        for member in &merged.members {
            ids.extend(member.ours.iter().map(|(id, _)| id.clone()));
            if let Some(earlier) = self.earlier(merged, member) {
                self.add_holders(earlier, ids);
            }
        }
    }

    /// The merged file that `member` of `merged` was, if that is on record.
    fn earlier(&self, merged: &Merged, member: &Member) -> Option<&Merged> {
        let at = self
            .by_identity
            .get(&member.identity())
            .filter(|_| member.record.was_output)?;
        // Ids sort by time, so no chain of merges can run in a circle.
        Some(&self.merged[*at])
            .filter(|earlier| !earlier.members.is_empty() && earlier.record.id < merged.record.id)
    }

    /// The `packed` places in `merged` as spans of `file`. Only text can be read from any record on.
    fn records_of(
        &self,
        file: FileId,
        merged: &Merged,
        packed: &[Range<u64>],
    ) -> Option<Vec<(DirRecord, SourceRecord)>> {
        let (listed, dir, output) = (
            self.listing.file(file),
            self.listing.dir_of(file),
            &merged.record,
        );
        let dir = DirRecord {
            uri: dir.location.uri(),
            relative: dir.relative.clone(),
            closed: false,
            id: None,
        };
        let version = Version {
            size: output.size,
            ..listed.version
        };
        let whole = SourceRecord::whole(
            listed.name.to_os_string(),
            version,
            listed.access.mode,
            output.crc32,
        );
        if merged.widened(packed[0].clone()) == (0..Span::END) && version == listed.version {
            return Some(vec![(dir, whole)]);
        } else if output.format.merges_records()
            || output.format.is_container()
            || output.format == Format::Raw
        {
            return None;
        }
        let unit = if output.codec == Codec::None {
            Unit::Stored
        } else {
            Unit::Decoded
        };
        let record = |packed: &Range<u64>| {
            let widened = merged.widened(packed.clone());
            let (span, more) = (
                Span::new(unit, widened.start, packed.end),
                widened.end != Span::END,
            );
            (
                dir.clone(),
                SourceRecord {
                    span,
                    more,
                    ..whole.clone()
                },
            )
        };
        Some(packed.iter().map(record).collect())
    }

    /// The places in `merged` that we have packed, in order. `None` if that is unclear.
    /// `bytes` is a listed file that holds its bytes, and how far they are shifted there.
    fn packed_of(
        &self,
        merged: &Merged,
        bytes: Option<(&Location, i64)>,
    ) -> Result<Option<Vec<Range<u64>>>> {
        let mut places = Vec::new();
        for member in &merged.members {
            let record = &member.record;
            let edits = record.place().edits;
            // Where the source's first byte would lie in the output, if its bytes are there at all.
            let shift =
                record.offset as i64 - record.span.start as i64 - edits.dropped.len() as i64;
            let is_verbatim = !edits.converts() && record.span.start == 0;
            let bytes = bytes.filter(|_| is_verbatim && record.span.unit == Unit::Stored);
            let bytes = bytes.map(|(file, outer)| (file, outer + shift));
            let Some(spans) = self.packed_spans(merged, member, bytes)? else {
                return Ok(None);
            };
            let (whole, place) = (record.span, record.offset..record.offset + record.length);
            for span in spans
                .into_iter()
                .filter(|span| span.start < whole.end && span.end > whole.start)
            {
                let (from_start, to_end) = (span.start <= whole.start, span.end >= whole.end);
                if edits.converts() && !(from_start && to_end) {
                    return Ok(None);
                }
                let placed = |at: u64| {
                    at.saturating_add_signed(shift)
                        .clamp(place.start, place.end)
                };
                let start = if from_start {
                    place.start
                } else {
                    placed(span.start)
                };
                places.push(start..if to_end { place.end } else { placed(span.end) });
            }
        }
        Ok(Some(union(places)))
    }

    /// The spans of a member's source that we have packed. `None` if that is unclear.
    fn packed_spans(
        &self,
        merged: &Merged,
        member: &Member,
        bytes: Option<(&Location, i64)>,
    ) -> Result<Option<Vec<Range<u64>>>> {
        let (theirs, mut spans) = (&member.record, Vec::new());
        for (_, ours) in &member.ours {
            let is_same = (ours.version.size, ours.crc32) == (theirs.version.size, theirs.crc32);
            let may_have_grown =
                ours.version.size < theirs.version.size && theirs.span.unit != Unit::Rows;
            let is_it = match bytes {
                _ if is_same || !may_have_grown || ours.version.size == 0 => is_same,
                Some((file, shift)) => starts_with(theirs, ours, file, shift)?,
                None => return Ok(None),
            };
            let reaches_end = is_same && !ours.more;
            if is_it && ours.span.unit != theirs.span.unit && !(reaches_end && ours.span.start == 0)
            {
                return Ok(None);
            }
            spans.extend(is_it.then_some(
                ours.span.start..if reaches_end {
                    Span::END
                } else {
                    ours.span.end
                },
            ));
        }
        let is_whole = union(spans.clone()).first() == Some(&(0..Span::END));
        if theirs.was_output && !is_whole {
            match self.earlier(merged, member) {
                Some(earlier) => {
                    let Some(packed) = self.packed_of(earlier, bytes)? else {
                        return Ok(None);
                    };
                    spans.extend(packed.into_iter().map(|range| earlier.widened(range)));
                }
                _ if self
                    .untraced
                    .get(&member.dir)
                    .is_some_and(|&oldest| oldest <= theirs.version.ctime) =>
                {
                    return Ok(None);
                }
                _ => {}
            }
        }
        Ok(Some(union(spans)))
    }
}

impl Merged {
    /// `range`, with the file's header or end if it reaches to the first or last record.
    fn widened(&self, range: Range<u64>) -> Range<u64> {
        let records = || self.members.iter().map(|member| &member.record);
        let first = records().map(|record| record.offset).min().unwrap_or(0);
        let last = records()
            .map(|record| record.offset + record.length)
            .max()
            .unwrap_or(0);
        let start = if range.start <= first { 0 } else { range.start };
        start..if range.end >= last {
            Span::END
        } else {
            range.end
        }
    }
}

fn is_plain_text(output: &OutputRecord) -> bool {
    output.codec == Codec::None && !output.format.merges_records() && !output.format.is_container()
}

/// Whether the source of `theirs`, whose byte 0 would be at `shift` in `file`, starts with that of
/// `ours`.
fn starts_with(
    theirs: &SourceRecord,
    ours: &SourceRecord,
    file: &Location,
    shift: i64,
) -> Result<bool> {
    let (dropped, size) = (theirs.place().edits.dropped, ours.version.size);
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&dropped[..dropped.len().min(size as usize)]);
    let input = file.input()?;
    let [start, end] =
        [dropped.len() as u64, size].map(|at| at.saturating_add_signed(shift).min(input.size()));
    for at in (start..end).step_by(CHUNK as usize) {
        hasher.update(&input.read(at..end.min(at + CHUNK))?);
    }
    Ok(hasher.finalize() == ours.crc32)
}

/// The same places as few ranges, in order.
fn union(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}
