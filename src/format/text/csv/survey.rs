//! The fast way through ordinary CSV: 64 bytes at a time, as bit masks.
//!
//! Where every quote opens a cell, closes one or is doubled, a byte is inside quotes exactly if an
//! odd number of them precede it. Anything else is left to [`walk`](super::rows::walk).

use wide::u8x16;

use super::quotes::Dialect;
use super::whole_rows::Rows;
use crate::format::LineEnd;

#[derive(Debug)]
pub struct Survey {
    pub rows: Rows,
    /// The text ends inside quotes.
    pub open: bool,
    /// Every ended row is known to have the expected number of cells.
    pub is_even: bool,
}

/// What `text` is like, if it is ordinary. Its rows should have `width` cells.
pub fn survey(text: &[u8], dialect: Dialect, width: usize) -> Option<Survey> {
    let mut state = State {
        separator: dialect.separator,
        separators_per_row: width.saturating_sub(1) as u32,
        cell_start: 1,
        ..State::default()
    };
    let has_quotes = !dialect.unquoted && memchr::memchr(b'"', text).is_some();
    let has_cr = memchr::memchr(b'\r', text).is_some();
    let (blocks, rest) = text.as_chunks::<64>();
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&padded]).enumerate() {
        state.step(block, index * 64, has_quotes, has_cr);
    }
    let ending = match state {
        State { unusual: 1.., .. } => return None,
        State { any_cr: 0, .. } => LineEnd::Lf,
        State { unpaired: 0, .. } => LineEnd::Crlf,
        _ => return None,
    };
    let rows = Rows {
        length: state.length,
        dialect,
        ending: Some(ending),
    };
    Some(Survey {
        rows,
        open: state.inside != 0,
        is_even: state.uneven == 0,
    })
}

#[derive(Default)]
struct State {
    separator: u8,
    separators_per_row: u32,
    length: usize,
    /// How many the row in hand has had so far.
    separators: u32,
    /// All ones if the block starts inside quotes.
    inside: u64,
    // What the last byte of the block before was, in the lowest bit.
    cell_start: u64,
    after_backslash: u64,
    after_cr: u64,
    // Not zero once it has been seen.
    unusual: u64,
    any_cr: u64,
    unpaired: u64,
    uneven: u32,
}

impl State {
    fn step(&mut self, block: &[u8; 64], offset: usize, has_quotes: bool, has_cr: bool) {
        let (mut separators, mut lf) = (mask(block, self.separator), mask(block, b'\n'));
        let mut cr = if has_cr { mask(block, b'\r') } else { 0 };
        if has_quotes {
            let quotes = mask(block, b'"');
            let inside = running_parity(quotes) ^ self.inside;
            self.inside = 0u64.wrapping_sub(inside >> 63);
            let may_open = following(separators | lf | cr | quotes, &mut self.cell_start);
            let escaped = following(mask(block, b'\\'), &mut self.after_backslash);
            self.unusual |= quotes & (inside & !may_open | escaped);
            (separators, lf, cr) = (separators & !inside, lf & !inside, cr & !inside);
        }
        self.any_cr |= cr;
        self.unpaired |= lf ^ following(cr, &mut self.after_cr);
        if lf != 0 {
            self.length = offset + 64 - lf.leading_zeros() as usize;
        }
        while lf != 0 {
            let row = lf ^ (lf - 1);
            let count = std::mem::take(&mut self.separators) + (separators & row).count_ones();
            self.uneven |= count ^ self.separators_per_row;
            (separators, lf) = (separators & !row, lf & !row);
        }
        self.separators += separators.count_ones();
    }
}

#[inline]
fn mask(block: &[u8; 64], byte: u8) -> u64 {
    let lanes = block.as_chunks::<16>().0.iter().rev();
    lanes.fold(0, |mask, lane| {
        mask << 16
            | u64::from(
                u8x16::from_array(*lane)
                    .simd_eq(u8x16::splat(byte))
                    .to_bitmask(),
            )
    })
}

/// The bytes that follow those of `mask`.
fn following(mask: u64, carry: &mut u64) -> u64 {
    mask << 1 | std::mem::replace(carry, mask >> 63)
}

fn running_parity(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(mask, |m, by| m ^ m << by)
}

#[cfg(test)]
mod tests {
    use super::super::rows::walk;
    use super::{Dialect, survey};

    #[test]
    fn the_survey_agrees_with_the_walk_or_declines() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut answered = 0;
        for _ in 0..5000 {
            let end = random.choice(["\n", "\r\n"]).unwrap();
            let usual = ["abc,", "\"a\nb\",", "\"x\"\"\r\",", "\"\",", ",", "é,", end];
            let mut text = String::new();
            for _ in 0..random.usize(..60) {
                text += match random.u8(..40) {
                    0 => random.choice(["\"", "\\", "\r", "\n", "a"]).unwrap(),
                    _ => random.choice(usual).unwrap(),
                };
            }
            let (bytes, width) = (text.as_bytes(), random.usize(1..4));
            if let Some(found) = survey(bytes, Dialect::of(&[], b','), width) {
                let walked = walk(bytes, Dialect::of(bytes, b','));
                assert_eq!(
                    (found.rows, found.open),
                    (walked.rows, walked.open),
                    "{text:?}"
                );
                let (dialect, mut start) = (walked.rows.dialect, 0);
                let is_even = dialect.row_ends(bytes).all(|end| {
                    let row = &bytes[std::mem::replace(&mut start, end.next())..end.at];
                    dialect.count_cells(row) == width
                });
                assert_eq!(found.is_even, is_even, "{text:?}");
                answered += 1;
            }
        }
        assert!(answered > 2500, "{answered}");
    }
}
