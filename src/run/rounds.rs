//! Planning, rewriting and committing until no source is left.
//!
//! The first round plans by names. Sources that turn out to be of another kind, that do not fit
//! after all, or whose change was rolled back are planned again, with their kinds now known.

use std::mem::take;

use super::account::Account;
use super::batch::Batch;
use super::contract::{Attempt, Batching, Destination, Planner};
use crate::plan::{Group, Task};
use crate::rewrite::{Rewriter, Writer};
use crate::{Control, ErrorKind, Progress, Result};

/// The groups that need writing. Nothing is changed but by recovery.
pub fn prepare(
    planner: &mut dyn Planner,
    destination: &mut dyn Destination,
    account: &mut Account,
) -> Attempt<Vec<Group>> {
    let pending = destination.pending(account)?;
    let mut groups = planner.group(pending, account)?;
    destination.check(&groups, account)?;
    account.drop_left_out(&mut groups);
    Ok(groups)
}

/// One listing's way through the loop.
pub struct Run<'a> {
    pub planner: &'a mut dyn Planner,
    pub rewriter: &'a mut dyn Rewriter,
    pub destination: &'a mut dyn Destination,
    pub control: &'a Control,
    pub pool: &'a rayon::ThreadPool,
}

impl Run<'_> {
    /// Gives every open file of the account an outcome.
    pub fn execute(mut self, account: &mut Account) -> Attempt<()> {
        let mut groups = prepare(self.planner, self.destination, account)?;
        let is_locked = self.destination.lock(&groups, account)?;
        account.announce();
        if is_locked {
            let in_use = self.rewriter.resume()?;
            self.destination.begin(&mut groups, &in_use, account)?;
            account.drop_left_out(&mut groups);
            self.write(groups, account)?;
            self.rewriter.release()?;
        }
        Ok(self.destination.finish(account)?)
    }

    fn write(&mut self, mut groups: Vec<Group>, account: &mut Account) -> Result<()> {
        let (staging, settings) = (self.destination.staging(), self.planner.settings());
        let mut writer = Writer::new(
            account.listing,
            &staging,
            &settings,
            self.control,
            self.pool,
        );
        writer.starts = self.destination.known_starts();
        let mut batch = Batch::default();
        if !groups.is_empty() {
            self.control.pause(account.listing.until_next_tick())?;
        }
        while !groups.is_empty() {
            let tasks = self.planner.next_round(&mut groups, &writer, account);
            self.round(&tasks, &writer, &mut batch, account)?;
            writer.note_put_back(&take(&mut batch.rolled_back));
            groups.extend(self.planner.regroup(take(&mut batch.replanned), account)?);
        }
        batch.commit(self.destination, &writer, account)?;
        batch.explain(account);
        Ok(())
    }

    fn round(
        &mut self,
        tasks: &[Task],
        writer: &Writer,
        batch: &mut Batch,
        account: &mut Account,
    ) -> Result<()> {
        let items = || tasks.iter().flat_map(|task| &task.items);
        self.control.report(Progress::Planned {
            files: items().count() as u64,
            bytes: items()
                .map(|item| writer.listing.file(item.file).version.size)
                .sum(),
        });
        let batching = self.destination.batching();
        let written = self.rewriter.run(writer, tasks, &mut |mut result| {
            let task = &tasks[result.task];
            self.planner.review(task, &mut result, account);
            batch.add(task, result, account);
            match batch.is_due(batching) {
                true => batch.commit(self.destination, writer, account),
                false => Ok(()),
            }
        });
        let is_cut_off = written
            .as_ref()
            .is_err_and(|error| error.is(ErrorKind::Unavailable));
        if is_cut_off || matches!(batching, Batching::Whole) {
            return written;
        }
        // Whatever ended the round, the outputs that are complete need not be written again.
        let committed = batch.commit(self.destination, writer, account);
        written.and(committed)
    }
}
