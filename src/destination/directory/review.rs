//! Going over a watcher's whole ledger now and then, to drop what can never matter again.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use super::options::Scope;
use super::select::ledgers_of_sources;
use crate::destination::commit::NestedLedgers;
use crate::ledger::{
    Amendments, DirRecord, Entry, Known, Ledger, OutputRecord, Presence, SourceKey, SourceRecord,
};
use crate::storage::Location;
use crate::{Result, names};

/// For how many seconds a directory may be missing, or replaced as by a bare mount point,
/// before its files count as gone.
const LONGEST_ABSENCE: i64 = 90 * 24 * 3600;
const FEWEST_COMMITS: u64 = 64;
/// A review may cost each commit since the last one as much as reading this many bytes.
const BYTES_PER_COMMIT: u64 = 4 << 10;
const SMALL_LEDGER: u64 = 1 << 20;
const REMEMBERED_DIRS: usize = 64;

/// Goes by the ledger's [extent](Ledger::extent) alone, so that short-lived runs review it too.
pub fn is_due(before: (u64, u64), after: (u64, u64)) -> bool {
    let period = (after.1 / BYTES_PER_COMMIT)
        .next_power_of_two()
        .max(FEWEST_COMMITS);
    let doubled = after.1 > SMALL_LEDGER && after.1.ilog2() > before.1.max(1).ilog2();
    after.0 / period > before.0 / period || doubled
}

/// Drops the kept sources that their owner has removed, and the outputs that have been taken. What
/// those held of sources that are still there stays on record, in as few spans as it can.
pub fn spent_records(scope: Scope, ledgers: &NestedLedgers, ledger: &Ledger) -> Result<Amendments> {
    let (listing, mut amendments) = (scope.listing, Amendments::default());
    let (mut outputs, mut sources) = (Contents::default(), Contents::default());
    let is_complete = listing.unlisted.is_empty() && listing.failed.is_empty();
    // A source that another job has merged into a new file lives on there.
    let may_forget = is_complete && ledgers_of_sources(scope, ledgers).is_empty();
    let (now, mut spans) = (jiff::Timestamp::now().as_second(), Spans::default());
    ledger.read(None, &mut |entry| {
        match entry {
            Entry::Output(output) => {
                let (dir, name) = names::split(&output.path);
                if !output.has_file()
                    || !outputs
                        .of(&scope.options.root.join(dir), false)?
                        .names
                        .contains(name)
                {
                    amendments.forgotten.insert(output.id.clone());
                }
            }
            Entry::Source(output, dir, source) if !source.is_gone() => {
                let key = SourceKey::of(dir, source);
                let found = if may_forget {
                    look_for(scope, dir, source, &mut sources)?
                } else {
                    Found::There
                };
                let away_since = (found == Found::Away).then(|| source.away_since.unwrap_or(now));
                if found == Found::Gone
                    || away_since.is_some_and(|since| now - since > LONGEST_ABSENCE)
                {
                    amendments.gone.insert(key);
                } else if amendments.forgotten.contains(&output.id) {
                    spans.add(
                        dir,
                        SourceRecord {
                            away_since,
                            ..source.clone()
                        },
                    );
                } else if away_since != source.away_since {
                    amendments.away.insert(key, away_since);
                }
            }
            Entry::Source(..) => {}
        }
        scope.control.check()
    })?;
    let (output, sources) = (OutputRecord::known(Vec::new()), spans.records);
    amendments
        .known
        .extend((!sources.is_empty()).then_some(Known { output, sources }));
    Ok(amendments)
}

#[derive(PartialEq)]
enum Found {
    There,
    /// Its whole directory is not to be seen.
    Away,
    Gone,
}

fn look_for(
    scope: Scope,
    dir: &DirRecord,
    source: &SourceRecord,
    contents: &mut Contents,
) -> Result<Found> {
    let dir_id = dir.id.filter(|_| source.latest(dir).0 == dir.uri);
    let (dir, name, version) = source.latest(dir);
    let successor = scope.index.successor(dir, name, version);
    if successor.is_some_and(|file| scope.listing.file(file).version.id == version.id) {
        return Ok(Found::There);
    }
    let is_watched = |dir: &Location| {
        scope
            .options
            .roots
            .iter()
            .any(|root| root.base.contains(dir))
    };
    let Some(dir) = scope.stores.locate_resolved(dir).ok().filter(is_watched) else {
        return Ok(Found::There);
    };
    // The scan may have raced with a rename, so a second look at the directory must agree.
    let DirContents { id, names, ids } = contents.of(&dir, true)?;
    let is_away = dir_id.map_or(names.is_empty(), |was| *id != Some(was));
    let may_be_replaced =
        source.presence == Presence::Kept && successor.is_none() && names.contains(name);
    Ok(match ids.contains(&version.id) || may_be_replaced {
        true => Found::There,
        false if is_away => Found::Away,
        false => Found::Gone,
    })
}

/// Records of sources, with each tail of a growing file joined to what came before it.
#[derive(Default)]
struct Spans {
    records: Vec<(DirRecord, SourceRecord)>,
    /// By a file's id and where a span of it ends.
    by_end: HashMap<(u64, u64), usize>,
}

impl Spans {
    fn add(&mut self, dir: &DirRecord, mut source: SourceRecord) {
        let id = source.version.id;
        (source.edits, source.offset) = (None, 0);
        let is_start = |&at: &usize| {
            let earlier = &self.records[at].1;
            earlier.span.unit == source.span.unit && earlier.version.size <= source.version.size
        };
        let start = self
            .by_end
            .remove(&(id, source.span.start))
            .filter(is_start);
        let at = start.unwrap_or(self.records.len());
        self.by_end.insert((id, source.span.end), at);
        match self.records.get_mut(at) {
            Some(earlier) => {
                source.span.start = earlier.1.span.start;
                *earlier = (dir.clone(), source);
            }
            None => self.records.push((dir.clone(), source)),
        }
    }
}

struct DirContents {
    id: Option<u64>,
    names: HashSet<OsString>,
    ids: HashSet<u64>,
}

/// The contents of the last few directories.
#[derive(Default)]
struct Contents(HashMap<OsString, DirContents>);

impl Contents {
    fn of(&mut self, dir: &Location, with_ids: bool) -> Result<&DirContents> {
        let uri = dir.uri();
        if !self.0.contains_key(&uri) {
            if self.0.len() >= REMEMBERED_DIRS {
                self.0.clear();
            }
            let entries = dir.entries(|_| with_ids)?;
            let stats = entries
                .iter()
                .filter_map(|entry| entry.stat.as_ref()?.as_ref().ok());
            let contents = DirContents {
                id: dir.stat()?.map(|stat| stat.version.id),
                ids: stats.map(|stat| stat.version.id).collect(),
                names: entries.into_iter().map(|entry| entry.name).collect(),
            };
            self.0.insert(uri.clone(), contents);
        }
        Ok(&self.0[&uri])
    }
}
