//! The one commit order.
//!
//! A unit is committed at the moment when the first of its outputs leaves its hidden name. That
//! rename is atomic and recovery can see whether it was made, so no separate commit record, and no
//! sync, lies between a unit's sources leaving view and its outputs entering it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::claims::Held;
use super::intent::{self, IfTaken, Intent, Staged, Unit};
use super::manifest::{self, ManifestWriter};
use super::{Disposal, Ledger, PRIVATE, json, put_json};
use crate::storage::{Attributes, Location, Temporary};
use crate::{Error, ErrorKind, Result, names};

/// Why a source was not disposed of.
#[derive(Clone, Debug)]
pub enum Trouble {
    Open,
    Changed,
    Error(Error),
}

/// What became of a unit.
#[derive(Default)]
pub struct Outcome {
    /// Its outputs' paths below the root. Empty if it was rolled back.
    pub published: Vec<PathBuf>,
    /// The numbers of the claims that were disposed of.
    pub disposed: HashSet<usize>,
    pub troubles: Vec<(usize, Trouble)>,
    /// Why its output could not have the exact name that it asked for.
    pub refusal: Option<Error>,
    /// How long a reader could see neither its sources nor its outputs.
    pub swap_time: Duration,
}

pub(super) struct Transaction<'a> {
    pub ledger: &'a Ledger<'a>,
    pub intent: &'a Intent,
    pub renumbered: Mutex<bool>,
}

impl Ledger<'_> {
    /// Publishes the units' outputs and disposes of their claims. `staged` are the outputs' files,
    /// `describe` writes their manifest, and `public` says that everyone may read it.
    pub fn commit(
        &self,
        units: Vec<Unit>,
        staged: Vec<Temporary>,
        public: bool,
        describe: impl FnOnce(&mut ManifestWriter, &[Unit]) -> Result<()> + Send,
    ) -> Result<Vec<Outcome>> {
        let next = || self.shelf().map(|shelf| shelf.next_commit());
        let intent = Intent {
            version: manifest::VERSION,
            id: names::fresh_id(),
            number: (!staged.is_empty()).then(next).transpose()?,
            manifest_mode: if public { self.public_mode() } else { PRIVATE },
            units,
        };
        self.transact(&intent, staged, describe)
    }

    /// As [`commit`](Self::commit), but leaves no manifest.
    pub fn commit_unrecorded(
        &self,
        units: Vec<Unit>,
        staged: Vec<Temporary>,
    ) -> Result<Vec<Outcome>> {
        let intent = Intent {
            version: manifest::VERSION,
            id: names::fresh_id(),
            number: None,
            manifest_mode: PRIVATE,
            units,
        };
        self.transact(&intent, staged, |_, _| Ok(()))
    }

    fn transact(
        &self,
        intent: &Intent,
        staged: Vec<Temporary>,
        describe: impl FnOnce(&mut ManifestWriter, &[Unit]) -> Result<()> + Send,
    ) -> Result<Vec<Outcome>> {
        let transaction = Transaction::new(self, intent);
        let outcomes = transaction
            .record(staged, describe)
            .and_then(|()| transaction.carry_out());
        // Sources should not stay hidden until the next run. But a call that timed out may yet
        // take effect, so then it is safer to look later.
        if outcomes
            .as_ref()
            .is_err_and(|e| !e.is(ErrorKind::Unavailable))
            && self.check_lock().is_ok()
        {
            let _ = self.recover();
        }
        outcomes
    }
}

impl<'a> Transaction<'a> {
    pub fn new(ledger: &'a Ledger<'a>, intent: &'a Intent) -> Self {
        let renumbered = Mutex::new(false);
        Self {
            ledger,
            intent,
            renumbered,
        }
    }

    fn intent_file(&self) -> Location {
        self.ledger.state.join(intent::NAME)
    }

    pub fn hidden_manifest(&self) -> Location {
        self.ledger.state.join(names::staged(&self.intent.id))
    }

    pub fn held(&self, unit: &'a Unit) -> Result<Vec<Held<'a>>> {
        let held = |set| Held::new(set, &self.intent.id, self.ledger.stores);
        unit.claims.iter().map(held).collect()
    }

    /// Makes the outputs and the intent durable. A crash before the end leaves only hidden litter.
    fn record(
        &self,
        mut staged: Vec<Temporary>,
        describe: impl FnOnce(&mut ManifestWriter, &[Unit]) -> Result<()> + Send,
    ) -> Result<()> {
        let (ledger, intent) = (self.ledger, self.intent);
        let write_manifest = |_| {
            let mut writer = ledger.new_manifest(&intent.id)?;
            describe(&mut writer, &intent.units)?;
            writer.finish(intent.manifest_mode)
        };
        let (manifest, intent_file) = rayon::join(
            || intent.number.map(write_manifest).transpose(),
            || {
                self.intent_file()
                    .stage(json(intent)?, &Attributes::with_mode(PRIVATE))
            },
        );
        let intent_file = intent_file?;
        staged.extend(manifest?);

        let files = staged
            .iter()
            .chain([&intent_file])
            .map(|file| (**file).clone());
        let outputs = intent.units.iter().flat_map(|unit| &unit.outputs);
        let mut dirs = HashSet::new();
        for output in outputs {
            let above = output.dir.ancestors().map(Path::as_os_str);
            above.take_while(|&dir| dirs.insert(dir)).for_each(drop);
        }
        sync_all(files.chain(dirs.into_iter().map(|dir| ledger.root.join(dir))))?;

        let guarded = intent
            .units
            .par_iter()
            .filter(|unit| !unit.claims.is_empty());
        let outputs = guarded.flat_map(|unit| &unit.outputs);
        (outputs.filter(|output| !output.read_back)).try_for_each(|output| {
            let file = ledger.root.join(output.hidden_path());
            let wrong = || {
                Error::new(
                    ErrorKind::Io,
                    format!("{file} does not read back as it was written"),
                )
            };
            file.matches(output.size, output.crc32)?
                .then_some(())
                .ok_or_else(wrong)
        })?;
        self.create_destinations()?;

        ledger.check_lock()?;
        // From here on, a hidden output that is missing counts as published.
        staged.iter_mut().for_each(Temporary::keep);
        self.intent_file().install(intent_file)
    }

    /// A directory that sources cannot be moved to should fail the commit before it begins.
    fn create_destinations(&self) -> Result<()> {
        let sets = self.intent.units.iter().flat_map(|unit| &unit.claims);
        let dirs = sets.filter_map(|set| match &set.disposal {
            Disposal::Move(dir) => Some(dir),
            _ => None,
        });
        let dirs: BTreeSet<_> = dirs.collect();
        (dirs.into_par_iter())
            .try_for_each(|dir| self.ledger.stores.locate_resolved(dir)?.create_durably())
    }

    fn carry_out(&self) -> Result<Vec<Outcome>> {
        let swapped = self.intent.units.par_iter().map(|unit| self.swap(unit));
        self.conclude(swapped.collect::<Result<_>>()?, false)
    }

    /// Takes a unit's sources out of view and brings its outputs in. A crash before the first
    /// output is renamed rolls the unit back, and one after that rolls it forward.
    fn swap(&self, unit: &'a Unit) -> Result<(Outcome, Vec<Held<'a>>)> {
        let (mut outcome, mut held) = (Outcome::default(), self.held(unit)?);
        let start = Instant::now();
        (held.par_iter_mut())
            .try_for_each(|set| set.take().and_then(|()| set.release_changed()))?;
        let all_taken = held.iter().all(|set| set.troubles.is_empty());
        if all_taken {
            outcome.refusal = self.publish_all(&unit.outputs)?;
        }
        if all_taken && outcome.refusal.is_none() {
            outcome.published = unit.outputs.iter().map(Staged::path).collect();
        } else if !unit.outputs.is_empty() {
            held.iter_mut().try_for_each(Held::put_back)?;
        }
        outcome.swap_time = start.elapsed();
        Ok((outcome, held))
    }

    /// `Some` if the first output was refused the one name that it can have, so nothing changed.
    fn publish_all(&self, outputs: &[Staged]) -> Result<Option<Error>> {
        for (index, output) in outputs.iter().enumerate() {
            let may_refuse = index == 0 && output.name.if_taken() != IfTaken::Renumber;
            match self.publish(output) {
                Err(e)
                    if may_refuse
                        && (e.is(ErrorKind::AlreadyExists) || e.is(ErrorKind::Denied)) =>
                {
                    return Ok(Some(e));
                }
                published => published?,
            }
        }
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
            put_json(&self.intent_file(), self.intent, PRIVATE)?;
        }
    }

    /// Disposes of the claims that are still held, and closes the books.
    pub fn conclude(
        &self,
        mut swapped: Vec<(Outcome, Vec<Held>)>,
        resumed: bool,
    ) -> Result<Vec<Outcome>> {
        let (ledger, stores) = (self.ledger, self.ledger.stores);
        let published = swapped.iter().flat_map(|(outcome, _)| &outcome.published);
        let dirs: HashSet<_> = published
            .filter_map(|path| Some(path.parent()?.as_os_str()))
            .collect();
        sync_all(dirs.into_iter().map(|dir| ledger.root.join(dir)))?;

        ledger.check_lock()?;
        let sets = swapped.par_iter_mut().flat_map(|(_, held)| held);
        sets.try_for_each(|set| {
            // A writer that was in the middle of opening a file when it was claimed shows now.
            set.release_changed()?;
            set.dispose(stores, resumed).map_err(|error| {
                error.context("packed sources stay hidden until a run can dispose of them")
            })
        })?;
        for (outcome, held) in &mut swapped {
            for set in held {
                outcome.troubles.append(&mut set.troubles);
                (outcome.disposed).extend(set.claims.iter().map(|claim| claim.number));
            }
        }

        // A source that came back after a power cut, with the ledger saying that it had gone,
        // would be packed again.
        let mut dirs = Vec::new();
        for set in swapped.iter().flat_map(|(_, held)| held) {
            dirs.push(set.dir.clone());
            dirs.extend(set.destination(stores)?);
        }
        dirs.retain(|dir| !resumed || dir.exists().unwrap_or(true));
        sync_all(dirs)?;

        let outcomes: Vec<_> = swapped.into_iter().map(|(outcome, _)| outcome).collect();
        self.leave_notes(&outcomes)?;
        self.publish_manifest(&outcomes)?;
        self.close(&outcomes)?;
        Ok(outcomes)
    }

    /// Outputs that were rolled back go only after the intent: with it, they would seem published.
    fn close(&self, outcomes: &[Outcome]) -> Result<()> {
        self.intent_file().remove()?;
        let units = self.intent.units.iter().zip(outcomes);
        let undone = units.filter(|(_, outcome)| outcome.published.is_empty());
        let undone = undone.flat_map(|(unit, _)| &unit.outputs);
        let root = &self.ledger.root;
        let paths: Vec<_> = undone.map(|o| root.path.join(o.hidden_path())).collect();
        if !paths.is_empty() {
            self.ledger.state.sync()?;
        }
        root.remove_all(&paths)?;
        self.hidden_manifest().remove()
    }
}

fn sync_all(locations: impl IntoIterator<Item = Location>) -> Result<()> {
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
