//! Disposing of sources that are in outputs already.

use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::Run;
use super::accounts::Fate;
use super::claiming::Claimed;
use crate::ledger::{Entry, Role, Unit};
use crate::scan::FileId;
use crate::write::{Aside, why_wait};
use crate::{Error, Result};

/// Sources in one commit.
const BATCH: usize = 50_000;

impl Run<'_, '_> {
    /// Of `files`, disposes of those with this fate, once their outputs have been read back.
    pub(super) fn dispose_of_earlier(
        &mut self,
        files: impl Iterator<Item = FileId>,
        fate: Fate,
    ) -> Result<()> {
        if !self.job.settings.disposing {
            return Ok(());
        }
        let mut unpacked = Vec::new();
        let is_ready = |&file: &FileId| {
            unpacked.clear();
            self.accounts.fate(file) == fate && {
                self.history.remaining(file, &mut unpacked);
                unpacked.is_empty()
            }
        };
        let mut files: Vec<_> = files.filter(is_ready).collect();
        let damaged = self.damaged_holders(&files)?;
        for &file in &files {
            let outputs = &self.history.outputs;
            if self
                .history
                .holders(file)
                .map(|holder| &outputs[holder].record)
                .any(|record| record.superseded && !record.delivered)
            {
                self.accounts.skip(
                    file,
                    "packed, but not removed: its output has been compacted, and cannot be checked",
                );
            } else if let Some(holder) = self
                .history
                .holders(file)
                .find(|holder| damaged.contains(holder))
            {
                let output = self.job.root.join(&outputs[holder].record.path);
                let cause = format!(
                    "it stays, since its output {output} is damaged; remove that to pack it again"
                );
                self.accounts
                    .leave(file, Aside::Failed(Error::bad_data(cause)));
            }
        }
        files.retain(|&file| self.accounts.fate(file) == fate);
        files
            .chunks(BATCH)
            .try_for_each(|files| self.dispose(files))
    }

    fn damaged_holders(&self, files: &[FileId]) -> Result<HashSet<usize>> {
        let holders: BTreeSet<_> = files
            .iter()
            .flat_map(|&file| self.history.holders(file))
            .collect();
        let (job, outputs) = (self.job, &self.history.outputs);
        let records = self.records_in(&holders)?;
        let check = |holder: usize| {
            job.control.check()?;
            let record = &outputs[holder].record;
            let output = job.root.join(&record.path);
            let sound = match output.matches(record.size, record.crc32)? {
                true => (records.get(&record.id))
                    .map_or(Ok(true), |&count| output.has_records(record.format, count))?,
                false => record.delivered && !output.exists()?,
            };
            Ok((!sound).then_some(holder))
        };
        holders
            .into_par_iter()
            .filter_map(|holder| check(holder).transpose())
            .collect()
    }

    /// How many records went into each of the `holders` that is made of records, by its id.
    fn records_in(&self, holders: &BTreeSet<usize>) -> Result<HashMap<String, u64>> {
        let outputs = holders.iter().map(|&at| &self.history.outputs[at].record);
        let mut records: HashMap<_, _> = outputs
            .filter(|output| output.format.counts_records())
            .map(|output| (output.id.clone(), 0u64))
            .collect();
        if let Some(ledger) = self.family.own.as_ref().filter(|_| !records.is_empty()) {
            ledger.read(None, &mut |entry| {
                if let Entry::Source(output, _, source) = entry
                    && let Some(count) = records.get_mut(&output.id)
                {
                    *count = count.saturating_add(source.place().length);
                }
                Ok(())
            })?;
        }
        Ok(records)
    }

    fn dispose(&mut self, files: &[FileId]) -> Result<()> {
        self.job.control.check()?;
        let (listing, mut claimed, mut units) = (self.listing, Claimed::default(), Vec::new());
        for files in files.chunk_by(|&a, &b| listing.file(a).dir == listing.file(b).dir) {
            // A file that is open is best not renamed even for a moment.
            let paths: Vec<_> = files
                .iter()
                .map(|&file| listing.location(file).path)
                .collect();
            let states = listing
                .dir_of(files[0])
                .location
                .storage
                .inspect_many(&paths);
            let mut closed = Vec::new();
            for (&file, state) in files.iter().zip(states) {
                let quiet_period = self.job.settings.quiet_period;
                match state.map(|(version, writer)| why_wait(writer, version.mtime, quiet_period)) {
                    Ok(None) => closed.push(file),
                    Ok(Some(reason)) => self.accounts.skip(file, &reason),
                    Err(error) => self.accounts.leave(file, Aside::from_error(error)?),
                }
            }
            let claims = self.claim(&closed, Role::PackedEarlier, &mut claimed)?;
            let outputs = Vec::new();
            units.extend((!claims.is_empty()).then_some(Unit { outputs, claims }));
        }
        let Some(ledger) = self.family.own.as_ref().filter(|_| !units.is_empty()) else {
            return Ok(());
        };
        let outcomes = ledger.commit(units, Vec::new(), true, |_, _| Ok(()))?;
        (outcomes.iter()).try_for_each(|outcome| self.book_claims(outcome, &claimed))
    }
}
