//! Bin packing, on sizes alone.

use std::collections::BTreeSet;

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
    /// Whether a file over the cap is cut, so that others can follow its last part.
    pub cuts: bool,
}

impl Sizes<'_> {
    fn padded(&self, size: u64) -> u64 {
        (size + self.padding).min(self.cap.max(size))
    }

    fn outputs_of(&self, size: u64) -> u64 {
        if self.cuts {
            size.div_ceil(self.cap).max(1)
        } else {
            1
        }
    }

    /// Fills one bin after another, keeping the order.
    pub fn next_fit(&self) -> Packing {
        let (mut bins, mut outputs) = (Vec::<Bin>::new(), 0);
        let mut room = 0;
        for (index, &size) in (0..).zip(self.sizes) {
            let size = self.padded(size);
            match bins.last_mut() {
                Some(bin) if size <= room => {
                    bin.push(index);
                    room -= size;
                }
                _ => {
                    bins.push(vec![index]);
                    outputs += self.outputs_of(size);
                    room = (self.outputs_of(size).saturating_mul(self.cap)).saturating_sub(size);
                }
            }
        }
        Packing { bins, outputs }
    }

    /// Puts each file, largest first, where it leaves the least room.
    pub fn best_fit_decreasing(&self) -> Packing {
        let mut order: Vec<u32> = (0..self.sizes.len() as u32).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(self.sizes[index as usize]));
        let (mut bins, mut outputs) = (Vec::<Bin>::new(), 0);
        let mut rooms = BTreeSet::<(u64, usize)>::new();
        for index in order {
            let size = self.padded(self.sizes[index as usize]);
            let tightest = rooms.range((size, 0)..).next().copied();
            let (room, bin) = tightest.unwrap_or_else(|| {
                bins.push(Vec::new());
                outputs += self.outputs_of(size);
                (self.cap, bins.len() - 1)
            });
            rooms.remove(&(room, bin));
            rooms.extend(room.checked_sub(size).map(|room| (room, bin)));
            bins[bin].push(index);
        }
        bins.iter_mut().for_each(|bin| bin.sort_unstable());
        bins.sort_unstable_by_key(|bin| bin[0]);
        Packing { bins, outputs }
    }

    /// No packing has fewer outputs than this.
    pub fn lower_bound(&self) -> u64 {
        self.sizes.iter().sum::<u64>().div_ceil(self.cap).max(1)
    }
}
