//! Planning, writing and committing until no source is left.
//!
//! The first round plans by names. Sources that turn out to be of another kind, that do not fit
//! after all, or whose output had to be undone are planned again, with their kinds now known.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::Run;
use super::batch::Batch;
use crate::format::{self, Kind};
use crate::plan::{self, Group, Item, Limits, Task};
use crate::write::{Aside, Oversize, Writer};
use crate::{Progress, Result, names};

impl Run<'_, '_> {
    pub(super) fn write_and_commit(&mut self, mut groups: Vec<Group>) -> Result<()> {
        let (job, listing) = (self.job, self.listing);
        let mut writer = Writer::new(listing, &job.root, &job.settings, job.control, &job.pool);
        let mut batch = Batch::default();
        groups
            .par_iter_mut()
            .for_each(|group| self.correct_guess(group, &writer));
        while !groups.is_empty() {
            let mut tasks = self.plan(groups);
            self.hold_unfilled_tasks(&mut tasks);
            let items = || tasks.iter().flat_map(|task| &task.items);
            job.control.report(Progress::Planned {
                files: items().count() as u64,
                bytes: items()
                    .map(|item| listing.file(item.file).version.size)
                    .sum(),
            });
            job.engine().run(&writer, &tasks, &mut |mut unit| {
                self.hold_unfilled_output(&tasks[unit.task], &mut unit);
                self.take(&mut batch, &tasks[unit.task], unit)
            })?;
            if !job.options.overwrite || batch.again.is_empty() {
                self.commit(&mut batch)?;
            }
            writer.note_put_back(&std::mem::take(&mut batch.put_back));
            groups = self.regroup(std::mem::take(&mut batch.again))?;
        }
        self.commit(&mut batch)?;
        job.engine().settle()?;
        batch.tell(self.accounts.summary);
        Ok(())
    }

    pub(super) fn plan(&self, groups: Vec<Group>) -> Vec<Task> {
        let limits = Limits {
            cap: self.job.settings.cap,
            ordered: self.job.options.ordered,
            cuts: self.job.options.oversize == Oversize::Split,
        };
        let listing = self.listing;
        let tasks = groups
            .into_par_iter()
            .flat_map_iter(|group| plan::tasks(group, listing, limits));
        tasks.collect()
    }

    /// Hive writes Parquet and ORC with no extension. Taken for text, they would be planned into
    /// bins that their merged size leaves half empty.
    fn correct_guess(&self, group: &mut Group, writer: &Writer) {
        let size = |item: &Item| item.size(self.listing);
        let several_bins = group.items.iter().map(size).sum::<u64>() > self.job.settings.cap;
        let first = group.items.iter().find(|item| size(item) > 0);
        let unlabelled =
            first.filter(|item| names::extension(&self.listing.file(item.file).name).is_empty());
        let found = unlabelled
            .filter(|_| several_bins)
            .and_then(|item| writer.inspect(*item).ok()?.ok());
        if let Some(kind) = found.filter(|kind| !kind.is_predictable()) {
            (group.kind, group.predictable) = (kind, false);
        }
    }

    /// Settles what single files left open, one output directory at a time.
    pub(super) fn regroup(&mut self, again: Vec<(PathBuf, Kind, Item)>) -> Result<Vec<Group>> {
        let mut by_dir = HashMap::<PathBuf, HashMap<Kind, Vec<Item>>>::new();
        for (dir, kind, item) in again {
            let kinds = by_dir.entry(dir).or_default();
            kinds.entry(kind).or_default().push(item);
        }
        let mut items = Vec::new();
        let mut earlier = self.history.headings();
        for (dir, kinds) in by_dir {
            let mut kinds = Vec::from_iter(kinds);
            kinds.sort_by_cached_key(|(_, items)| items.iter().min().copied());
            let mut written = self.kinds.headings(&dir);
            if !self.job.options.overwrite {
                written.extend(earlier.remove(dir.as_path()).unwrap_or_default());
            }
            let count = |(kind, items): &(Kind, Vec<Item>)| (kind.clone(), items.len());
            let verdicts = format::settle(&Vec::from_iter(kinds.iter().map(count)), &written);
            let start = items.len();
            for (verdict, (_, of_kind)) in verdicts.into_iter().zip(kinds) {
                for item in of_kind {
                    match &verdict {
                        Ok(kind) => items.push((item, kind.clone())),
                        Err(error) => self
                            .accounts
                            .leave(item.file, Aside::from_error(error.clone())?),
                    }
                }
            }
            self.join_empty_files(&mut items[start..]);
        }
        items.sort_unstable_by_key(|(item, _)| *item);
        self.group(items.into_iter(), true)
    }

    /// An empty file should not make an output of its own where it can go with others.
    fn join_empty_files(&self, items: &mut [(Item, Kind)]) {
        let is_empty = |item: &Item| self.listing.file(item.file).version.size == 0;
        let is_text = |kind: &Kind| !kind.format.merges_records();
        let filled = |(item, kind): &&(Item, Kind)| !is_empty(item) && !kind.is_blank();
        let mut hosts: Vec<Kind> = Vec::new();
        for (_, kind) in items.iter().filter(filled) {
            hosts.extend((is_text(kind) && hosts.last() != Some(kind)).then(|| kind.clone()));
        }
        for (item, kind) in items {
            if kind.is_blank() || is_empty(item) && is_text(kind) {
                let alike = hosts.iter().find(|host| kind.fits(host));
                if let Some(host) = alike.or(hosts.first().filter(|_| is_empty(item))) {
                    *kind = host.clone();
                }
            }
        }
    }
}
