//! Going over the whole ledger now and then, to drop what can never matter again.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};

use crate::Result;
use crate::ledger::{Amendments, Entry, Ledger, SourceKey};
use crate::pipeline::Run;
use crate::pipeline::destination::split;
use crate::storage::{Location, Version};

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

/// Kept sources that their owner has removed, and outputs that have gone as their sources have.
pub fn spent_records(run: &Run, ledger: &Ledger) -> Result<Amendments> {
    let (job, listing, index) = (run.job, run.listing, run.index);
    let mut amendments = Amendments::default();
    let (mut outputs, mut sources) = (Contents::default(), Contents::default());
    let complete = listing.unlisted.is_empty() && listing.failed.is_empty();
    // A source that another job has merged into a new file lives on there.
    let may_forget = complete && run.ledgers_of_sources()?.is_empty();
    // The scan may have raced with a rename, so a second look at the directory must agree.
    let mut has_vanished = |dir: &OsStr, name: &OsStr, version: Version| {
        let id = version.id;
        let successor = index.successor(dir, name, version);
        if !may_forget || successor.is_some_and(|file| listing.file(file).version.id == id) {
            return Ok(false);
        }
        let dir = job.stores.locate_resolved(dir);
        let watched = |dir: &Location| job.roots.iter().any(|root| root.base.contains(dir));
        let Some(dir) = dir.ok().filter(watched) else {
            return Ok(false);
        };
        let (names, ids) = sources.of(&dir, true)?;
        Result::<_>::Ok(!ids.contains(&id) && (successor.is_some() || !names.contains(name)))
    };
    ledger.read(None, &mut |entry| {
        match entry {
            Entry::Output(output) => {
                let (dir, name) = split(&output.path);
                if !outputs.of(&job.root.join(dir), false)?.0.contains(name) {
                    amendments.forgotten.insert(output.id.clone());
                }
            }
            Entry::Source(output, dir, source) if !source.gone => {
                let (dir, name, version) = source.latest(dir);
                match has_vanished(dir, name, version)? {
                    true => amendments
                        .gone
                        .insert(SourceKey::new(dir, name, version.id)),
                    false => amendments.forgotten.remove(&output.id),
                };
            }
            Entry::Source(..) => {}
        }
        job.control.check()
    })?;
    Ok(amendments)
}

/// The names and file ids in the last few directories.
#[derive(Default)]
struct Contents(HashMap<OsString, (HashSet<OsString>, HashSet<u64>)>);

impl Contents {
    fn of(&mut self, dir: &Location, with_ids: bool) -> Result<&(HashSet<OsString>, HashSet<u64>)> {
        let uri = dir.uri();
        if !self.0.contains_key(&uri) {
            if self.0.len() >= REMEMBERED_DIRS {
                self.0.clear();
            }
            let entries = dir.entries(|_| with_ids)?;
            let stats = entries
                .iter()
                .filter_map(|entry| entry.stat.as_ref()?.as_ref().ok());
            let ids = stats.map(|stat| stat.version.id).collect();
            let names = entries.into_iter().map(|entry| entry.name).collect();
            self.0.insert(uri.clone(), (names, ids));
        }
        Ok(&self.0[&uri])
    }
}
