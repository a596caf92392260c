//! Which files are worth rewriting in place.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::job::Job;
use super::kinds::Kinds;
use crate::Result;
use crate::outcome::Reason;
use crate::plan::{self, Group, Item};
use crate::rewrite::{Omission, Rewritten, Written};
use crate::run::Account;
use crate::scan::FileId;
use crate::storage::Location;

pub struct Compaction<'a> {
    root: &'a Location,
    cap: u64,
    small_below: u64,
    /// The files that earlier compactions made.
    compacted: HashSet<FileId>,
}

impl<'a> Compaction<'a> {
    pub fn new(job: &'a Job, compacted: HashSet<FileId>) -> Self {
        let cap = job.settings.cap;
        Self {
            root: &job.directory.root,
            cap,
            small_below: job.options.small_below.unwrap_or_default().under(cap),
            compacted,
        }
    }

    /// A part of a file is always taken: the rest of that file is in an output already.
    pub fn retain_worthwhile(
        &self,
        groups: &mut Vec<Group>,
        kinds: &mut Kinds,
        account: &mut Account,
    ) -> Result<()> {
        let listing = account.listing;
        for group in &mut *groups {
            let is_large =
                |item: &mut Item| item.is_whole() && item.size(listing) >= self.small_below;
            group
                .items
                .extract_if(.., is_large)
                .for_each(|item| account.skip(item.file, Reason::NotSmall));
        }
        groups.retain(|group| !group.items.is_empty());
        drop_unlike(groups, kinds, account);
        groups
            .iter_mut()
            .for_each(|group| self.drop_unrewarding(group, account));
        groups.retain(|group| !group.items.is_empty());
        self.drop_foreign_owners(groups, account)
    }

    /// Leaves the files whose merging would not lower their number enough.
    fn drop_unrewarding(&self, group: &mut Group, account: &mut Account) {
        let describe = |item: &Item| {
            (
                item.size(account.listing),
                self.compacted.contains(&item.file),
            )
        };
        let files: Vec<_> = group.items.iter().map(describe).collect();
        let mut worth = plan::worth_compacting(&files, self.cap)
            .into_iter()
            .peekable();
        let mut indexes = 0..;
        let stays = |item: &mut Item| {
            worth.next_if_eq(&indexes.next().unwrap_or(0)).is_none() && item.is_whole()
        };
        group
            .items
            .extract_if(.., stays)
            .for_each(|item| account.skip(item.file, Reason::NoGain));
    }

    fn drop_foreign_owners(&self, groups: &mut [Group], account: &mut Account) -> Result<()> {
        let root = self.root;
        let can_keep = |group: &Group| match &group.target.inherits {
            Some((_, access)) => root
                .storage
                .can_assign(&root.join(&group.target.dir).path, access),
            None => Ok(true),
        };
        let verdicts: Vec<_> = groups.par_iter().map(can_keep).collect::<Result<_>>()?;
        for (group, _) in groups
            .iter_mut()
            .zip(verdicts)
            .filter(|(_, can_keep)| !can_keep)
        {
            group
                .items
                .drain(..)
                .for_each(|item| account.skip(item.file, Reason::ForeignOwner));
        }
        Ok(())
    }

    /// Drops outputs that turn out to be no fewer than their sources.
    pub fn drop_if_no_gain(&self, result: &mut Rewritten, account: &mut Account) {
        let items = Written::items(&result.outputs);
        if items.len() <= result.outputs.len() && items.iter().all(Item::is_whole) {
            let is_other = |(_, omission): &(_, _)| matches!(omission, Omission::Replan(kind) if *kind != result.kind);
            let reason = if result.omitted.iter().any(is_other) {
                Reason::Unlike
            } else {
                Reason::NoGain
            };
            items
                .iter()
                .for_each(|item| account.skip(item.file, reason.clone()));
            result.outputs.clear();
        }
    }
}

/// Leaves the files that are alone in their group while their directory has others.
fn drop_unlike(groups: &mut Vec<Group>, kinds: &mut Kinds, account: &mut Account) {
    let mut counts = HashMap::<_, usize>::new();
    for group in &*groups {
        *counts.entry(group.target.dir.clone()).or_default() += 1;
        if group.confirmed {
            kinds.add(&group.target.dir, &group.kind);
        }
    }
    groups.retain(|Group { target, items, .. }| {
        let has_others = counts[&target.dir] > 1 || kinds.are_mixed(&target.dir);
        let is_unlike = matches!(items[..], [only] if only.is_whole()) && has_others;
        if is_unlike {
            account.skip(items[0].file, Reason::Unlike);
        }
        !is_unlike
    });
}
