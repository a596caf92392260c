//! Deciding which files share an output. Nothing here does I/O.

mod bins;
mod compaction;
mod group;
mod item;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use bins::is_full;
pub use compaction::worth_compacting;
pub use group::{Group, Grouper, IfTaken, Layout, Route, Router, Target};
pub use item::Item;

use crate::format::{Format, Kind};
use crate::scan::Listing;
use bins::{Packing, Sizes};

/// How many outputs files of these sizes make, at best.
pub fn fewest_outputs(sizes: &[u64], cap: u64) -> u64 {
    let (ordered, cuts) = (false, true);
    divide(sizes, 0, Limits { cap, ordered, cuts }).outputs
}

/// The longest terminator that a text file can gain.
const TERMINATOR: u64 = 2;

/// Sources to write in order. Tasks do not depend on each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub target: Arc<Target>,
    pub kind: Kind,
    /// Whether every source has been read once and found to be of `kind`. Otherwise the task takes
    /// the kind of its first source, and those of another are planned again.
    pub confirmed: bool,
    pub items: Vec<Item>,
    /// Whether a source that does not fit starts another output. Otherwise it is planned again.
    pub spills: bool,
}

/// What the plan must respect.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// `u64::MAX` for none.
    pub cap: u64,
    /// Keep the order across outputs even if that costs some.
    pub ordered: bool,
    /// Whether files over the cap are cut.
    pub cuts: bool,
}

/// Divides a group into tasks that make as few outputs as we can find.
pub fn tasks(group: Group, listing: &Listing, limits: Limits) -> Vec<Task> {
    let sizes: Vec<_> = group.items.iter().map(|item| item.size(listing)).collect();
    let padding = match group.kind.format {
        Format::Raw | Format::Har => 0,
        _ => TERMINATOR,
    };
    let bins = group
        .predictable
        .then(|| divide(&sizes, padding, limits).bins);
    let task = |items, spills| Task {
        target: group.target.clone(),
        kind: group.kind.clone(),
        confirmed: group.confirmed,
        items,
        spills,
    };
    let Some(bins) = bins.filter(|bins| bins.len() > 1) else {
        return vec![task(group.items, true)];
    };
    let of_bin = |bin: Vec<u32>| {
        let any_cut = bin.iter().any(|&index| sizes[index as usize] > limits.cap);
        let items = bin.iter().map(|&index| group.items[index as usize]);
        task(items.collect(), limits.ordered || any_cut)
    };
    bins.into_iter().map(of_bin).collect()
}

/// A single bin, however full, stands for one stream that the writer divides as it goes.
fn divide(sizes: &[u64], padding: u64, limits: Limits) -> Packing {
    let exact = Sizes {
        sizes,
        cap: limits.cap,
        padding: 0,
        cuts: limits.cuts,
    };
    let padded = Sizes { padding, ..exact };
    let in_order = exact.next_fit();
    let stream = |outputs| Packing {
        bins: vec![(0..sizes.len() as u32).collect()],
        outputs,
    };
    if in_order.bins.len() == 1 {
        return stream(in_order.outputs);
    }
    // In a job of hundreds of outputs, independent tasks are worth one output in two hundred.
    let as_few = |padded: &Packing, exact: &Packing| padded.outputs <= exact.outputs * 201 / 200;

    if !limits.ordered && in_order.outputs > exact.lower_bound() {
        let reordered = exact.best_fit_decreasing();
        if reordered.outputs < in_order.outputs {
            let roomy = padded.best_fit_decreasing();
            return if roomy.outputs <= reordered.outputs {
                roomy
            } else {
                reordered
            };
        }
    }
    // Room for terminators makes the bins independent. Files cut to fit the cap exactly have none.
    let first_bin = in_order.bins[0].iter().map(|&index| sizes[index as usize]);
    let exact_fit = first_bin.sum::<u64>() == limits.cap && padded.padding > 0;
    let roomy = padded.next_fit();
    if as_few(&roomy, &in_order) && !exact_fit {
        roomy
    } else {
        stream(in_order.outputs)
    }
}
