//! The one commit order.
//!
//! A swap is committed at the moment when the first of its outputs leaves its hidden name. That
//! rename is atomic and recovery can see whether it was made, so no separate commit record, and no
//! sync, lies between a swap's sources leaving view and its outputs entering it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rayon::prelude::*;

use super::claims::HeldClaims;
use super::intent::{Disposal, Intent, Staged, Swap, SwapResult};
use super::lock::LockedLedger;
use super::records;
use crate::ledger::{ManifestWriter, PRIVATE, Presence, put_json, to_json};
use crate::plan::IfTaken;
use crate::storage::{Attributes, Location, Temporary};
use crate::{Error, ErrorKind, Result, names};

/// Writes the records of a commit's swaps.
pub type Describe<'a> = dyn Fn(&mut ManifestWriter, &[Swap]) -> Result<()> + Sync + 'a;

/// A swap that has been made or rolled back, with the claims that it still holds.
pub type Swapped<'a> = (SwapResult, Vec<HeldClaims<'a>>);

pub struct Transaction<'a> {
    pub ledger: &'a LockedLedger<'a>,
    pub intent: &'a Intent,
    /// Set in recovery: where the sources' directories are now, if the tree has moved.
    resumed: Option<HashMap<OsString, OsString>>,
    renumbered: Mutex<bool>,
}

impl<'a> Transaction<'a> {
    pub fn new(
        ledger: &'a LockedLedger<'a>,
        intent: &'a Intent,
        resumed: Option<HashMap<OsString, OsString>>,
    ) -> Self {
        Self {
            ledger,
            intent,
            resumed,
            renumbered: Mutex::new(false),
        }
    }

    fn intent_file(&self) -> Location {
        self.ledger.state.join(self.intent.file_name())
    }

    /// Makes the outputs and the intent durable. A crash before the end leaves only hidden files.
    pub fn record(&self, outputs: Vec<&mut Temporary>, describe: Option<&Describe>) -> Result<()> {
        let (ledger, intent) = (self.ledger, self.intent);
        let write_manifest = |describe: &Describe| {
            let mut writer = ledger.new_manifest(&intent.id)?;
            describe(&mut writer, &intent.swaps)?;
            writer.finish(intent.manifest_mode)
        };
        let (manifest, intent_file) = rayon::join(
            || describe.map(write_manifest).transpose(),
            || {
                self.intent_file()
                    .stage(to_json(intent)?, &Attributes::with_mode(PRIVATE))
            },
        );
        let (mut manifest, intent_file) = (manifest?, intent_file?);

        let files = outputs
            .iter()
            .map(|file| &**file)
            .chain(&manifest)
            .chain([&intent_file]);
        let mut dirs = HashSet::new();
        for output in intent.swaps.iter().flat_map(|swap| &swap.outputs) {
            let above = output.dir.ancestors().map(Path::as_os_str);
            above.take_while(|&dir| dirs.insert(dir)).for_each(drop);
        }
        let dirs = dirs.into_iter().map(|dir| ledger.root.join(dir));
        sync_all(files.map(|file| (**file).clone()).chain(dirs))?;
        self.create_destinations()?;

        ledger.lock.check()?;
        // From here on, only recovery may remove them.
        outputs.into_iter().for_each(Temporary::keep);
        manifest.iter_mut().for_each(Temporary::keep);
        self.intent_file().install(intent_file)?;
        // A run that took the lock meanwhile has not seen the intent, and removes its outputs.
        ledger
            .lock
            .check()
            .or_else(|lost| self.intent_file().remove().and(Err(lost)))
    }

    /// A directory that sources cannot be moved to should fail the commit before it begins.
    fn create_destinations(&self) -> Result<()> {
        let sets = self.intent.swaps.iter().flat_map(|swap| &swap.claims);
        let dirs = sets.filter_map(|set| match &set.disposal {
            Disposal::Move(dir) => Some(dir),
            _ => None,
        });
        let dirs: BTreeSet<_> = dirs.collect();
        (dirs.into_par_iter())
            .try_for_each(|dir| self.ledger.stores.locate_resolved(dir)?.create_durably())
    }

    pub fn carry_out(&self) -> Result<Vec<SwapResult>> {
        let swapped = self.intent.swaps.par_iter().map(|swap| self.swap(swap));
        self.conclude(swapped.collect::<Result<_>>()?)
    }

    /// Takes a swap's sources out of view and brings its outputs in. A crash before the first
    /// output is renamed rolls the swap back, and one after that rolls it forward.
    fn swap(&self, swap: &'a Swap) -> Result<Swapped<'a>> {
        let mut held = HeldClaims::all(self.intent, swap, self.ledger.stores)?;
        let (mut result, start) = (SwapResult::default(), Instant::now());
        (held.par_iter_mut())
            .try_for_each(|set| set.take().and_then(|()| set.release_changed()))?;
        let all_taken = held.iter().all(|set| set.failures.is_empty());
        if all_taken {
            result.refusal = self.publish_all(&swap.outputs)?;
        }
        if all_taken && result.refusal.is_none() {
            result.published = swap.outputs.iter().map(Staged::path).collect();
        } else if !swap.outputs.is_empty() {
            held.iter_mut().try_for_each(HeldClaims::put_back)?;
        }
        result.duration = start.elapsed();
        Ok((result, held))
    }

    /// `Some` if the first output was refused its one name, or another run's recovery has
    /// withdrawn it. Nothing has changed then.
    fn publish_all(&self, outputs: &[Staged]) -> Result<Option<Error>> {
        let Some((first, others)) = outputs.split_first() else {
            return Ok(None);
        };
        let is_refusal = |error: &Error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::Denied => {
                first.name.if_taken() != IfTaken::Renumber
            }
            kind => kind == ErrorKind::NotFound,
        };
        match self.publish(first) {
            Err(error) if is_refusal(&error) => return Ok(Some(error)),
            published => published?,
        }
        others.iter().try_for_each(|output| self.publish(output))?;
        Ok(None)
    }

    pub fn publish(&self, output: &Staged) -> Result<()> {
        let root = &self.ledger.root;
        let (hidden, if_taken) = (root.join(output.hidden_path()), output.name.if_taken());
        loop {
            let visible = root.path.join(output.path());
            if if_taken == IfTaken::Replace {
                return root.storage.replace(&hidden.path, &visible);
            }
            match hidden.rename_to(&visible) {
                Err(e) if e.is(ErrorKind::AlreadyExists) && if_taken == IfTaken::Renumber => {}
                renamed => return renamed,
            }
            // Recovery must know the new name before the output can have it.
            let mut renumbered = self.renumbered.lock().unwrap();
            while root.join(output.path()).exists()? {
                output.name.number.fetch_add(1, Relaxed);
            }
            *renumbered = true;
            self.ledger.lock.check()?;
            put_json(&self.intent_file(), self.intent, PRIVATE)?;
        }
    }

    /// Disposes of the claims that are still held, and records how it all went.
    pub fn conclude(&self, mut swapped: Vec<Swapped>) -> Result<Vec<SwapResult>> {
        let (ledger, stores, is_resumed) =
            (self.ledger, self.ledger.stores, self.resumed.is_some());
        let published = swapped.iter().flat_map(|(result, _)| &result.published);
        let dirs: HashSet<_> = published
            .filter_map(|path| Some(path.parent()?.as_os_str()))
            .collect();
        // By the time of a recovery, a directory may have been taken away.
        let is_there = |dir: &Location| !is_resumed || dir.exists().unwrap_or(true);
        sync_all(
            dirs.into_iter()
                .map(|dir| ledger.root.join(dir))
                .filter(is_there),
        )?;

        ledger.lock.check()?;
        let sets = swapped.par_iter_mut().flat_map(|(_, held)| held);
        sets.try_for_each(|set| {
            // A writer that was in the middle of opening a file when it was claimed shows now.
            set.release_changed()?;
            set.dispose(stores, is_resumed).map_err(|error| {
                error.context("packed sources stay hidden until a run can dispose of them")
            })
        })?;
        let mut dirs = Vec::new();
        for (result, held) in &mut swapped {
            for set in held {
                result.failures.append(&mut set.failures);
                (result.disposed).extend(
                    set.claims
                        .iter()
                        .map(|claim| (claim.number, Presence::Gone)),
                );
                dirs.push(set.dir.clone());
                dirs.extend(set.destination(stores)?);
            }
        }
        // A source that came back after a power cut, with the ledger saying that it had gone,
        // would be packed again.
        sync_all(dirs.into_iter().filter(is_there))?;

        let results: Vec<_> = swapped.into_iter().map(|(result, _)| result).collect();
        records::leave_notes(ledger, self.intent, &results)?;
        let has_changed = is_resumed || *self.renumbered.lock().unwrap();
        let moved = self.resumed.clone().unwrap_or_default();
        records::publish_manifest(ledger, self.intent, &results, has_changed, &moved)?;
        self.close(&results)?;
        Ok(results)
    }

    /// Outputs that were rolled back go only after the intent: with it, they would seem published.
    fn close(&self, results: &[SwapResult]) -> Result<()> {
        self.intent_file().remove()?;
        let (root, mut paths) = (&self.ledger.root, Vec::new());
        for (swap, result) in self.intent.swaps.iter().zip(results) {
            if result.published.is_empty() {
                paths.extend(swap.outputs.iter().map(Staged::hidden_path));
                paths.extend(swap.outputs.first().map(Staged::withdrawn_path));
            }
        }
        if !paths.is_empty() {
            self.ledger.state.sync()?;
        }
        root.remove_all(&Vec::from_iter(
            paths.iter().map(|path| root.path.join(path)),
        ))?;
        self.ledger
            .state
            .join(names::staged(&self.intent.id))
            .remove()
    }
}

pub fn sync_all(locations: impl IntoIterator<Item = Location>) -> Result<()> {
    let mut by_storage = BTreeMap::new();
    for Location { storage, path } in locations {
        let entry = by_storage.entry(storage.traits().uri.clone());
        entry
            .or_insert((storage, BTreeSet::new()))
            .1
            .insert(path.into_os_string());
    }
    let mut batches = by_storage.into_values();
    batches.try_for_each(|(storage, paths)| {
        storage.sync_many(&Vec::from_iter(paths.into_iter().map(PathBuf::from)))
    })
}
