//! What a long-lived run remembers of the manifests, so that it reads each only once.

use std::collections::HashMap;

use super::amendments::Amendments;
use super::files::ManifestFile;
use super::manifest;
use super::record::{DirRecord, Entry, OutputRecord, SourceRecord, Visit};
use super::store::Ledger;
use crate::Result;

/// How many outputs of a manifest are remembered for their table's header alone.
const TABLES: usize = 32;

/// Sources of one output that lie in one directory.
type SourceRun = (OutputRecord, DirRecord, Vec<SourceRecord>);

/// The records of the sources that have not gone. A manifest never changes under its name.
#[derive(Default)]
pub struct ManifestCache(HashMap<ManifestFile, Vec<SourceRun>>);

impl ManifestCache {
    /// As [`Ledger::read`], without the sources that have gone and most outputs that hold no other.
    pub fn read(&mut self, ledger: &Ledger, each: &mut Visit) -> Result<()> {
        let files = ledger.files()?;
        self.0.retain(|known, _| files.manifests.contains(known));
        for found in &files.manifests {
            if !self.0.contains_key(found) {
                self.0.insert(found.clone(), remaining(ledger, found)?);
            }
        }
        self.amend(&ledger.with_notes(Amendments::default(), &files)?);
        for found in &files.manifests {
            for (output, dir, sources) in self.0.get_mut(found).into_iter().flatten() {
                each(Entry::Output(output))?;
                (sources.iter_mut())
                    .try_for_each(|source| each(Entry::Source(output, dir, source)))?;
            }
        }
        Ok(())
    }

    /// Changes what is remembered, and not the ledger.
    pub fn amend(&mut self, amendments: &Amendments) {
        if amendments.is_empty() {
            return;
        }
        for (output, dir, sources) in self.0.values_mut().flatten() {
            amendments.apply(Entry::Output(output));
            sources.retain_mut(|source| {
                amendments
                    .apply(Entry::Source(output, dir, source))
                    .is_some()
                    && !source.is_gone()
            });
        }
    }
}

fn remaining(ledger: &Ledger, found: &ManifestFile) -> Result<Vec<SourceRun>> {
    let mut runs = Vec::<SourceRun>::new();
    let mut tables = Vec::<OutputRecord>::new();
    manifest::read(&ledger.state.join(&found.name), None, &mut |entry| {
        if let Entry::Output(output) = &entry
            && output.heading.is_some()
        {
            tables.retain(|old| {
                (old.path.parent(), &old.heading) != (output.path.parent(), &output.heading)
            });
            tables.insert(0, (**output).clone());
            tables.truncate(TABLES);
        }
        if let Entry::Source(output, dir, source) = entry
            && !source.is_gone()
        {
            match runs.last_mut() {
                Some(last) if last.0.id == output.id && last.1 == *dir => {
                    last.2.push(source.clone())
                }
                _ => runs.push((output.clone(), dir.clone(), vec![source.clone()])),
            }
        }
        Ok(())
    })?;
    runs.extend(
        tables
            .into_iter()
            .map(|output| (output, DirRecord::default(), Vec::new())),
    );
    Ok(runs)
}
