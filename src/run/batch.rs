//! Gathering changes into commits, and accounting for what became of them.

use std::collections::BTreeSet;
use std::time::Instant;

use super::account::Account;
use super::contract::{Batching, Change, Committed, Destination, Replanned};
use super::read_back;
use crate::outcome::Outcome;
use crate::plan::Task;
use crate::rewrite::{Omission, Rewritten, Writer, Written};
use crate::scan::FileId;
use crate::storage::Location;
use crate::{Result, show};

#[derive(Default)]
pub struct Batch {
    changes: Vec<Change>,
    bytes: u64,
    sources: usize,
    began: Option<Instant>,
    pub replanned: Vec<Replanned>,
    /// Those of them that a commit has touched and rolled back.
    pub rolled_back: Vec<FileId>,
    cut: BTreeSet<FileId>,
}

impl Batch {
    pub fn add(&mut self, task: &Task, result: Rewritten, account: &mut Account) {
        for (item, omission) in result.omitted {
            match omission {
                Omission::Replan(kind) => {
                    let dir = task.target.dir.clone();
                    self.replanned.push(Replanned { dir, kind, item });
                }
                Omission::LeftOut(outcome) => account.record(item.file, outcome),
            }
        }
        if result.outputs.is_empty() {
            return;
        }
        for output in &result.outputs {
            self.bytes += output.size;
            self.sources += output.members.len();
        }
        self.began.get_or_insert_with(Instant::now);
        self.changes.push(Change {
            target: task.target.clone(),
            kind: result.kind,
            outputs: result.outputs,
        });
    }

    pub fn is_due(&self, batching: Batching) -> bool {
        let Batching::UpTo {
            bytes,
            sources,
            changes,
            age,
        } = batching
        else {
            return false;
        };
        self.bytes >= bytes
            || self.sources >= sources
            || self.changes.len() >= changes
            || self.began.is_some_and(|began| began.elapsed() >= age)
    }

    pub fn commit(
        &mut self,
        destination: &mut dyn Destination,
        writer: &Writer,
        account: &mut Account,
    ) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        (self.bytes, self.sources, self.began) = (0, 0, None);
        if writer.settings.reads_back && !changes.is_empty() {
            let mut faults = read_back::faults(&changes, writer)?.into_iter();
            changes.retain(|change| {
                let Some(error) = faults.next().flatten() else {
                    return true;
                };
                for item in Written::items(&change.outputs) {
                    account.fail(item.file, error.clone());
                }
                false
            });
        }
        if changes.is_empty() {
            return Ok(());
        }
        let results = destination.commit(&mut changes, account)?;
        for (change, result) in changes.iter().zip(results) {
            match result {
                Committed::Published(places) => self.note_published(change, &places, account),
                Committed::RolledBack => self.plan_again(change, account),
            }
        }
        Ok(())
    }

    fn note_published(&mut self, change: &Change, places: &[Location], account: &mut Account) {
        let mut previous = None;
        for (output, place) in change.outputs.iter().zip(places) {
            for member in output.sources() {
                account.tell_written(member.file, place, member.stored_crc);
            }
            self.cut
                .extend(previous.filter(|&file| file == output.members[0].file));
            previous = output.members.last().map(|member| member.file);
            let held_back = output.members.iter().filter(|member| member.held_back);
            account
                .unfinished
                .extend(held_back.map(|member| member.file));
        }
        for item in Written::items(&change.outputs) {
            account.record(item.file, Outcome::Done);
            account.summary.packed_bytes += item.size(account.listing);
        }
    }

    fn plan_again(&mut self, change: &Change, account: &Account) {
        for item in Written::items(&change.outputs) {
            if !account.is_left_out(item.file) {
                self.rolled_back.push(item.file);
                let (dir, kind) = (change.target.dir.clone(), change.kind.clone());
                self.replanned.push(Replanned { dir, kind, item });
            }
        }
    }

    pub fn explain(&self, account: &mut Account) {
        let summary = &mut *account.summary;
        if !self.cut.is_empty() {
            let files = show::count(self.cut.len() as u64, "file");
            summary.note(format!(
                "{files} larger than -size cut at record ends over several outputs"
            ));
        }
        if !account.unfinished.is_empty() {
            let files = show::count(account.unfinished.len() as u64, "file");
            summary.note(format!(
                "the unfinished last line of {files} that may still be open waits for a later run"
            ));
        }
    }
}
