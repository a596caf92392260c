//! A dry run: the plan, as far as the files' first bytes and listed sizes tell it.

use rayon::prelude::*;

use super::accounts::Fate;
use super::{OutputSummary, Run};
use crate::Result;
use crate::plan::{Group, Item, Task};
use crate::write::{Aside, Oversize, Writer};

impl Run<'_, '_> {
    pub(super) fn preview(&mut self, groups: Vec<Group>) -> Result<()> {
        for ledger in self.family.own.iter().chain(self.family.others.values()) {
            if ledger.is_interrupted().unwrap_or(false) {
                self.accounts.summary.warnings.push(format!(
                    "a run in {} is committing or has died; a real run deals with that first, so its plan may differ",
                    ledger.root
                ));
            }
        }
        let groups = self.confirm(groups)?;
        for task in self.plan(groups) {
            self.kinds.add_written(&task.target.dir, &task.kind);
            self.preview_task(&task);
        }
        if self.job.settings.disposing {
            let goes = |&file: &u32| {
                matches!(self.accounts.fate(file), Fate::Packed | Fate::AlreadyPacked)
            };
            self.accounts.summary.disposed += self.listing.ids().filter(goes).count() as u64;
        }
        Ok(())
    }

    /// Groups the files again by the kinds that they turn out to be, less those that would fail.
    fn confirm(&mut self, groups: Vec<Group>) -> Result<Vec<Group>> {
        let (job, mut found) = (self.job, Vec::new());
        let writer = Writer::new(
            self.listing,
            &job.root,
            &job.settings,
            job.control,
            &job.pool,
        );
        let inspect = |item: &Item| job.control.check().and_then(|()| writer.inspect(*item));
        let of_group = |group: &Group| group.items.par_iter().map(inspect).collect();
        let kinds: Vec<Vec<_>> = groups.par_iter().map(of_group).collect::<Result<_>>()?;
        for (group, kinds) in groups.into_iter().zip(kinds) {
            for (item, kind) in group.items.into_iter().zip(kinds) {
                let (policy, cap) = (job.options.oversize, job.settings.cap);
                let is_over = item.size(self.listing) > cap && policy == Oversize::Split;
                match kind {
                    Ok(kind) if is_over && kind.is_predictable() && !kind.format.can_cut() => {
                        self.accounts.leave(item.file, Aside::oversize(policy));
                    }
                    Ok(kind) => found.push((group.target.dir.clone(), kind, item)),
                    Err(aside) => self.accounts.leave(item.file, aside),
                }
            }
        }
        self.regroup(found)
    }

    fn preview_task(&mut self, task: &Task) {
        let cap = self.job.settings.cap;
        let part = if self.job.options.oversize == Oversize::Split {
            cap
        } else {
            u64::MAX
        };
        let mut outputs = Vec::<(u64, Vec<String>)>::new();
        for item in &task.items {
            let mut left = item.size(self.listing);
            self.accounts.settle(item.file, Fate::Packed);
            self.accounts.summary.packed_bytes += left;
            loop {
                if outputs.last().is_none_or(|(bytes, _)| bytes + left > cap) {
                    outputs.push(Default::default());
                }
                let (bytes, sources) = outputs.last_mut().expect("one was just added");
                sources.push(self.listing.location(item.file).to_string());
                *bytes += left.min(part);
                left -= left.min(part);
                if left == 0 {
                    break;
                }
            }
        }
        let dir = self.job.root.join(&task.target.dir);
        self.accounts.summary.changed_dirs.insert(dir.to_string());
        for (bytes, sources) in outputs {
            let name = self.destination.name(&task.target, &task.kind);
            self.accounts.summary.outputs.push(OutputSummary {
                path: dir.join(name.spelled()).to_string(),
                bytes,
                files: sources.len() as u64,
                format: task.kind.format,
                codec: task.kind.codec,
                sources,
            });
        }
    }
}
