//! A watcher's planner, which holds back the sources that fill no output until one of them is due.

use super::tracker::Readiness;
use crate::Result;
use crate::command::pack::{Job, Packing};
use crate::outcome::Reason;
use crate::plan::{Group, Task, is_full};
use crate::rewrite::{Rewritten, Settings, Writer};
use crate::run::{Account, Pending, Planner, Replanned};
use crate::scan::FileId;

pub struct Filling<'a> {
    job: &'a Job<'a>,
    packing: Packing<'a>,
    readiness: &'a [Readiness],
    /// The fewest new bytes of sources that could fill an output.
    pub shortfall: u64,
}

impl<'a> Filling<'a> {
    pub fn new(job: &'a Job, readiness: &'a [Readiness]) -> Self {
        Self {
            job,
            packing: Packing::new(job),
            readiness,
            shortfall: job.settings.cap,
        }
    }

    /// Holds back `files`, of `read` bytes that make an output of `written`, if they can wait.
    fn hold(&mut self, files: &[FileId], read: u64, written: u64, account: &mut Account) -> bool {
        let cap = self.job.settings.cap;
        if is_full(written, cap)
            || files
                .iter()
                .any(|&file| self.readiness[file as usize].is_due())
        {
            return false;
        }
        let ratio = read.max(1) as f64 / written.max(1) as f64;
        self.shortfall = self.shortfall.min(((cap - written) as f64 * ratio) as u64);
        files
            .iter()
            .for_each(|&file| account.skip(file, Reason::Unfilled));
        true
    }
}

impl Planner for Filling<'_> {
    fn group(&mut self, pending: Pending, account: &mut Account) -> Result<Vec<Group>> {
        self.packing.group(pending, account)
    }

    fn settings(&self) -> Settings {
        let is_unsettled = |&(_, &ready): &(_, &Readiness)| ready == Readiness::Unsettled;
        let unsettled = (0..).zip(self.readiness).filter(is_unsettled);
        Settings {
            unsettled: unsettled.map(|(file, _)| file).collect(),
            ..self.packing.settings()
        }
    }

    /// Takes out each group's emptiest task, if its listed sizes show that it is not full.
    fn next_round(
        &mut self,
        groups: &mut Vec<Group>,
        writer: &Writer,
        account: &mut Account,
    ) -> Vec<Task> {
        let mut tasks = self.packing.next_round(groups, writer, account);
        let size = |task: &Task| {
            task.items
                .iter()
                .map(|item| item.size(writer.listing))
                .sum::<u64>()
        };
        let (mut held, mut start) = (vec![false; tasks.len()], 0);
        for group in tasks.chunk_by(|a, b| (&a.target, &a.kind) == (&b.target, &b.kind)) {
            let (bytes, at) = group
                .iter()
                .map(size)
                .zip(0..)
                .min()
                .expect("a chunk is not empty");
            let files: Vec<_> = group[at].items.iter().map(|item| item.file).collect();
            held[start + at] = self.hold(&files, bytes, bytes, account);
            start += group.len();
        }
        let mut held = held.into_iter();
        tasks.retain(|_| held.next() == Some(false));
        tasks
    }

    /// Drops the last output of a task that made several, or whose size only writing could tell.
    fn review(&mut self, task: &Task, result: &mut Rewritten, account: &mut Account) {
        let is_divided_by_writer =
            task.spills && !self.job.options.ordered || !result.kind.is_predictable();
        if let ([output], Some(last), true) =
            (&result.outputs[..], task.items.last(), is_divided_by_writer)
        {
            let files: Vec<_> = output.members.iter().map(|member| member.file).collect();
            let read = output.members.iter().map(|member| {
                let size = account.listing.file(member.file).version.size;
                size.saturating_sub(member.span.start)
            });
            if files.last() == Some(&last.file)
                && self.hold(&files, read.sum(), output.size, account)
            {
                result.outputs.clear();
            }
        }
        self.packing.review(task, result, account);
    }

    fn regroup(&mut self, sources: Vec<Replanned>, account: &mut Account) -> Result<Vec<Group>> {
        self.packing.regroup(sources, account)
    }
}
