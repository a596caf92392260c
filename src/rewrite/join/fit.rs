//! Finding how much more fits under the cap, when only encoding tells a size.

use super::encoder::OutputEncoder;
use crate::Result;
use crate::format::{Assembler, Block, Cut, Piece};

/// An encoded output this full, in percent, is not worth another try.
const FULL_ENOUGH: u128 = 97;

#[derive(Clone, Copy)]
pub struct Room<'a> {
    pub encoder: &'a OutputEncoder<'a>,
    pub assembler: &'a dyn Assembler,
    /// What the output holds so far.
    pub used: u64,
    pub cap: u64,
}

impl Room<'_> {
    pub fn holds(&self, block: &Block) -> bool {
        self.allows(self.assembler.size_with(block))
    }

    /// Even where there is no cap, an assembler can turn a block away.
    fn allows(&self, size: u64) -> bool {
        size <= self.cap && size < u64::MAX
    }

    fn is_full(&self, size: u64) -> bool {
        !self.encoder.merger.is_verbatim()
            && u128::from(size) * 100 >= u128::from(self.cap) * FULL_ENOUGH
    }

    /// The longest start of `pieces` that fits and stops at one of `ends`, as a number of `ends`
    /// and a block. `too_large` is the block of them all.
    pub fn longest_start(
        &self,
        pieces: &[Piece],
        ends: &[usize],
        too_large: &Block,
    ) -> Result<Option<(usize, Block)>> {
        let mut weights = vec![0];
        for (from, &to) in std::iter::once(&0).chain(ends).zip(ends) {
            let weight: usize = pieces[*from..to].iter().map(|p| p.data.len() + 1).sum();
            weights.push(weights[weights.len() - 1] + weight);
        }
        let (mut fits, mut fails) = (
            (0, self.used),
            (ends.len(), self.assembler.size_with(too_large)),
        );
        let mut best = None;
        for round in 0.. {
            if fits.0 + 1 >= fails.0 || self.is_full(fits.1) {
                break;
            }
            // Interpolation nearly always lands at once; halving bounds the cases where it does not.
            let share = (0.995 * self.cap as f64 - fits.1 as f64) / (fails.1 - fits.1) as f64;
            let weight =
                weights[fits.0] + (share * (weights[fails.0] - weights[fits.0]) as f64) as usize;
            let count = match round {
                0..3 => weights.partition_point(|&w| w <= weight) - 1,
                _ => fits.0.midpoint(fails.0),
            };
            let count = count.clamp(fits.0 + 1, fails.0 - 1);
            let block = self.encoder.encode(&pieces[..ends[count - 1]])?;
            let size = self.assembler.size_with(&block);
            if self.allows(size) {
                (fits, best) = ((count, size), Some((count, block)));
            } else {
                fails = (count, size);
            }
        }
        Ok(best)
    }

    /// Cuts `piece` so that its head fits, if any head does. Gives the head, its block and the tail.
    pub fn cut(
        &self,
        piece: &Piece,
        too_large: &Block,
        how: Cut,
    ) -> Result<Option<(Piece, Block, Piece)>> {
        let room = self.cap.saturating_sub(self.used) as f64;
        let (mut length, mut size) = (piece.data.len() as u64, self.assembler.size_with(too_large));
        loop {
            let limit = match self.encoder.merger.is_verbatim() {
                true => (length + piece.edits.added.len() as u64).saturating_sub(size - self.cap),
                false => (0.98 * length as f64 * room / (size - self.used) as f64) as u64,
            };
            let halves = self
                .encoder
                .merger
                .split(piece, limit.min(length.saturating_sub(1)), how);
            let Some((head, tail)) = halves.filter(|(head, _)| (head.data.len() as u64) < length)
            else {
                return Ok(None);
            };
            let block = self.encoder.encode(std::slice::from_ref(&head))?;
            if self.holds(&block) {
                return Ok(Some((head, block, tail)));
            }
            (length, size) = (head.data.len() as u64, self.assembler.size_with(&block));
        }
    }
}
