//! Planning outputs of many sources each: groups by kind and target, and bins under the cap.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::compaction::Compaction;
use super::job::Job;
use super::kinds::Kinds;
use crate::format::{self, Heading, Kind};
use crate::outcome::{Outcome, Reason};
use crate::plan::{self, Group, Item, Limits, Task};
use crate::rewrite::{Oversize, Rewritten, Settings, Writer, Written, inspect};
use crate::run::{Account, Pending, Planner, Replanned, Summary};
use crate::scan::Listing;
use crate::{Result, names};

/// A CSV file up to this size may be mostly header.
const SMALL_TABLE: u64 = 8 << 10;

pub struct Packing<'a> {
    job: &'a Job<'a>,
    kinds: Kinds,
    /// As in [`Pending`].
    earlier_headings: HashMap<PathBuf, Vec<Heading>>,
    /// Set where outputs take their sources' place.
    compaction: Option<Compaction<'a>>,
}

impl<'a> Packing<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self {
            job,
            kinds: Kinds::default(),
            earlier_headings: HashMap::new(),
            compaction: None,
        }
    }

    /// Says what was taken as a header, and why files were kept apart.
    pub fn explain(&self, summary: &mut Summary) {
        self.kinds.explain(summary);
    }

    /// Drops an output that would hold nothing, unless it is to be a copy of an empty file.
    fn drop_if_empty(&self, task: &Task, result: &mut Rewritten, account: &mut Account) {
        let (settings, kind) = (&self.job.settings, &result.kind);
        let holds_nothing = |output: &Written| {
            output.size == 0
                || output
                    .members
                    .iter()
                    .all(|member| member.span.length() == 0)
        };
        let has_frame = kind.format.counts_records() || kind.format.is_container();
        let is_own_file = task.target.exact.is_some() || settings.formats.events.is_some();
        if has_frame || is_own_file || !result.outputs.iter().all(holds_nothing) {
            return;
        }
        let items = Written::items(&result.outputs);
        // A file may go for being empty only if all of it is.
        if !settings.closed_only || items.iter().all(Item::is_whole) {
            items
                .iter()
                .for_each(|item| account.skip(item.file, Reason::Empty));
            result.outputs.clear();
        }
    }

    /// Groups `items`, less those that are not to be written.
    fn group_items(
        &mut self,
        items: impl Iterator<Item = (Item, Kind)>,
        confirmed: bool,
        account: &mut Account,
    ) -> Result<Vec<Group>> {
        let (listing, settings) = (account.listing, &self.job.settings);
        let (mut groups, unmatched) = self.job.grouper.group(listing, items, confirmed);
        unmatched
            .into_iter()
            .for_each(|file| account.skip(file, Reason::NoGroup));
        let formats = &settings.formats;
        for group in groups.iter_mut().filter(|_| formats.compress.is_some()) {
            let expands = |item: &Item| format::expands(&listing.file(item.file).name, formats);
            group.predictable &= !group.items.iter().any(expands);
        }
        for group in groups.iter_mut().filter(|g| g.kind.is_table()) {
            // Bins of small tables would lose much to dropped headers and to files of other
            // columns, while filling outputs in order loses little.
            let bytes: u64 = group.items.iter().map(|item| item.size(listing)).sum();
            let small = SMALL_TABLE.max(settings.cap / 100);
            group.predictable &= bytes / group.items.len().max(1) as u64 > small;
        }
        if let Some(compaction) = &self.compaction {
            compaction.retain_worthwhile(&mut groups, &mut self.kinds, account)?;
        }
        let is_left_out = matches!(settings.oversize, Oversize::Skip | Oversize::Fail);
        for group in groups
            .iter_mut()
            .filter(|group| is_left_out && group.predictable)
        {
            for item in group
                .items
                .extract_if(.., |item| item.size(listing) > settings.cap)
            {
                account.record(item.file, settings.oversize.outcome());
            }
        }
        groups.retain(|group| !group.items.is_empty());
        Ok(groups)
    }
}

impl Planner for Packing<'_> {
    fn group(&mut self, pending: Pending, account: &mut Account) -> Result<Vec<Group>> {
        let (job, listing) = (self.job, account.listing);
        self.earlier_headings = pending.headings;
        self.compaction = job
            .options
            .in_place
            .then(|| Compaction::new(job, pending.compacted));
        let guess = |item: Item| {
            (
                item,
                format::guess(&listing.file(item.file).name, &job.options.formats),
            )
        };
        self.group_items(pending.items.into_iter().map(guess), false, account)
    }

    fn settings(&self) -> Settings {
        self.job.settings.clone()
    }

    fn next_round(
        &mut self,
        groups: &mut Vec<Group>,
        writer: &Writer,
        _: &mut Account,
    ) -> Vec<Task> {
        let limits = Limits {
            cap: writer.settings.cap,
            ordered: self.job.options.ordered,
            cuts: writer.settings.oversize == Oversize::Split,
        };
        let tasks = groups.par_drain(..).flat_map_iter(|mut group| {
            correct_guess(&mut group, writer);
            plan::tasks(group, writer.listing, limits)
        });
        tasks.collect()
    }

    fn review(&mut self, task: &Task, result: &mut Rewritten, account: &mut Account) {
        if result.outputs.is_empty() {
            return;
        }
        match &self.compaction {
            Some(compaction) => compaction.drop_if_no_gain(result, account),
            None => self.drop_if_empty(task, result, account),
        }
        match result.outputs.is_empty() {
            true => self.kinds.add(&task.target.dir, &result.kind),
            false => self.kinds.add_written(&task.target.dir, &result.kind),
        }
    }

    /// Settles what single files left open, one output directory at a time.
    fn regroup(&mut self, sources: Vec<Replanned>, account: &mut Account) -> Result<Vec<Group>> {
        let mut by_dir = HashMap::<PathBuf, HashMap<Kind, Vec<Item>>>::new();
        for Replanned { dir, kind, item } in sources {
            by_dir
                .entry(dir)
                .or_default()
                .entry(kind)
                .or_default()
                .push(item);
        }
        let mut items = Vec::new();
        for (dir, kinds) in by_dir {
            let mut kinds = Vec::from_iter(kinds);
            kinds.sort_by_cached_key(|(_, items)| items.iter().min().copied());
            let mut written = self.kinds.headings(&dir);
            written.extend(
                self.earlier_headings
                    .get(&dir)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            let count = |(kind, items): &(Kind, Vec<Item>)| (kind.clone(), items.len());
            let verdicts = format::settle(&Vec::from_iter(kinds.iter().map(count)), &written);
            let start = items.len();
            for (verdict, (_, of_kind)) in verdicts.into_iter().zip(kinds) {
                for item in of_kind {
                    match &verdict {
                        Ok(kind) => items.push((item, kind.clone())),
                        Err(error) => {
                            account.record(item.file, Outcome::from_error(error.clone())?)
                        }
                    }
                }
            }
            join_empty_files(account.listing, &mut items[start..]);
        }
        items.sort_unstable_by_key(|(item, _)| *item);
        self.group_items(items.into_iter(), true, account)
    }
}

/// Hive writes Parquet and ORC with no extension. Taken for text, they would be planned into
/// bins that their merged size leaves half empty.
fn correct_guess(group: &mut Group, writer: &Writer) {
    let listing = writer.listing;
    let size = |item: &Item| item.size(listing);
    let several_bins = group.items.iter().map(size).sum::<u64>() > writer.settings.cap;
    let first = group.items.iter().find(|item| size(item) > 0);
    let unlabelled =
        first.filter(|item| names::extension(&listing.file(item.file).name).is_empty());
    let found = unlabelled
        .filter(|_| several_bins && !group.confirmed)
        .and_then(|item| inspect(writer, *item, None).ok()?.ok());
    if let Some(kind) = found.filter(|kind| !kind.is_predictable()) {
        (group.kind, group.predictable) = (kind, false);
    }
}

/// An empty file should not make an output of its own where it can go with others.
fn join_empty_files(listing: &Listing, items: &mut [(Item, Kind)]) {
    let is_empty = |item: &Item| listing.file(item.file).version.size == 0;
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
