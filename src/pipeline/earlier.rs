//! Disposing of sources that are in outputs already.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::accounts::Fate;
use super::claiming::Claimed;
use super::{Job, Run, Sources};
use crate::ledger::{Entry, OutputRecord, Role, Unit};
use crate::scan::FileId;
use crate::write::{Aside, why_wait};
use crate::{Error, Result, format};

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
        let unsound = self.unsound_holders(&files)?;
        for &file in &files {
            let mut holders = self.history.holders(file);
            if let Some(aside) = holders.find_map(|holder| unsound.get(&holder)) {
                self.accounts.leave(file, aside.clone());
            }
        }
        files.retain(|&file| self.accounts.fate(file) == fate);
        files
            .chunks(BATCH)
            .try_for_each(|files| self.dispose(files))
    }

    /// The outputs of `files` that cannot stand in for them, each with what that means for its sources.
    fn unsound_holders(&self, files: &[FileId]) -> Result<HashMap<usize, Aside>> {
        let holders: BTreeSet<_> = files
            .iter()
            .flat_map(|&file| self.history.holders(file))
            .collect();
        let (job, outputs) = (self.job, &self.history.outputs);
        let records = self.records_in(&holders)?;
        let check = |holder: usize| {
            job.control.check()?;
            let record = &outputs[holder].record;
            let aside = check_output(job, record, records.get(&record.id).copied())?;
            Ok(aside.map(|aside| (holder, aside)))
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

/// Why the sources of an output, which should have `count` records, must stay, if they must.
fn check_output(job: &Job, record: &OutputRecord, count: Option<u64>) -> Result<Option<Aside>> {
    let output = job.root.join(&record.path);
    let stays = |cause: String| Ok(Some(Aside::Failed(Error::unsupported(cause))));
    if output.matches(record.size, record.crc32)?
        && count.map_or(Ok(true), |count| output.has_records(record.format, count))?
    {
        // A run that keeps its sources does not check them as closely.
        return match format::check_output(record.format, record.codec, output.input()?) {
            Err(error) if error.is_about_content() => stays(format!(
                "it stays, since its output {output} cannot be read ({error}); remove that to \
                 pack it again"
            )),
            checked => checked.map(|()| None),
        };
    }
    if !record.superseded && output.exists()? {
        return stays(format!(
            "it stays, since its output {output} is damaged; remove that to pack it again"
        ));
    }
    // A missing output does not show that anyone received it, so its sources may be the only copy.
    let destroys = matches!(job.options.sources(), Sources::Delete | Sources::Trash);
    if record.delivered && (record.superseded || !destroys) {
        Ok(None)
    } else if record.superseded {
        let reason =
            "packed, but not removed: its output has been compacted, and cannot be checked";
        Ok(Some(Aside::Skipped(reason.into())))
    } else {
        stays(format!(
            "it stays, since its output {output} has gone and this may be the only copy; if that \
             output was received, give --sources move:DIR, and if not, deliver to another -opath"
        ))
    }
}
