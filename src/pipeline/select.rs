//! Which listed files, or parts of them, this run should write.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rayon::prelude::*;

use super::accounts::{Fate, Routine};
use super::{Feed, Run, Sources};
use crate::format::{self, Format, Kind};
use crate::plan::{self, Group, Item};
use crate::scan::{FileId, tables};
use crate::write::{Aside, Oversize};
use crate::{Result, names};

/// A CSV file up to this size may be mostly header.
const SMALL_TABLE: u64 = 8 << 10;

impl Run<'_, '_> {
    pub(super) fn select(&mut self) -> Result<Vec<Group>> {
        let (listing, options) = (self.listing, self.job.options);
        for (file, aside) in std::mem::take(&mut self.history.unreadable)
            .into_iter()
            .chain(self.job.feed.iter().flat_map(Feed::faults))
        {
            self.accounts.leave(file, aside);
        }
        if self.job.settings.disposing {
            for file in tables::newest_of_kafka_partitions(listing) {
                let reason =
                    "the newest of its Kafka partition, from whose name Kafka Connect recovers";
                self.accounts.skip(file, reason);
            }
        }
        self.leave_protected(|run, file| {
            run.protected[&file].even_if_kept && run.routine_skip(file).is_none()
        })?;
        self.set_compacted_aside()?;
        let mut items = Vec::new();
        for file in listing.ids() {
            let before = items.len();
            match self.routine_skip(file) {
                Some(routine) => self.accounts.settle(file, Fate::Routine(routine)),
                None if self.accounts.fate(file) != Fate::Open => {}
                None if options.overwrite => items.push(Item::whole(file)),
                None => self.history.remaining(file, &mut items),
            }
            // The new tail of a file is no member of a container.
            if items.len() > before && options.formats.format.is_some_and(Format::is_container) {
                items.truncate(before);
                items.push(Item::whole(file));
            }
            if items.len() == before && self.accounts.fate(file) == Fate::Open {
                self.accounts.settle(file, Fate::AlreadyPacked);
            }
        }
        let guess = |item: Item| {
            (
                item,
                format::guess(&listing.file(item.file).name, &options.formats),
            )
        };
        let mut groups = self.group(items.into_iter().map(guess), false)?;
        if self.job.settings.disposing {
            self.leave_protected(|run, file| {
                matches!(run.accounts.fate(file), Fate::Open | Fate::AlreadyPacked)
            })?;
            self.accounts.drop_left(&mut groups);
        }
        Ok(groups)
    }

    /// Leaves out the files that someone else counts on, where that `matters`.
    fn leave_protected(&mut self, matters: impl Fn(&Self, FileId) -> bool) -> Result<()> {
        for (&file, protection) in &self.protected {
            if matters(self, file) {
                let aside = Aside::from_error(protection.error.clone())?;
                self.accounts.leave(file, aside);
            }
        }
        Ok(())
    }

    pub(super) fn routine_skip(&self, file: FileId) -> Option<Routine> {
        let (job, name) = (self.job, &*self.listing.file(file).name);
        if (job.feed.as_ref()).is_some_and(|feed| !feed.offers(file)) {
            return Some(Routine::NotOffered);
        }
        let dir = &self.listing.dir_of(file).location;
        let renamed = matches!(job.options.sources(), Sources::Rename(suffix) if name.as_bytes().ends_with(suffix.as_bytes()));
        let [archived, rejected, in_state] = [&job.archive, &job.error_dir, &job.state_dir]
            .map(|at| at.as_ref().is_some_and(|at| at.contains(dir)));
        let is_manifest = || name.as_bytes().starts_with(b".manifest-");
        if !self.recognised.is_empty()
            && self
                .recognised
                .get(&file)
                .is_some_and(|output| output.doubles)
        {
            Some(Routine::OwnOutput)
        } else if renamed || archived {
            Some(Routine::Disposed)
        } else if rejected {
            Some(Routine::Rejected)
        } else if (in_state && is_manifest())
            || (job.options.in_place
                && (name == "_SUCCESS" || names::sidecar_owner(name).is_some()))
        {
            Some(Routine::Marker)
        } else {
            None
        }
    }

    /// Groups `items`, less those that are not to be written.
    pub(super) fn group(
        &mut self,
        items: impl Iterator<Item = (Item, Kind)>,
        confirmed: bool,
    ) -> Result<Vec<Group>> {
        let (mut groups, unmatched) = self.job.grouper.group(self.listing, items, confirmed);
        for file in unmatched {
            self.accounts.skip(file, "--group-by does not match");
        }
        if let Some(dir) = self.job.har_dir() {
            for group in &mut groups {
                Arc::make_mut(&mut group.target).dir.clone_from(&dir);
            }
        }
        let formats = &self.job.options.formats;
        for group in groups.iter_mut().filter(|_| formats.compress.is_some()) {
            let expands =
                |item: &Item| format::expands(&self.listing.file(item.file).name, formats);
            group.predictable &= !group.items.iter().any(expands);
        }
        for group in groups.iter_mut().filter(|g| g.kind.is_table()) {
            // Bins of small tables would lose much to dropped headers and to files of other
            // columns, while filling outputs in order loses little.
            let bytes: u64 = group.items.iter().map(|item| item.size(self.listing)).sum();
            let small = SMALL_TABLE.max(self.job.settings.cap / 100);
            group.predictable &= bytes / group.items.len().max(1) as u64 > small;
        }
        if self.job.options.in_place {
            groups.iter_mut().for_each(|group| self.drop_large(group));
            groups.retain(|group| !group.items.is_empty());
            self.drop_unlike(&mut groups);
            groups
                .iter_mut()
                .for_each(|group| self.drop_unrewarding(group));
            groups.retain(|group| !group.items.is_empty());
            self.drop_foreign_owners(&mut groups)?;
        }
        let (cap, policy) = (self.job.settings.cap, self.job.options.oversize);
        let left_out = matches!(policy, Oversize::Skip | Oversize::Fail);
        for group in groups
            .iter_mut()
            .filter(|group| left_out && group.predictable)
        {
            for item in group
                .items
                .extract_if(.., |item| item.size(self.listing) > cap)
            {
                self.accounts.leave(item.file, Aside::oversize(policy));
            }
        }
        groups.retain(|group| !group.items.is_empty());
        Ok(groups)
    }

    /// A part of a file is always taken: the rest of that file is in an output already.
    fn drop_large(&mut self, group: &mut Group) {
        let cap = self.job.settings.cap;
        let small_below = self.job.options.small_below.unwrap_or_default().under(cap);
        let is_large = |item: &mut Item| item.is_whole() && item.size(self.listing) >= small_below;
        for item in group.items.extract_if(.., is_large) {
            self.accounts
                .settle(item.file, Fate::Routine(Routine::NotSmall));
        }
    }

    /// Leaves the files that are alone in their group while their directory has others.
    fn drop_unlike(&mut self, groups: &mut Vec<Group>) {
        let mut counts = HashMap::<_, usize>::new();
        for group in &*groups {
            *counts.entry(group.target.dir.clone()).or_default() += 1;
            if group.confirmed {
                self.kinds.add(&group.target.dir, &group.kind);
            }
        }
        groups.retain(|Group { target, items, .. }| {
            let has_others = counts[&target.dir] > 1 || self.kinds.are_mixed(&target.dir);
            let is_unlike = matches!(items[..], [only] if only.is_whole()) && has_others;
            if is_unlike {
                (self.accounts).settle(items[0].file, Fate::Routine(Routine::Unlike));
            }
            !is_unlike
        });
    }

    /// Leaves the files whose merging would not lower their number enough.
    fn drop_unrewarding(&mut self, group: &mut Group) {
        let cap = self.job.settings.cap;
        let describe = |item: &Item| {
            let earlier = self
                .recognised
                .get(&item.file)
                .is_some_and(|output| output.in_place);
            (item.size(self.listing), earlier)
        };
        let files: Vec<_> = group.items.iter().map(describe).collect();
        let mut worth = plan::worth_compacting(&files, cap).into_iter().peekable();
        let mut indexes = 0..;
        let stays = |item: &mut Item| {
            worth.next_if_eq(&indexes.next().unwrap_or(0)).is_none() && item.is_whole()
        };
        for item in group.items.extract_if(.., stays) {
            self.accounts
                .settle(item.file, Fate::Routine(Routine::NoGain));
        }
    }

    fn drop_foreign_owners(&mut self, groups: &mut [Group]) -> Result<()> {
        let root = &self.job.root;
        let can_keep = |group: &Group| match &group.target.inherits {
            Some((_, access)) => root
                .storage
                .can_assign(&root.join(&group.target.dir).path, access),
            None => Ok(true),
        };
        let verdicts: Vec<_> = groups.par_iter().map(can_keep).collect::<Result<_>>()?;
        for (group, _) in groups.iter_mut().zip(verdicts).filter(|(_, kept)| !kept) {
            for item in group.items.drain(..) {
                self.accounts.skip(
                    item.file,
                    "an output could not be given its owner and group",
                );
            }
        }
        Ok(())
    }
}
