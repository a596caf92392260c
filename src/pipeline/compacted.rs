//! Listed files that another job made of sources which this job had packed before.
//!
//! They look new, and packing them would double those sources. That job's ledger says what they
//! hold.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Run;
use super::accounts::Fate;
use super::destination::split;
use crate::ledger::{Entry, Ledger, SourceRecord};
use crate::scan::FileId;
use crate::{ErrorKind, Result};

const MIXED: &str = "another job merged it from files of which some seem to be packed here already; \
                     packing it would double those (a new -opath takes everything)";
const NOT_REMOVED: &str =
    "packed, but not removed: another job has merged it from the packed files";

/// A source of a compacted file.
struct Member {
    file: FileId,
    record: SourceRecord,
    /// It may be an earlier output, whose own sources the ledger has forgotten.
    maybe_output: bool,
    /// The stretches of it that our outputs hold, each with whether it is the last.
    packed: Vec<((u64, u64), bool)>,
}

impl Member {
    /// Notes `ours`, a source with the same id that was last seen as `name`, if it is this file.
    fn absorb(&mut self, name: &OsStr, ours: &SourceRecord) -> bool {
        let theirs = &self.record;
        let same = (ours.size, ours.crc32) == (theirs.size, theirs.crc32);
        let is_it = match name == theirs.name {
            true => same || ours.size < theirs.size,
            false => same && ours.mtime == theirs.mtime,
        };
        self.packed
            .extend(is_it.then_some((ours.span(), same && !ours.more)));
        is_it
    }

    fn is_packed(&mut self) -> bool {
        self.packed.sort_unstable();
        let mut reached = 0;
        for &((from, to), last) in &self.packed {
            if from > reached || last {
                return from <= reached;
            }
            reached = reached.max(to);
        }
        self.record.size == 0
    }
}

/// By file id.
type Members = HashMap<u64, Vec<Member>>;

impl Run<'_, '_> {
    /// Keeps the files that hold already packed sources from being packed.
    pub(super) fn set_compacted_aside(&mut self) -> Result<()> {
        let (job, listing) = (self.job, self.listing);
        let copies = job.feed.as_ref().is_some_and(|feed| feed.copies.is_some());
        let takes_all = job.options.in_place || job.options.overwrite || copies;
        if takes_all || self.history.outputs.is_empty() {
            return Ok(());
        }
        let (mut members, mut complete) = (Members::new(), BTreeMap::new());
        for ledger in self.ledgers_of_sources()? {
            match self.read_members(&ledger, &mut members, &mut complete) {
                Err(error) if error.is(ErrorKind::Denied) => {}
                read => read?,
            }
        }
        if members.is_empty() {
            return Ok(());
        }
        let lost = self.match_members(&mut members)?;
        let mut doubling = BTreeMap::<FileId, bool>::new();
        for member in members.values_mut().flatten() {
            let may_hold_lost = member.maybe_output
                && (lost.get(&listing.dir_of(member.file).location.uri()))
                    .is_some_and(|&oldest| oldest <= member.record.mtime);
            *doubling.entry(member.file).or_default() |= may_hold_lost || !member.packed.is_empty();
            *complete.entry(member.file).or_default() &= member.is_packed();
        }
        for (file, _) in doubling.into_iter().filter(|&(_, doubles)| doubles) {
            match (complete[&file], job.settings.disposing) {
                (true, false) => self.accounts.settle(file, Fate::AlreadyPacked),
                (true, true) => self.accounts.skip(file, NOT_REMOVED),
                (false, _) => self.accounts.skip(file, MIXED),
            }
        }
        Ok(())
    }

    /// The other ledgers in and above the scanned directories.
    pub(super) fn ledgers_of_sources(&self) -> Result<Vec<Ledger<'_>>> {
        let bases = self.job.roots.iter().map(|root| &root.base);
        let above = bases.flat_map(|base| base.path.ancestors().map(|dir| base.at(dir)));
        let dirs = above.chain(self.listing.ledgers.iter().cloned());
        let mut dirs: BTreeMap<_, _> = dirs.map(|dir| (dir.uri(), dir)).collect();
        dirs.remove(&self.job.root.uri());
        let find = |dir| match Ledger::find(self.job.stores, dir) {
            Err(error) if error.is(ErrorKind::Denied) => None,
            found => found.transpose(),
        };
        dirs.values().filter_map(find).collect()
    }

    /// Adds the members of the unpacked files that `ledger` wrote, and notes in `intact`
    /// whether each of those files still has the size that it was written with.
    fn read_members(
        &self,
        ledger: &Ledger,
        members: &mut Members,
        intact: &mut BTreeMap<FileId, bool>,
    ) -> Result<()> {
        let is_unpacked = |&file: &FileId| {
            let mut unpacked = Vec::new();
            self.history.remaining(file, &mut unpacked);
            let open = self.accounts.fate(file) == Fate::Open && self.routine_skip(file).is_none();
            open && !unpacked.is_empty()
        };
        let mut current = None;
        ledger.read(None, &mut |entry| {
            match entry {
                Entry::Output(record) => {
                    let uri = ledger.root.join(&record.path).uri();
                    let (dir, name) = split(Path::new(&uri));
                    current = (self.index.at(dir.as_os_str(), name))
                        .filter(|file| !record.superseded && is_unpacked(file));
                    let size = |file| self.listing.file(file).version.size;
                    intact.extend(current.map(|file| (file, size(file) == record.size)));
                }
                Entry::Source(output, _, record) => {
                    if let Some(file) = current {
                        members.entry(record.id).or_default().push(Member {
                            file,
                            record: record.clone(),
                            maybe_output: output.in_place
                                && stem(&record.name) == stem(&self.listing.file(file).name),
                            packed: Vec::new(),
                        });
                    }
                }
            }
            self.job.control.check()
        })
    }

    /// Holds our sources against `members`. Returns, by directory, the oldest mtime among those
    /// that are neither members nor listed.
    fn match_members(&self, members: &mut Members) -> Result<HashMap<OsString, i64>> {
        let outputs = self.history.outputs.iter();
        let counts: HashMap<_, _> = outputs.map(|o| (&o.record.id, o.counts())).collect();
        let mut lost = HashMap::new();
        let each = &mut |entry: Entry| {
            if let Entry::Source(output, dir, source) = entry
                && !source.gone
                && counts.get(&output.id) == Some(&true)
            {
                let (dir, name, version) = source.latest(dir);
                let listed = self.index.at(dir, name);
                let mut found =
                    listed.is_some_and(|f| self.listing.file(f).version.id == version.id);
                for member in members.get_mut(&version.id).into_iter().flatten() {
                    found |= member.absorb(name, source);
                }
                if !found {
                    let oldest = lost.entry(dir.to_owned()).or_insert(i64::MAX);
                    *oldest = source.mtime.min(*oldest);
                }
            }
            self.job.control.check()
        };
        (self.family.own.iter()).try_for_each(|ledger| ledger.read(None, each))?;
        Ok(lost)
    }
}

/// What comes before the number in an output's name.
fn stem(name: &OsStr) -> Option<&[u8]> {
    name.as_bytes().split(u8::is_ascii_digit).next()
}
