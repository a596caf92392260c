//! Holding back the sources that fill no output, until one of them is due.

use super::Turn;
use crate::pipeline::Run;
use crate::pipeline::accounts::{Fate, Routine};
use crate::plan::Task;
use crate::scan::FileId;
use crate::write::Unit;

/// An output that is this full, in percent, waits for nothing more.
const FULL: u128 = 95;

impl Run<'_, '_> {
    /// Takes out each group's emptiest task, if its listed sizes show that it is not full.
    pub(in crate::pipeline) fn hold_unfilled_tasks(&mut self, tasks: &mut Vec<Task>) {
        if self.job.feed.is_none() {
            return;
        }
        let listing = self.listing;
        let size = |task: &Task| {
            task.items
                .iter()
                .map(|item| item.size(listing))
                .sum::<u64>()
        };
        let mut held = vec![false; tasks.len()];
        let mut start = 0;
        for group in tasks.chunk_by(|a, b| (&a.target, &a.kind) == (&b.target, &b.kind)) {
            let emptiest = group.iter().map(size).zip(0..).min();
            let (bytes, at) = emptiest.expect("a chunk is not empty");
            let files = group[at].items.iter().map(|item| item.file);
            held[start + at] = self.hold(files, bytes, bytes);
            start += group.len();
        }
        let mut held = held.into_iter();
        tasks.retain(|_| held.next() == Some(false));
    }

    /// Drops the last output of a task that made several, or whose size only writing could tell.
    pub(in crate::pipeline) fn hold_unfilled_output(&mut self, task: &Task, unit: &mut Unit) {
        let ([output], Some(last)) = (&unit.outputs[..], task.items.last()) else {
            return;
        };
        let files = || output.members.iter().map(|member| member.file);
        let is_last = files().next_back() == Some(last.file);
        let divided_by_writer =
            task.spills && !self.job.options.ordered || !unit.kind.is_predictable();
        if self.job.feed.is_some() && is_last && divided_by_writer {
            let read = output.members.iter().map(|member| {
                let size = self.listing.file(member.file).version.size;
                size.saturating_sub(member.span.0)
            });
            if self.hold(files(), read.sum(), output.size) {
                unit.outputs.clear();
            }
        }
    }

    /// Holds back `files`, of `read` bytes that make an output of `written`, if they can wait.
    fn hold(
        &mut self,
        files: impl Iterator<Item = FileId> + Clone,
        read: u64,
        written: u64,
    ) -> bool {
        let (Some(feed), cap) = (&self.job.feed, self.job.settings.cap) else {
            return false;
        };
        let is_full = u128::from(written) * 100 >= u128::from(cap) * FULL;
        if is_full
            || files
                .clone()
                .any(|file| feed.turns[file as usize] == Turn::Due)
        {
            return false;
        }
        let ratio = read.max(1) as f64 / written.max(1) as f64;
        let shortfall = ((cap - written) as f64 * ratio) as u64;
        let memory = &mut *feed.memory();
        memory.shortfall = memory.shortfall.min(shortfall);
        files.for_each(|file| self.accounts.settle(file, Fate::Routine(Routine::Unfilled)));
        true
    }
}
