//! The encoding of levels and dictionary indices: runs of one number, or of bit-packed ones.
//! The `parquet` crate keeps its own to itself.

use prost::encoding::encode_varint;

use crate::Result;
use crate::format::records::cursor::{self, varint};
use crate::format::records::damaged;

/// Runs are written in blocks of this many numbers, which is how readers unpack them fastest.
const BLOCK: usize = 32;
/// The most blocks in a packed run, which parquet-java's reader unpacks as a whole.
const MOST_BLOCKS: usize = 64;

/// How many bits numbers up to `highest` take.
pub fn width_of(highest: u32) -> usize {
    highest.max(1).ilog2() as usize + 1
}

#[derive(Clone, Copy)]
enum Run<'a> {
    Repeated(u32),
    /// With the bit at which the next number starts.
    Packed(&'a [u8], usize),
}

pub struct Decoder<'a> {
    rest: &'a [u8],
    width: usize,
    run: Run<'a>,
    /// How many numbers the run still has.
    left: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(runs: &'a [u8], width: usize) -> Result<Self> {
        if width > 32 {
            return Err(damaged("a page's numbers are wider than 32 bits"));
        }
        Ok(Self {
            rest: runs,
            width,
            run: Run::Repeated(0),
            left: 0,
        })
    }

    fn start_run(&mut self) -> Result<()> {
        let header = varint(&mut self.rest)?;
        let count = usize::try_from(header >> 1).unwrap_or(usize::MAX);
        if header & 1 == 0 || self.width == 0 {
            let bytes = cursor::bytes(&mut self.rest, self.width.div_ceil(8) as u64)?;
            let number = bytes
                .iter()
                .rfold(0, |number, &byte| number << 8 | u32::from(byte));
            let per_count = if header & 1 == 0 { 1 } else { 8 };
            (self.run, self.left) = (Run::Repeated(number), count.saturating_mul(per_count));
            return Ok(());
        }
        // Some writers leave out the padding of the last group.
        let length = count.saturating_mul(self.width).min(self.rest.len());
        (self.run, self.left) = (Run::Packed(self.rest, 0), length * 8 / self.width);
        self.rest = &self.rest[length..];
        Ok(())
    }

    /// Replaces what `numbers` holds with the next `count`.
    pub fn read(&mut self, count: usize, numbers: &mut Vec<u32>) -> Result<()> {
        numbers.clear();
        while numbers.len() < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let (taken, width) = (self.left.min(count - numbers.len()), self.width);
            match &mut self.run {
                Run::Repeated(number) => numbers.resize(numbers.len() + taken, *number),
                Run::Packed(bytes, bit) => {
                    unpack(bytes, *bit, width, taken, numbers);
                    *bit += taken * width;
                }
            }
            self.left -= taken;
        }
        Ok(())
    }
}

/// Appends the `count` numbers that start at bit `first`.
fn unpack(bytes: &[u8], mut first: usize, width: usize, mut count: usize, numbers: &mut Vec<u32>) {
    let mask = (1u64 << width) - 1;
    let word = |bit: usize| word_at(bytes, bit / 8) >> (bit % 8);
    // Levels are so narrow that one word has eight of them.
    while width < 8 && count >= 8 {
        let word = word(first);
        let eight: [_; 8] = std::array::from_fn(|at| (word >> (at * width) & mask) as u32);
        numbers.extend_from_slice(&eight);
        (first, count) = (first + 8 * width, count - 8);
    }
    numbers.extend((0..count).map(|at| (word(first + at * width) & mask) as u32));
}

/// The eight bytes from `at` on, with zeros past the end.
fn word_at(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes[at..]
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

pub fn encode(mut numbers: &[u32], width: usize, out: &mut Vec<u8>) {
    let is_all = |block: &[u32], number| block.iter().fold(0, |bits, n| bits | (n ^ number)) == 0;
    while let Some(&first) = numbers.first() {
        let blocks = numbers.chunks(BLOCK);
        let run;
        let uniform = blocks.clone().take_while(|block| is_all(block, first));
        if let count @ 1.. = uniform.map(<[_]>::len).sum() {
            (run, numbers) = numbers.split_at(count);
            encode_varint((run.len() as u64) << 1, out);
            out.extend(&first.to_le_bytes()[..width.div_ceil(8)]);
        } else {
            let mixed = blocks.take_while(|block| !is_all(block, block[0]));
            (run, numbers) = numbers.split_at(mixed.take(MOST_BLOCKS).map(<[_]>::len).sum());
            let groups = run.len().div_ceil(8);
            encode_varint((groups as u64) << 1 | 1, out);
            let end = out.len() + groups * width;
            pack(run, width, out);
            out.resize(end, 0);
        }
    }
}

/// It may add a few zeros.
fn pack(numbers: &[u32], width: usize, out: &mut Vec<u8>) {
    let (mut word, mut bits) = (0u64, 0);
    for &number in numbers {
        word |= u64::from(number) << bits;
        bits += width;
        if bits >= 32 {
            out.extend_from_slice(&(word as u32).to_le_bytes());
            (word, bits) = (word >> 32, bits - 32);
        }
    }
    out.extend_from_slice(&word.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_specifications_example_is_packed_as_it_says() {
        let mut encoded = Vec::new();
        encode(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut encoded);
        assert_eq!(encoded, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    #[test]
    fn numbers_of_any_width_come_back_in_any_batches() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in 1..=32 {
            let mut numbers = Vec::new();
            for _ in 0..rng.usize(1..900) {
                let count = if rng.u8(..40) == 0 {
                    rng.usize(..200)
                } else {
                    1
                };
                numbers.extend(std::iter::repeat_n(rng.u32(..) >> (32 - width), count));
            }
            let (mut encoded, mut batch) = (Vec::new(), Vec::new());
            encode(&numbers, width, &mut encoded);
            let mut decoder = Decoder::new(&encoded, width).unwrap();
            for expected in numbers.chunks(rng.usize(1..300)) {
                decoder.read(expected.len(), &mut batch).unwrap();
                assert_eq!(batch, expected);
            }
            assert!(decoder.read(8, &mut batch).is_err());
        }
    }
}
