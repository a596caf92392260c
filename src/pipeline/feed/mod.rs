//! The pipeline as a watcher drives it: one listing after another, at a cost that follows the
//! listing and not the history.

mod copies;
mod review;
mod unfilled;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use super::accounts::{Fate, Routine};
use super::destination::Destination;
use super::history::History;
use super::index::Index;
use super::{Job, OutputSummary, Run, Summary};
use crate::ledger::{Digest, Entry, Family, IfTaken};
use crate::scan::{FileId, Listing};
use crate::storage::Location;
use crate::write::Aside;
use crate::{Error, ErrorKind, Result};

/// What a cycle is to do with a listed file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nothing. It is listed so that the ledger can follow it through renames.
    Passes,
    /// It goes into a full output, if there is one for it.
    Ready,
    /// It goes into an output, however small.
    Due,
}

/// What a cycle did with a file.
pub enum Verdict {
    /// Nothing, since it was not offered or filled no output.
    Untouched,
    Delivered {
        earlier: bool,
    },
    /// It is no source.
    Ignored,
    Skipped(String),
    /// Something failed that may work later.
    Failed(Error),
    /// Its content is at fault. It has been moved to this place, if any.
    Bad(Error, Option<Location>),
}

/// A watcher's part of a [`Job`].
pub struct Feed<'a> {
    /// One for each listed file.
    pub turns: Vec<Turn>,
    /// Offered files that are known to be bad.
    pub faults: Vec<(FileId, Error)>,
    /// Set if each source makes an output of its own.
    pub copies: Option<IfTaken>,
    on_commit: &'a (dyn Fn(&[OutputSummary]) + Sync),
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    digest: Digest,
    /// Whether a cycle has been finished.
    warm: bool,
    /// The output directories of the last cycle, if it went through.
    swept: HashSet<PathBuf>,
    highest_number: u64,
    /// The fewest new bytes of sources that could fill an output.
    shortfall: u64,
}

impl<'a> Feed<'a> {
    pub fn new(on_commit: &'a (dyn Fn(&[OutputSummary]) + Sync)) -> Self {
        Self {
            turns: Vec::new(),
            faults: Vec::new(),
            copies: None,
            on_commit,
            memory: Mutex::default(),
        }
    }

    fn memory(&self) -> std::sync::MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }

    /// How many bytes must arrive, on top of those that the last cycle held back, before another
    /// cycle can fill an output.
    pub fn shortfall(&self) -> u64 {
        self.memory().shortfall
    }

    pub(super) fn offers(&self, file: FileId) -> bool {
        self.turns[file as usize] != Turn::Passes
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = (FileId, Aside)> {
        (self.faults.iter()).map(|(file, error)| (*file, Aside::Failed(error.clone())))
    }

    pub(super) fn committed(&self, summary: &mut Summary) {
        let outputs = std::mem::take(&mut summary.outputs);
        if !outputs.is_empty() {
            (self.on_commit)(&outputs);
        }
    }

    /// As [`consult`](super::prepare::consult), but with no look at the earlier outputs.
    pub(super) fn consult<'j>(
        &self,
        job: &'j Job,
        family: &Family,
        listing: &Listing,
        index: &Index,
    ) -> Result<(History, Destination<'j>)> {
        let memory = &mut *self.memory();
        let mut history = match &family.own {
            Some(ledger) => {
                let digest = &mut memory.digest;
                let counts = |entry: &Entry| {
                    self.copies != Some(IfTaken::Replace)
                        || copies::is_current(entry, listing, index)
                };
                let entries = |each: &mut dyn FnMut(Entry) -> Result<()>| {
                    digest.read(ledger, &mut |entry| {
                        if counts(&entry) { each(entry) } else { Ok(()) }
                    })
                };
                History::read(entries, listing, index, job.control)?
            }
            None => History::default(),
        };
        (history.outputs.iter_mut()).for_each(|known| known.record.delivered = true);
        // Recording that a file grew or was renamed rewrites the ledger, and only saves a second
        // look. One that has a new id could not be found again without it.
        let mut seen = history.amendments.seen.iter();
        if memory.warm && seen.all(|((key, ..), seen)| key.id() == seen.version.id) {
            memory
                .digest
                .amend(&std::mem::take(&mut history.amendments));
        }
        // Numbers come from the clock, so no name is given twice when outputs are taken away.
        let now = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        let mut destination = Destination::new(job.options, job.root.clone());
        destination.floor = memory.highest_number.max(now);
        destination.swept = std::mem::take(&mut memory.swept);
        Ok((history, destination))
    }
}

impl Job<'_> {
    /// Takes the lock, and delivers the files whose turn it is. `None` if recovery or another run
    /// has made the listing stale.
    pub fn cycle(&self, listing: &Listing, summary: &mut Summary) -> Result<Option<Vec<Verdict>>> {
        let feed = self.feed.as_ref().expect("a watcher's job has a feed");
        let (root, state_dir) = (self.root.clone(), self.state_dir.clone());
        let mut family = Family::watch(self.stores, self.control, root, state_dir)?;
        let index = Index::new(listing);
        let Some((mut run, groups)) =
            Run::prepare(self, &mut family, listing, &index, summary, true)?
        else {
            return Ok(None);
        };
        feed.memory().shortfall = self.settings.cap;
        let before = run.family.own.as_ref().map(|ledger| {
            ledger.mark_watched()?;
            ledger.extent()
        });
        let before = before.transpose()?;
        let groups = match feed.copies {
            Some(_) => run.one_by_one(groups)?,
            None => groups,
        };
        run.execute(groups)?;
        let mut verdicts: Vec<_> = listing.ids().map(|file| run.verdict(file)).collect();
        run.reject(&mut verdicts)?;
        if let Some((ledger, before)) = run.family.own.as_ref().zip(before)
            && review::is_due(before, ledger.extent()?)
        {
            ledger.tidy(review::spent_records(&run, ledger)?)?;
        }
        let (memory, (dirs, highest)) = (&mut *feed.memory(), run.destination.used());
        memory.swept = dirs.cloned().collect();
        (memory.highest_number, memory.warm) = (highest, true);
        Ok(Some(verdicts))
    }
}

impl Run<'_, '_> {
    fn verdict(&self, file: FileId) -> Verdict {
        let offered = (self.job.feed.as_ref()).is_some_and(|feed| feed.offers(file));
        match (self.accounts.fate(file), self.accounts.aside(file)) {
            _ if !offered => Verdict::Untouched,
            (Fate::Packed, _) => Verdict::Delivered { earlier: false },
            (Fate::AlreadyPacked, _) => Verdict::Delivered { earlier: true },
            (Fate::Routine(Routine::Unfilled), _) => Verdict::Untouched,
            (Fate::Routine(_), _) => Verdict::Ignored,
            (_, Some(Aside::Skipped(reason))) => Verdict::Skipped(reason.clone()),
            (_, Some(Aside::Failed(error))) if error.is(ErrorKind::BadData) => {
                Verdict::Bad(error.clone(), None)
            }
            (_, Some(Aside::Failed(error))) => Verdict::Failed(error.clone()),
            _ => Verdict::Untouched,
        }
    }
}
