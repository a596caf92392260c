//! Cutting long tasks into parts, and gathering parts into shards of about equal work.

use std::collections::HashMap;
use std::ops::Range;

use super::wire::Receipt;
use crate::format::Kind;
use crate::plan::{Item, Task};
use crate::scan::{FileId, Listing};

/// Opening a file takes about as long as moving this many bytes.
const WORK_PER_FILE: u64 = 128 << 10;
/// With a few shards each, maps finish together, and the driver commits while they work.
const SHARDS_PER_MAP: u64 = 4;
/// No more work than this is lost with a map, unless one part is larger.
const LARGEST_SHARD: u64 = 4 << 30;
/// Where sizes cannot be foretold, each part ends in an output that is not full. So a part takes
/// at least this many caps of sources.
const CAPS_PER_PART: u64 = 4;

pub fn work(items: &[Item], listing: &Listing) -> u64 {
    (items.iter().map(|item| item.size(listing) + WORK_PER_FILE)).sum()
}

/// The work of one shard.
pub fn share(total: u64, maps: usize) -> u64 {
    (total / (maps as u64 * SHARDS_PER_MAP)).clamp(1, LARGEST_SHARD)
}

/// Runs of `works` that each come to about `share`.
pub fn shards(works: &[u64], share: u64) -> Vec<Range<usize>> {
    let (mut shards, mut start, mut sum) = (Vec::new(), 0, 0);
    for (end, work) in (1..).zip(works) {
        sum += work;
        if sum >= share || end == works.len() {
            shards.push(start..end);
            (start, sum) = (end, 0);
        }
    }
    shards
}

/// Whether outputs of this kind are promised to be those of a single machine.
pub fn is_exact(kind: &Kind) -> bool {
    kind.is_predictable() && !kind.format.is_table()
}

pub struct Cutter<'a> {
    pub listing: &'a Listing,
    pub cap: u64,
    pub share: u64,
    /// As [`Leftovers::extents`](super::leftovers::Leftovers::extents).
    pub extents: &'a HashMap<u64, usize>,
    /// What sources were found to take up in an output, if not their size.
    pub lengths: &'a HashMap<FileId, u64>,
}

impl Cutter<'_> {
    /// The parts of the task's items from `start` on. Only a task of several outputs has several.
    pub fn parts(&self, task: &Task, mut start: usize) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        while start < task.items.len() {
            let rest = &task.items[start..];
            let length = match task.spills && self.cap < u64::MAX {
                true => self.first_part(rest, task.kind.is_predictable()),
                false => rest.len(),
            };
            parts.push(start..start + length);
            start += length;
        }
        parts
    }

    /// A predictable part ends where one writer would begin an output.
    fn first_part(&self, items: &[Item], predictable: bool) -> usize {
        let extent = |item: &Item| self.extents.get(&self.listing.file(item.file).version.id);
        if let Some(&known) = extent(&items[0]) {
            return known.clamp(1, items.len());
        }
        let (mut work, mut bytes, mut filled) = (0, 0, 0);
        for (index, item) in items.iter().enumerate() {
            let size = item.size(self.listing);
            let length = self.lengths.get(&item.file).copied().unwrap_or(size);
            let opens_output = filled + length > self.cap;
            let ends_here = match predictable {
                true => work >= self.share && opens_output && length <= self.cap,
                false => work >= self.share * SHARDS_PER_MAP && bytes / CAPS_PER_PART >= self.cap,
            };
            if ends_here || extent(item).is_some() {
                return index;
            }
            filled = if opens_output { 0 } else { filled } + length;
            (work, bytes) = (work + size + WORK_PER_FILE, bytes + size);
        }
        items.len()
    }
}

/// Whether one writer would have ended an output between two neighbouring parts.
pub fn seam_holds(before: &Receipt, after: &Receipt, cap: u64) -> bool {
    let (Some(left), Some(right)) = (before.units.last(), after.units.first()) else {
        return false;
    };
    let first = after.outputs().next().and_then(|o| o.members.first());
    let full = (before.outputs().last().zip(first))
        .is_some_and(|(output, next)| output.version.size + next.length > cap);
    !is_exact(&left.kind) || full && left.kind == right.kind
}

/// Notes what the sources of a part, `items`, took up.
pub fn learn(receipt: &Receipt, items: &[Item], lengths: &mut HashMap<FileId, u64>) {
    lengths.extend(items.iter().map(|item| (item.file, 0)));
    for member in receipt.outputs().flat_map(|output| &output.members) {
        *lengths.entry(items[member.file as usize].file).or_default() += member.length;
    }
}
