//! A dry run: the first round's plan, as far as the listed sizes tell it.

use super::accounts::Fate;
use super::{OutputSummary, Run};
use crate::plan::{Group, Task};
use crate::write::Oversize;

impl Run<'_, '_> {
    pub(super) fn preview(&mut self, groups: Vec<Group>) {
        for ledger in self.family.own.iter().chain(self.family.others.values()) {
            if ledger.is_interrupted().unwrap_or(false) {
                self.accounts.summary.warnings.push(format!(
                    "a run in {} is committing or has died; a real run deals with that first, so its plan may differ",
                    ledger.root
                ));
            }
        }
        for task in self.plan(groups) {
            self.preview_task(&task);
        }
        if self.job.settings.disposing {
            let goes = |&file: &u32| {
                matches!(self.accounts.fate(file), Fate::Packed | Fate::AlreadyPacked)
            };
            self.accounts.summary.disposed += self.listing.ids().filter(goes).count() as u64;
        }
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
