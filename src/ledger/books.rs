//! The last step of a commit: recording how it went, in its own ledger and in others.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use rayon::prelude::*;

use super::commit::{Outcome, Transaction};
use super::manifest::{self, Entry};
use super::shelf::manifest_name;
use super::{Amendments, Ledger, Role, SourceKey};
use crate::{Result, names};

impl Transaction<'_> {
    /// Tells each ledger which of its outputs and sources have gone.
    pub fn leave_notes(&self, outcomes: &[Outcome]) -> Result<()> {
        let mut notes = HashMap::<OsString, Amendments>::new();
        for (unit, outcome) in self.intent.units.iter().zip(outcomes) {
            for set in &unit.claims {
                for claim in set
                    .files
                    .iter()
                    .filter(|c| outcome.disposed.contains(&c.number))
                {
                    if set.role == Role::PackedEarlier {
                        let key = SourceKey::new(&set.dir, &claim.name, claim.version.id);
                        notes
                            .entry(self.ledger.root.uri())
                            .or_default()
                            .gone
                            .insert(key);
                    }
                    let Some(output) = &claim.output else {
                        continue;
                    };
                    let note = notes.entry(output.root.clone()).or_default();
                    match set.role {
                        Role::Overwritten => note.forgotten.insert(output.id.clone()),
                        _ => note.superseded.insert(output.id.clone()),
                    };
                }
            }
        }
        let stores = self.ledger.stores;
        notes.par_iter().try_for_each(|(root, note)| {
            let ledger = Ledger::find(stores, &stores.locate_resolved(root)?)?;
            ledger.map_or(Ok(()), |ledger| ledger.leave_note(&self.intent.id, note))
        })
    }

    /// The manifest was written as if all would go well, and is corrected if not all did.
    pub fn publish_manifest(&self, outcomes: &[Outcome]) -> Result<()> {
        let (mut paths, mut kept) = (HashMap::new(), HashSet::new());
        let mut as_planned = !*self.renumbered.lock().unwrap();
        for (unit, outcome) in self.intent.units.iter().zip(outcomes) {
            as_planned &= outcome.published.len() == unit.outputs.len();
            paths.extend(unit.outputs.iter().map(|o| &o.id).zip(&outcome.published));
            for set in unit.claims.iter().filter(|set| set.role == Role::Member) {
                let stayed = set
                    .files
                    .iter()
                    .filter(|c| !outcome.disposed.contains(&c.number));
                kept.extend(stayed.map(|claim| (&*set.dir, &*claim.name)));
            }
        }
        let Some(number) = self.intent.number.filter(|_| !paths.is_empty()) else {
            return Ok(());
        };
        let (hidden, file) = (
            self.hidden_manifest(),
            self.ledger.state.join(manifest_name(number, number)),
        );
        if as_planned && kept.is_empty() {
            hidden.rename_to(&file.path)?;
            return self.ledger.state.sync();
        }
        let mut writer = self.ledger.new_manifest(&names::fresh_id())?;
        manifest::read(&hidden, None, &mut |entry| match entry {
            Entry::Output(output) => {
                output.path = paths
                    .get(&output.id)
                    .map(|&path| path.clone())
                    .unwrap_or_default();
                writer.entry(Entry::Output(output))
            }
            Entry::Source(output, dir, source) if paths.contains_key(&output.id) => {
                source.gone &= !kept.contains(&(&*dir.uri, &*source.name));
                writer.source(dir, source)
            }
            Entry::Source(..) => Ok(()),
        })?;
        let corrected = writer.finish(self.intent.manifest_mode)?;
        corrected.sync()?;
        file.install(corrected)
    }
}
