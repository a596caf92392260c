//! Gathering written outputs into commits, and booking what became of them.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::accounts::{Fate, Routine};
use super::claiming::Claimed;
use super::{OutputSummary, Run, Summary, records, refusals};
use crate::format::Kind;
use crate::ledger::{self, ManifestWriter, Outcome, Role, Staged};
use crate::plan::{Item, Target, Task};
use crate::scan::FileId;
use crate::write::{Aside, Member, Unit};
use crate::{Error, FileEvent, FileStatus, Result, show};

/// A commit is made once it holds this much. A crash loses no more work than that, and compaction
/// in place needs little more spare space.
const COMMIT_BYTES: u64 = 512 << 20;
const COMMIT_SOURCES: usize = 50_000;
const COMMIT_UNITS: usize = 2000;
const COMMIT_AGE: Duration = Duration::from_secs(30);

/// An output that waits for its commit.
pub struct Pending {
    /// Its unit's index.
    unit: usize,
    pub target: Arc<Target>,
    pub kind: Kind,
    pub members: Vec<Member>,
}

#[derive(Default)]
pub struct Batch {
    units: Vec<ledger::Unit>,
    pending: Vec<Pending>,
    staged: Vec<crate::storage::Temporary>,
    private: bool,
    bytes: u64,
    sources: usize,
    began: Option<Instant>,
    /// Sources to plan again, with their output directory and kind.
    pub again: Vec<(PathBuf, Kind, Item)>,
    /// Those of them that an undone commit has renamed and put back.
    pub put_back: Vec<FileId>,
    cut: BTreeSet<FileId>,
    held_back: u64,
}

impl Batch {
    fn is_due(&self) -> bool {
        self.bytes >= COMMIT_BYTES
            || self.sources >= COMMIT_SOURCES
            || self.units.len() >= COMMIT_UNITS
            || self
                .began
                .is_some_and(|began| began.elapsed() >= COMMIT_AGE)
    }

    pub fn tell(&self, summary: &mut Summary) {
        if !self.cut.is_empty() {
            let files = show::count(self.cut.len() as u64, "file");
            summary.note(format!(
                "{files} larger than -size cut at record ends over several outputs"
            ));
        }
        if self.held_back > 0 {
            let files = show::count(self.held_back, "file");
            summary.note(format!(
                "the unfinished last line of {files} that may still be open waits for a later run"
            ));
        }
    }
}

/// The items that a unit's members came from, in order.
fn items_of<'a>(members: impl Iterator<Item = &'a Member>) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    for member in members {
        let end = if member.last || member.held_back {
            u64::MAX
        } else {
            member.span.1
        };
        match items.last_mut() {
            Some(item) if (item.file, item.wanted.1) == (member.file, member.span.0) => {
                item.wanted.1 = end
            }
            _ => items.push(Item {
                file: member.file,
                wanted: (member.span.0, end),
            }),
        }
    }
    items
}

impl Run<'_, '_> {
    pub(super) fn take(&mut self, batch: &mut Batch, task: &Task, unit: Unit) -> Result<()> {
        let is_other = |aside: &Aside| matches!(aside, Aside::Stray(kind) if *kind != unit.kind);
        let has_others = unit.aside.iter().any(|(_, aside)| is_other(aside));
        for (item, aside) in unit.aside {
            match aside {
                Aside::Stray(kind) => batch.again.push((task.target.dir.clone(), kind, item)),
                aside => self.accounts.leave(item.file, aside),
            }
        }
        if unit.outputs.is_empty() {
            return Ok(());
        }
        if self.job.options.in_place {
            let items = items_of(unit.outputs.iter().flat_map(|output| &output.members));
            if items.len() <= unit.outputs.len() && items.iter().all(Item::is_whole) {
                let why = if has_others {
                    Routine::Unlike
                } else {
                    Routine::NoGain
                };
                for item in items {
                    self.accounts.settle(item.file, Fate::Routine(why));
                }
                self.kinds.add(&task.target.dir, &unit.kind);
                return Ok(());
            }
        }
        // Overwriting is all or nothing, so there all outputs make one unit.
        if batch.units.is_empty() || !self.job.options.overwrite {
            batch.units.push(ledger::Unit::default());
        }
        let index = batch.units.len() - 1;
        for written in unit.outputs {
            batch.units[index].outputs.push(Staged {
                id: written.id,
                dir: task.target.dir.clone(),
                name: self.destination.name(&task.target, &unit.kind),
                size: written.size,
                crc32: written.crc,
                read_back: written.read_back,
            });
            batch.bytes += written.size;
            batch.sources += written.members.len();
            batch.private |= !written.public;
            batch.staged.push(written.staged);
            batch.pending.push(Pending {
                unit: index,
                target: task.target.clone(),
                kind: unit.kind.clone(),
                members: written.members,
            });
        }
        self.kinds.add_written(&task.target.dir, &unit.kind);
        batch.began.get_or_insert_with(Instant::now);
        if batch.is_due() && !self.job.options.overwrite {
            self.commit(batch)?;
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, batch: &mut Batch) -> Result<()> {
        let (mut units, pending) = (
            std::mem::take(&mut batch.units),
            std::mem::take(&mut batch.pending),
        );
        if units.is_empty() {
            return Ok(());
        }
        self.job.control.check()?;
        let by_unit = || pending.chunk_by(|a, b| a.unit == b.unit);
        let (mut claimed, mut going) = (Claimed::default(), HashSet::new());
        for (unit, outputs) in units
            .iter_mut()
            .zip(by_unit())
            .filter(|_| self.job.settings.disposing && self.job.har_dir().is_none())
        {
            let items = items_of(outputs.iter().flat_map(|output| &output.members));
            let whole: Vec<_> = items
                .iter()
                .filter(|i| i.is_whole())
                .map(|i| i.file)
                .collect();
            unit.claims = self.claim(&whole, Role::Member, &mut claimed)?;
            going.extend(whole);
        }
        if self.job.options.overwrite {
            self.check_nothing_is_lost(&pending)?;
            self.withdraw_har()?;
            units[0]
                .claims
                .extend(self.claim_earlier_outputs(&mut claimed));
        }

        let staged: Vec<_> = units.iter().flat_map(|unit| &unit.outputs).collect();
        let facts: Vec<_> = staged
            .iter()
            .map(|o| (o.name.number.load(Relaxed), o.size))
            .collect();
        let (listing, job) = (self.listing, self.job);
        let describe = |manifest: &mut ManifestWriter, units: &[ledger::Unit]| {
            let mut outputs = units.iter().flat_map(|unit| &unit.outputs).zip(&pending);
            outputs.try_for_each(|(staged, output)| {
                records::describe(manifest, staged, output, listing, job, &going)
            })
        };
        let ledger = self
            .family
            .own
            .as_ref()
            .expect("a run that writes has a ledger");
        let public = !std::mem::take(&mut batch.private);
        let outcomes = ledger.commit(units, std::mem::take(&mut batch.staged), public, describe)?;
        ledger.tidy_if_crowded()?;
        (batch.bytes, batch.sources, batch.began) = (0, 0, None);

        let mut facts = &facts[..];
        for (outputs, outcome) in by_unit().zip(outcomes) {
            let ours = facts.split_off(..outputs.len()).unwrap_or_default();
            if outcome.published.is_empty() {
                self.book_undone(batch, outputs, ours, &outcome, &claimed)?;
            } else {
                self.book_published(batch, outputs, ours, &outcome);
                self.book_claims(&outcome, &claimed)?;
            }
        }
        if let Some(feed) = &job.feed {
            feed.committed(self.accounts.summary);
        }
        Ok(())
    }

    fn check_nothing_is_lost(&self, pending: &[Pending]) -> Result<()> {
        let members = pending.iter().flat_map(|output| &output.members);
        let mut complete = vec![false; self.listing.files.len()];
        members.for_each(|member| complete[member.file as usize] |= member.last);
        let mut missing = self.listing.ids().filter(|&file| !complete[file as usize]);
        match missing.find_map(|file| Some((file, self.history.holders(file).next()?))) {
            None => Ok(()),
            Some((file, holder)) => {
                let output = self
                    .job
                    .root
                    .join(&self.history.outputs[holder].record.path);
                Err(refusals::would_lose(
                    &output.to_string(),
                    &self.listing.location(file).uri(),
                ))
            }
        }
    }

    fn book_published(
        &mut self,
        batch: &mut Batch,
        outputs: &[Pending],
        facts: &[(u64, u64)],
        outcome: &Outcome,
    ) {
        let mut previous = None;
        for ((output, &(_, bytes)), path) in outputs.iter().zip(facts).zip(&outcome.published) {
            let location = self.job.root.join(path);
            for members in output.members.chunk_by(|a, b| a.file == b.file) {
                self.job.control.tell(|| FileEvent {
                    target: Some(location.clone()),
                    crc32: Some(members[0].stored_crc),
                    ..FileEvent::listed(FileStatus::Packed, self.listing, members[0].file)
                });
            }
            let summary = &mut *self.accounts.summary;
            summary.changed_dirs.insert(location.parent().to_string());
            summary.outputs.push(OutputSummary {
                path: location.to_string(),
                bytes,
                files: output.members.chunk_by(|a, b| a.file == b.file).count() as u64,
                format: output.kind.format,
                codec: output.kind.codec,
                sources: Vec::new(),
            });
            batch
                .cut
                .extend(previous.filter(|&file| file == output.members[0].file));
            previous = output.members.last().map(|member| member.file);
            batch.held_back += output.members.iter().filter(|m| m.held_back).count() as u64;
        }
        for item in items_of(outputs.iter().flat_map(|output| &output.members)) {
            self.accounts.settle(item.file, Fate::Packed);
            self.accounts.summary.packed_bytes += item.size(self.listing);
        }
    }

    /// The sources that spoiled the unit are left out, and the others are planned again.
    fn book_undone(
        &mut self,
        batch: &mut Batch,
        outputs: &[Pending],
        facts: &[(u64, u64)],
        outcome: &Outcome,
        claimed: &Claimed,
    ) -> Result<()> {
        if self.job.options.overwrite {
            return Err(Error::refused(
                "cannot overwrite: a source or an earlier output changed or is open; nothing was replaced",
            ));
        }
        self.book_claims(outcome, claimed)?;
        for (output, &(number, _)) in outputs.iter().zip(facts) {
            self.destination.release(&output.target, number);
        }
        let items = items_of(outputs.iter().flat_map(|output| &output.members));
        if let Some(error) = &outcome.refusal {
            for item in &items {
                self.accounts.leave(item.file, Aside::Failed(error.clone()));
            }
        }
        let sound = items
            .into_iter()
            .filter(|item| self.accounts.fate(item.file) != Fate::Named);
        if self.job.settings.disposing {
            batch.put_back.extend(sound.clone().map(|item| item.file));
        }
        let (dir, kind) = (&outputs[0].target.dir, &outputs[0].kind);
        batch
            .again
            .extend(sound.map(|item| (dir.clone(), kind.clone(), item)));
        Ok(())
    }
}
