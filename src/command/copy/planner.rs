//! Planning one output for each source.

use std::sync::Arc;
use std::time::Duration;

use crate::destination::mirror::{CopyJob, preserved_by_new_file};
use crate::format::{Format, FormatOptions, Kind};
use crate::memory::DEFAULT_MEMORY;
use crate::outcome::{Outcome, Reason};
use crate::plan::{Group, Item, Target, Task};
use crate::rewrite::{Omission, Oversize, Rewritten, Settings, Writer};
use crate::run::{Account, Pending, Planner, Replanned};
use crate::storage::Blocks;
use crate::threads::thread_count;
use crate::{Error, Result, names};

/// Up to this size, a file on HDFS costs round trips rather than memory or bandwidth.
const TINY: u64 = 1 << 20;
const TINY_REMOTE_THREADS: usize = 64;

/// Files are copied class by class, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Tiny,
    Large,
    /// A ledger with a gap counts as damaged, so its files come last, and one by one.
    Ledger,
}

pub struct OneToOne<'a> {
    job: &'a CopyJob<'a>,
    files: usize,
}

impl<'a> OneToOne<'a> {
    pub fn new(job: &'a CopyJob) -> Self {
        Self { job, files: 0 }
    }

    fn class(&self, item: Item) -> Class {
        match item.size(self.job.listing) {
            _ if self.job.pair(item.file).dir.ends_with(names::LEDGER) => Class::Ledger,
            // On a cluster, one job takes both sizes.
            ..=TINY if self.job.options.engine.is_none() => Class::Tiny,
            _ => Class::Large,
        }
    }

    /// Neighbours of one class share a group if their copies share a directory and attributes.
    fn group_items(&self, mut items: Vec<Item>) -> Vec<Group> {
        items.sort_by_cached_key(|&item| self.class(item));
        let mut groups = Vec::<Group>::new();
        for item in items {
            let (dir, class) = (&self.job.pair(item.file).dir, self.class(item));
            let preserved = preserved_by_new_file(self.job, item.file).map(Box::new);
            let is_alike = |last: &&mut Group| {
                (last.target.dir.as_os_str(), &last.target.preserved)
                    == (dir.as_os_str(), &preserved)
                    && class != Class::Ledger
                    && class == self.class(last.items[0])
            };
            match groups.last_mut().filter(is_alike) {
                Some(last) => last.items.push(item),
                None => groups.push(Group {
                    target: Arc::new(Target {
                        dir: dir.to_path_buf(),
                        preserved,
                        ..Target::default()
                    }),
                    kind: Kind::plain(Format::Raw),
                    confirmed: true,
                    predictable: true,
                    items: vec![item],
                }),
            }
        }
        groups
    }
}

impl Planner for OneToOne<'_> {
    fn group(&mut self, pending: Pending, _: &mut Account) -> Result<Vec<Group>> {
        self.files = pending.items.len();
        Ok(self.group_items(pending.items))
    }

    fn settings(&self) -> Settings {
        let (options, remote) = (self.job.options, self.job.is_remote());
        let formats = FormatOptions {
            format: Some(Format::Raw),
            ..FormatOptions::default()
        };
        let memory = options.memory.unwrap_or(DEFAULT_MEMORY);
        let affordable = (memory / formats.memory_per_thread()) as usize;
        let threads = |wanted| thread_count(wanted, remote).min(affordable);
        Settings {
            cap: u64::MAX,
            oversize: Oversize::Alone,
            formats,
            blocks: Blocks::default(),
            closed_only: true,
            thorough: true,
            unsettled: Default::default(),
            reads_back: !options.skip_checksums,
            reads_from_disk: false,
            records_only: false,
            not_managed: true,
            quiet_period: Duration::ZERO,
            bandwidth: options.total_bandwidth(self.files),
            memory,
            threads: threads(options.copiers),
            threads_for_small_files: threads(
                options.copiers.or(remote.then_some(TINY_REMOTE_THREADS)),
            ),
        }
    }

    fn next_round(&mut self, groups: &mut Vec<Group>, _: &Writer, _: &mut Account) -> Vec<Task> {
        let count = match self.class(groups[0].items[0]) {
            Class::Ledger => 1,
            class => groups
                .iter()
                .take_while(|group| self.class(group.items[0]) == class)
                .count(),
        };
        let tasks = groups.drain(..count).flat_map(
            |Group {
                 target,
                 kind,
                 items,
                 ..
             }| {
                items.into_iter().map(move |item| Task {
                    target: target.clone(),
                    kind: kind.clone(),
                    confirmed: true,
                    items: vec![item],
                    spills: true,
                })
            },
        );
        tasks.collect()
    }

    /// A copy is incomplete without a file that no later run would take either.
    fn review(&mut self, _: &Task, result: &mut Rewritten, _: &mut Account) {
        for (_, omission) in &mut result.omitted {
            if let Omission::LeftOut(Outcome::Skipped(reason)) = omission
                && !reason.is_deferral()
                && *reason != Reason::Vanished
            {
                *omission = Omission::LeftOut(Outcome::Failed(Error::refused(reason)));
            }
        }
    }

    fn regroup(&mut self, sources: Vec<Replanned>, _: &mut Account) -> Result<Vec<Group>> {
        Ok(self.group_items(sources.iter().map(|source| source.item).collect()))
    }
}
