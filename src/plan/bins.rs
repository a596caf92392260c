//! Bin packing, on sizes alone.

use std::collections::BTreeSet;

/// An output that is this full, in percent, needs nothing more.
const FULL: u128 = 95;

pub fn is_full(size: u64, cap: u64) -> bool {
    u128::from(size) * 100 >= u128::from(cap) * FULL
}

/// Indexes into the sizes, ascending.
pub type Bin = Vec<u32>;

/// Bins, and the number of outputs that they make: a file over the cap makes several.
pub struct Packing {
    pub bins: Vec<Bin>,
    pub outputs: u64,
}

/// What to pack.
#[derive(Clone, Copy)]
pub struct Sizes<'a> {
    pub sizes: &'a [u64],
    pub cap: u64,
    /// Added to each size, for a terminator that the file may turn out to need.
    pub padding: u64,
    /// Whether a file over the cap is cut, so that it fills the output before it.
    pub cuts: bool,
}

impl Sizes<'_> {
    fn padded(&self, size: u64) -> u64 {
        match size {
            0 => 0,
            _ => (size + self.padding).min(self.cap.max(size)),
        }
    }

    fn is_cut(&self, size: u64) -> bool {
        self.cuts && size > self.cap
    }

    /// Fills one bin after another, keeping the order.
    pub fn next_fit(&self) -> Packing {
        self.in_order(0..self.sizes.len() as u32)
    }

    fn in_order(&self, indexes: impl IntoIterator<Item = u32>) -> Packing {
        let (mut bins, mut outputs) = (Vec::<Bin>::new(), 0);
        let (mut used, mut has_cut) = (0u64, false);
        for index in indexes {
            let size = self.padded(self.sizes[index as usize]);
            // Where cuts fall is not known exactly, so an output that is nearly full may overflow.
            let is_uncertain = has_cut && self.cap - used.min(self.cap) < self.cap / 200;
            let fills_up = self.is_cut(size) && (!is_full(used, self.cap) || is_uncertain);
            match bins.last_mut() {
                Some(bin) if fills_up || used.saturating_add(size) <= self.cap => bin.push(index),
                _ => {
                    bins.push(vec![index]);
                    (outputs, used, has_cut) = (outputs + 1, 0, false);
                }
            }
            used += size;
            if self.is_cut(size) {
                let filled = (used - 1) / self.cap;
                (outputs, used, has_cut) = (outputs + filled, used - filled * self.cap, true);
            }
        }
        Packing { bins, outputs }
    }

    /// Puts each file, largest first, where it leaves the least room. Files that are cut follow
    /// each other, with the emptiest bin's among them if that saves an output.
    pub fn best_fit_decreasing(&self) -> Packing {
        let size = |index: &u32| self.padded(self.sizes[*index as usize]);
        let (cut, mut order): (Bin, Bin) =
            (0..self.sizes.len() as u32).partition(|i| self.is_cut(size(i)));
        order.sort_by_key(|&index| std::cmp::Reverse(self.sizes[index as usize]));
        let mut bins = Vec::<Bin>::new();
        let mut rooms = BTreeSet::<(u64, usize)>::new();
        for index in order {
            let tightest = rooms.range((size(&index), 0)..).next().copied();
            let (room, bin) = tightest.unwrap_or_else(|| {
                bins.push(Vec::new());
                (self.cap, bins.len() - 1)
            });
            rooms.remove(&(room, bin));
            rooms.extend(room.checked_sub(size(&index)).map(|room| (room, bin)));
            bins[bin].push(index);
        }
        bins.iter_mut().for_each(|bin| bin.sort_unstable());
        let mut chain = self.in_order(cut.iter().copied());
        if let Some(&(_, emptiest)) = rooms.last().filter(|_| !cut.is_empty()) {
            let mut joined = [&cut[..], &bins[emptiest]].concat();
            joined.sort_unstable();
            let joined = self.in_order(joined);
            if joined.outputs <= chain.outputs {
                bins.remove(emptiest);
                chain = joined;
            }
        }
        let outputs = bins.len() as u64 + chain.outputs;
        bins.extend(chain.bins);
        bins.sort_unstable_by_key(|bin| bin[0]);
        Packing { bins, outputs }
    }

    /// No packing has fewer outputs than this.
    pub fn lower_bound(&self) -> u64 {
        self.sizes.iter().sum::<u64>().div_ceil(self.cap).max(1)
    }
}
