//! Finishing or undoing the commit that an earlier run left, by looking at what it got done.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use serde::Deserialize;

use super::claims::Held;
use super::commit::{Outcome, Transaction};
use super::intent::{self, Intent, Staged, Unit};
use super::{Ledger, manifest, read_json};
use crate::storage::Location;
use crate::{Result, names};

/// The names in a directory, and the ids of the files that are not claims.
type Contents = (HashSet<OsString>, HashSet<u64>);

impl Ledger<'_> {
    /// Needs the lock. True if there was a commit to deal with.
    pub(super) fn recover(&self) -> Result<bool> {
        let mut shelf = self.shelf()?;
        let interrupted = shelf.has_intent;
        if let Some(intent) = interrupted
            .then(|| self.read_intent())
            .transpose()?
            .flatten()
        {
            if intent
                .number
                .is_some_and(|number| number < shelf.next_commit())
            {
                self.state.join(intent::NAME).remove()?;
                self.state.sync()?;
            } else {
                resume(&Transaction::new(self, &intent))?;
            }
            shelf = self.shelf()?;
        }
        let litter: Vec<_> = shelf
            .litter
            .iter()
            .map(|name| self.state.path.join(name))
            .collect();
        self.state.remove_all(&litter)?;
        Ok(interrupted)
    }

    fn read_intent(&self) -> Result<Option<Intent>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let file = self.state.join(intent::NAME);
        if let Some(Versioned { version }) = read_json(&file)? {
            manifest::check_version(version, &file)?;
        }
        read_json(&file)
    }
}

fn resume(transaction: &Transaction) -> Result<()> {
    // The intent does not say whether a number has moved since the manifest was written.
    *transaction.renumbered.lock().unwrap() = true;
    let mut dirs = HashMap::new();
    let units = transaction.intent.units.iter();
    let swapped = units.map(|unit| resume_unit(transaction, unit, &mut dirs));
    transaction
        .conclude(swapped.collect::<Result<_>>()?, true)
        .map(drop)
}

fn resume_unit<'a>(
    transaction: &Transaction<'a>,
    unit: &'a Unit,
    dirs: &mut HashMap<OsString, Contents>,
) -> Result<(Outcome, Vec<Held<'a>>)> {
    let root = &transaction.ledger.root;
    let mut hidden = Vec::new();
    for output in &unit.outputs {
        hidden.extend(root.join(output.hidden_path()).exists()?.then_some(output));
    }
    let committed = hidden.len() < unit.outputs.len();
    let mut outcome = Outcome::default();
    let mut safe = committed && !unit.claims.is_empty();
    if committed {
        hidden
            .iter()
            .try_for_each(|output| transaction.publish(output))?;
        outcome.published = unit.outputs.iter().map(Staged::path).collect();
    }
    for output in &unit.outputs {
        safe = safe
            && root
                .join(output.path())
                .matches(output.size, output.crc32)?;
    }

    let mut held = transaction.held(unit)?;
    for set in &mut held {
        if !dirs.contains_key(&set.set.dir) {
            dirs.insert(set.set.dir.clone(), contents(&set.dir)?);
        }
        let (names, ids) = &dirs[&set.set.dir];
        for claim in std::mem::take(&mut set.claims) {
            if names.contains(&OsString::from(set.hidden_name(claim))) {
                set.claims.push(claim);
            } else if !ids.contains(&claim.version.id) && (committed || unit.outputs.is_empty()) {
                outcome.disposed.insert(claim.number);
                if claim.has_sidecar && !names.contains(&claim.name) {
                    set.dir.join(names::sidecar(&claim.name)).remove()?;
                }
            }
        }
        if !safe {
            set.put_back()?;
        }
    }
    Ok((outcome, held))
}

fn contents(dir: &Location) -> Result<Contents> {
    let mut contents = Contents::default();
    for entry in dir.entries(|name| !names::is_claim(name))? {
        let stat = entry.stat.filter(|_| !names::is_claim(&entry.name));
        contents
            .1
            .extend(stat.transpose()?.map(|stat| stat.version.id));
        contents.0.insert(entry.name);
    }
    Ok(contents)
}
