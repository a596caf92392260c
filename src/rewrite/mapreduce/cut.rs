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
    let (Some(left), Some(right)) = (before.results.last(), after.results.first()) else {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Codec, Format};
    use crate::scan::File;
    use crate::storage::{Access, Principal, Version};

    const MB: u64 = 1 << 20;

    /// The lengths of the parts of one stream of 1,000 files of 1 MB, for five maps.
    fn cut(kind: Kind, cap: u64, extents: &[(u64, usize)]) -> Vec<usize> {
        let file = |id| File {
            dir: 0,
            name: Box::default(),
            version: Version {
                size: MB,
                id,
                ..Version::default()
            },
            access: Access {
                mode: 0o644,
                owner: Principal::Id(0),
                group: Principal::Id(0),
                acl: None,
            }
            .into(),
            has_sidecar: false,
            selected: crate::scan::Selected::Yes,
            rank: 0,
            replicas: 0,
        };
        let listing = Listing {
            files: (0..1000).map(file).collect(),
            ..Listing::default()
        };
        let task = Task {
            target: Default::default(),
            kind,
            confirmed: false,
            items: listing.ids().map(Item::whole).collect(),
            spills: true,
        };
        let cutter = Cutter {
            listing: &listing,
            cap,
            share: share(work(&task.items, &listing), 5),
            extents: &extents.iter().copied().collect(),
            lengths: &HashMap::new(),
        };
        cutter.parts(&task, 0).iter().map(Range::len).collect()
    }

    fn gzip() -> Kind {
        Kind {
            codec: Codec::Gzip,
            ..Kind::plain(Format::Text)
        }
    }

    #[test]
    fn a_stream_of_unknown_size_gives_each_map_a_part() {
        assert_eq!(cut(gzip(), 8 * MB, &[]), [200; 5]);
        assert_eq!(cut(Kind::plain(Format::Parquet), 8 * MB, &[]), [200; 5]);
    }

    #[test]
    fn spreading_gives_way_to_full_outputs() {
        assert_eq!(cut(gzip(), 128 * MB, &[]), [512, 488]);
        assert_eq!(cut(gzip(), u64::MAX, &[]), [1000]);
    }

    #[test]
    fn plain_text_is_cut_between_outputs() {
        let parts = cut(Kind::plain(Format::Text), 64 * MB, &[]);
        assert_eq!(parts, [&[64; 15][..], &[40]].concat());
    }

    #[test]
    fn parts_that_are_done_already_keep_their_bounds() {
        assert_eq!(cut(gzip(), 8 * MB, &[(50, 700)]), [50, 700, 200, 50]);
    }
}
