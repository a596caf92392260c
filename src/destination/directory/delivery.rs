//! A directory that a watcher delivers to: one listing after another, at a cost that follows the
//! listing and not the history. A consumer may take the outputs away.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::copies::{self, CopyRule};
use super::destination::Directory;
use super::options::Scope;
use super::output_dirs::OutputDirs;
use super::recall::Recall;
use super::review;
use crate::Result;
use crate::destination::commit::NestedLedgers;
use crate::ledger::fingerprint::Fingerprint;
use crate::ledger::{Entry, History, HistoryReader, Ledger, ManifestCache, Purpose};
use crate::plan::Group;
use crate::rewrite::Staging;
use crate::run::{
    Account, Attempt, Batching, Change, Committed, Destination, OutputSummary, Pending,
};
use crate::scan::FileId;
use crate::storage::Location;

/// A watcher's numbers are milliseconds since 1970, and so above this.
const LOWEST_NUMBER: u64 = 1_000_000_000_000;

/// What lasts from one listing to the next.
pub struct DeliveryState {
    /// Set if each source makes an output of its own.
    copies: Option<CopyRule>,
    remembered: Mutex<Remembered>,
}

#[derive(Default)]
struct Remembered {
    manifests: ManifestCache,
    /// Whether a listing has been seen through.
    is_warm: bool,
    /// The output directories of the last listing, if it went through.
    clean_dirs: HashSet<PathBuf>,
    highest_number: u64,
    /// The roots of the ledgers that have been found above and below.
    nested_roots: Vec<Location>,
}

impl DeliveryState {
    pub fn new(copies: Option<CopyRule>) -> Self {
        let remembered = Mutex::default();
        Self { copies, remembered }
    }

    fn remembered(&self) -> MutexGuard<'_, Remembered> {
        self.remembered.lock().unwrap()
    }
}

impl Recall for DeliveryState {
    fn read(&self, scope: Scope, ledger: &Ledger, reader: &mut HistoryReader) -> Result<()> {
        let replaces = self.copies.is_some_and(CopyRule::replaces);
        self.remembered().manifests.read(ledger, &mut |entry| {
            if !replaces || copies::is_current(scope, &entry) {
                reader.add(entry, None);
            }
            scope.control.check()
        })
    }

    /// Every output counts, with no look at it.
    fn look(
        &self,
        scope: Scope,
        ledgers: &mut NestedLedgers,
        history: &mut History,
    ) -> Result<OutputDirs> {
        let remembered = &mut *self.remembered();
        for past in history
            .outputs
            .iter_mut()
            .filter(|past| !past.record.purpose.outlasts_file())
        {
            past.record.purpose = Purpose::Delivered;
        }
        // Recording that a file grew or was renamed rewrites the ledger, and only saves a second
        // look. One that has a new id could not be found again without it.
        let mut seen = history.amendments.seen.iter();
        if remembered.is_warm && seen.all(|(read, seen)| read.version.id == seen.version.id) {
            remembered
                .manifests
                .amend(&std::mem::take(&mut history.amendments));
        }
        // Numbers come from the clock, so no name is given twice when outputs are taken away.
        let now = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        let mut dirs = OutputDirs::new(scope.options);
        dirs.floor = remembered.highest_number.max(now);
        dirs.clean = std::mem::take(&mut remembered.clean_dirs);
        if !remembered.is_warm {
            // A killed watcher may have left unfinished outputs, even if there is nothing to write.
            dirs.visit(ledgers, [Path::new("")].into_iter())?;
        }
        Ok(dirs)
    }
}

pub struct Delivery<'a, 'l> {
    directory: Directory<'a, 'l>,
    state: &'a DeliveryState,
    on_commit: &'a dyn Fn(&[OutputSummary]),
    /// The ledger's [extent](Ledger::extent) before this listing's commits.
    extent: Option<(u64, u64)>,
}

impl<'a, 'l> Delivery<'a, 'l> {
    pub fn new(
        scope: Scope<'a>,
        ledgers: &'a mut NestedLedgers<'l>,
        state: &'a DeliveryState,
        on_commit: &'a dyn Fn(&[OutputSummary]),
    ) -> Self {
        Self {
            directory: Directory::new(scope, ledgers, state),
            state,
            on_commit,
            extent: None,
        }
    }

    /// With kept sources, a watcher's outputs that no ledger knows may hold those very sources.
    fn check_ledger_is_whole(&mut self, groups: &[Group]) -> Attempt<()> {
        let is_first = self.directory.dirs.clean.is_empty();
        if !is_first
            || groups.is_empty()
            || self.directory.scope.options.disposes()
            || self.state.copies.is_some()
        {
            return Ok(());
        }
        let mut known = Vec::new();
        if let Some(ledger) = self.directory.ledgers.own() {
            ledger.read(Some(&|_| false), &mut |entry| {
                if let Entry::Output(output) = entry {
                    known.push(output.path.clone());
                }
                Ok(())
            })?;
        }
        self.directory
            .check_lookalikes(groups, &known, LOWEST_NUMBER)
    }
}

impl Destination for Delivery<'_, '_> {
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending> {
        let roots = self.state.remembered().nested_roots.clone();
        roots
            .iter()
            .try_for_each(|root| self.directory.ledgers.recover_other(root))?;
        self.directory.pending(account)
    }

    fn check(&mut self, groups: &[Group], account: &mut Account) -> Attempt<()> {
        let checked = self.directory.check(groups, account);
        self.state.remembered().nested_roots = self
            .directory
            .ledgers
            .nested()
            .map(|ledger| ledger.root.clone())
            .collect();
        checked.and_then(|()| self.check_ledger_is_whole(groups))
    }

    fn lock(&mut self, groups: &[Group], account: &mut Account) -> Attempt<bool> {
        self.directory.lock(groups, account)
    }

    fn begin(
        &mut self,
        groups: &mut Vec<Group>,
        in_use: &HashSet<PathBuf>,
        account: &mut Account,
    ) -> Result<()> {
        let ledger = self.directory.ledgers.lock()?;
        ledger.mark_watched()?;
        self.extent = Some(ledger.extent()?);
        if let Some(rule) = self.state.copies {
            *groups = copies::one_by_one(self.directory.scope, rule, groups, account)?;
        }
        self.directory.begin(groups, in_use, account)
    }

    fn staging(&self) -> Staging {
        self.directory.staging()
    }

    fn known_starts(&self) -> HashMap<FileId, Fingerprint> {
        self.directory.known_starts()
    }

    fn batching(&self) -> Batching {
        self.directory.batching()
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        let committed = self.directory.commit(changes, account)?;
        let outputs = std::mem::take(&mut account.summary.outputs);
        if !outputs.is_empty() {
            (self.on_commit)(&outputs);
        }
        Ok(committed)
    }

    fn finish(&mut self, account: &mut Account) -> Result<()> {
        let (dirs, highest_number) = self.directory.dirs.used();
        let clean_dirs = dirs.cloned().collect();
        self.directory.finish(account)?;
        let ledgers = &*self.directory.ledgers;
        if let Some((ledger, before)) = ledgers.locked.as_ref().zip(self.extent)
            && review::is_due(before, ledger.extent()?)
        {
            ledger.amend(review::spent_records(
                self.directory.scope,
                ledgers,
                ledger,
            )?)?;
        }
        let remembered = &mut *self.state.remembered();
        (remembered.clean_dirs, remembered.highest_number) = (clean_dirs, highest_number);
        remembered.is_warm = true;
        Ok(())
    }
}
