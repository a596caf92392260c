//! The fast way through ordinary CSV: 64 bytes at a time, as bit masks.
//!
//! Where every quote opens a cell, closes one or is doubled, a byte is inside quotes exactly if an
//! odd number of them precede it. Anything else is left to [`walk`](super::quotes::walk).

use wide::u8x16;

use super::quotes::{Dialect, Rows};
use crate::format::LineEnd;

/// The rows of `text` and whether it ends inside quotes, if it is ordinary.
pub fn survey(text: &[u8], separator: u8) -> Option<(Rows, bool)> {
    let mut state = State {
        cell_start: 1,
        ..State::default()
    };
    if memchr::memchr2(b'"', b'\r', text).is_none() {
        state.length = memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
    } else {
        let (blocks, rest) = text.as_chunks::<64>();
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        for (index, block) in blocks.iter().chain([&padded]).enumerate() {
            state.step(block, index * 64, separator);
        }
    }
    let ending = match state {
        State { unusual: 1.., .. } => return None,
        State { any_cr: 0, .. } => LineEnd::Lf,
        State { unpaired: 0, .. } => LineEnd::Crlf,
        _ => return None,
    };
    let rows = Rows {
        length: state.length,
        dialect: Dialect {
            separator,
            backslash: false,
        },
        ending: Some(ending),
    };
    Some((rows, state.inside != 0))
}

#[derive(Default)]
struct State {
    length: usize,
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
}

impl State {
    fn step(&mut self, block: &[u8; 64], offset: usize, separator: u8) {
        let (quotes, lf, cr) = (mask(block, b'"'), mask(block, b'\n'), mask(block, b'\r'));
        let inside = running_parity(quotes) ^ self.inside;
        self.inside = 0u64.wrapping_sub(inside >> 63);

        let may_open = following(
            mask(block, separator) | lf | cr | quotes,
            &mut self.cell_start,
        );
        let escaped = following(mask(block, b'\\'), &mut self.after_backslash);
        self.unusual |= quotes & (inside & !may_open | escaped);

        let (lf, cr) = (lf & !inside, cr & !inside);
        self.any_cr |= cr;
        self.unpaired |= lf ^ following(cr, &mut self.after_cr);
        if lf != 0 {
            self.length = offset + 64 - lf.leading_zeros() as usize;
        }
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
    use super::super::quotes::walk;
    use super::survey;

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
            if let Some(found) = survey(text.as_bytes(), b',') {
                assert_eq!(found, walk(text.as_bytes(), b','), "{text:?}");
                answered += 1;
            }
        }
        assert!(answered > 2500, "{answered}");
    }
}
