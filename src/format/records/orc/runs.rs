//! ORC's run-length encodings of bytes, booleans and integers.

use crate::format::records::cursor::{self, varint, zigzag};
use crate::format::records::damaged;
use crate::{Error, Result};

/// The widths in bits that a five-bit code stands for.
const WIDTHS: [u32; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28,
    30, 32, 40, 48, 56, 64,
];

fn impossible() -> Error {
    damaged("a run of integers is impossible")
}

/// Calls `each` with the first `count` bytes of a stream.
pub fn bytes(mut from: &[u8], mut count: u64, mut each: impl FnMut(u8)) -> Result<()> {
    while count > 0 {
        let [header] = cursor::array(&mut from)?;
        let length = run_length(header).min(count);
        if header < 0x80 {
            let [value] = cursor::array(&mut from)?;
            (0..length).for_each(|_| each(value));
        } else {
            (cursor::bytes(&mut from, length)?.iter()).for_each(|&value| each(value));
        }
        count -= length;
    }
    Ok(())
}

/// Below 128 a header counts repeats, and from there on literals.
fn run_length(header: u8) -> u64 {
    match header {
        ..0x80 => u64::from(header) + 3,
        _ => 256 - u64::from(header),
    }
}

/// How many of the first `count` booleans of a stream are true.
pub fn trues(from: &[u8], count: u64) -> Result<u64> {
    let (mut left, mut trues) = (count, 0);
    bytes(from, count.div_ceil(8), |byte| {
        let bits = left.min(8);
        trues += u64::from((byte >> (8 - bits)).count_ones());
        left -= bits;
    })?;
    Ok(trues)
}

/// A stream of integers. Signed ones come as they are stored, and are only good for counting.
pub struct Integers<'a> {
    from: &'a [u8],
    is_version_2: bool,
    run: Vec<u64>,
}

impl<'a> Integers<'a> {
    pub fn new(from: &'a [u8], is_version_2: bool) -> Self {
        Self {
            from,
            is_version_2,
            run: Vec::new(),
        }
    }

    /// Calls `each` with the first `count` integers, a run at a time.
    pub fn read(
        mut self,
        mut count: u64,
        mut each: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        while count > 0 {
            self.run.clear();
            match self.is_version_2 {
                true => self.run_of_version_2()?,
                false => self.run_of_version_1()?,
            }
            self.run.truncate(count.min(512) as usize);
            count -= self.run.len() as u64;
            each(&self.run)?;
        }
        Ok(())
    }

    fn run_of_version_1(&mut self) -> Result<()> {
        let [header] = cursor::array(&mut self.from)?;
        if header < 0x80 {
            let [step] = cursor::array(&mut self.from)?;
            let base = varint(&mut self.from)?;
            self.push_steps(base, (step as i8).into(), run_length(header));
        } else {
            for _ in 0..run_length(header) {
                self.run.push(varint(&mut self.from)?);
            }
        }
        Ok(())
    }

    fn push_steps(&mut self, base: u64, step: i64, length: u64) {
        let value = |index: u64| base.wrapping_add(index.wrapping_mul(step as u64));
        self.run.extend((0..length).map(value));
    }

    fn run_of_version_2(&mut self) -> Result<()> {
        let [header] = cursor::array(&mut self.from)?;
        if header >> 6 == 0 {
            let value = self.big_endian((header >> 3) + 1)?;
            self.push_steps(value, 0, u64::from(header & 7) + 3);
            return Ok(());
        }
        let [low] = cursor::array(&mut self.from)?;
        let (code, length) = (
            header >> 1 & 31,
            u64::from(u16::from_be_bytes([header & 1, low])) + 1,
        );
        let width = WIDTHS[usize::from(code)];
        match header >> 6 {
            1 => unpack(&mut self.from, width, length, &mut self.run),
            2 => self.patched(width, length),
            _ => self.deltas((code > 0).then_some(width), length),
        }
    }

    fn big_endian(&mut self, length: u8) -> Result<u64> {
        let digits = cursor::bytes(&mut self.from, length.into())?;
        Ok(digits.iter().fold(0, |n, &digit| n << 8 | u64::from(digit)))
    }

    /// Offsets from a base, and a list of the high bits that a few of them have.
    fn patched(&mut self, width: u32, length: u64) -> Result<()> {
        let [third, fourth] = cursor::array(&mut self.from)?;
        let (base_bytes, patch_width) = ((third >> 5) + 1, WIDTHS[usize::from(third & 31)]);
        let (gap_width, patch_count) = (u32::from(fourth >> 5) + 1, fourth & 31);
        let (base, sign) = (self.big_endian(base_bytes)?, 1 << (base_bytes * 8 - 1));
        let base = if base & sign == 0 {
            base
        } else {
            (base ^ sign).wrapping_neg()
        };
        unpack(&mut self.from, width, length, &mut self.run)?;

        let entry_width = WIDTHS.into_iter().find(|&w| w >= patch_width + gap_width);
        let entry_width = entry_width
            .filter(|_| patch_count > 0)
            .ok_or_else(impossible)?;
        let (mut entries, mut index) = (Vec::new(), 0);
        unpack(
            &mut self.from,
            entry_width,
            patch_count.into(),
            &mut entries,
        )?;
        for entry in entries {
            index += (entry >> patch_width) as usize;
            let patch = entry & ((1 << patch_width) - 1);
            *self.run.get_mut(index).ok_or_else(impossible)? |= patch.unbounded_shl(width);
        }
        (self.run.iter_mut()).for_each(|value| *value = value.wrapping_add(base));
        Ok(())
    }

    /// With no `width`, every step is the first.
    fn deltas(&mut self, width: Option<u32>, length: u64) -> Result<()> {
        let (base, step) = (varint(&mut self.from)?, zigzag(&mut self.from)?);
        let Some(width) = width else {
            self.push_steps(base, step, length);
            return Ok(());
        };
        self.push_steps(base, step, 2);
        let rest = length.checked_sub(2).ok_or_else(impossible)?;
        unpack(&mut self.from, width, rest, &mut self.run)?;
        for index in 2..self.run.len() {
            let delta = if step < 0 {
                self.run[index].wrapping_neg()
            } else {
                self.run[index]
            };
            self.run[index] = self.run[index - 1].wrapping_add(delta);
        }
        Ok(())
    }
}

/// Takes `count` integers of `width` bits, highest bit first.
fn unpack(from: &mut &[u8], width: u32, count: u64, into: &mut Vec<u64>) -> Result<()> {
    let mut bytes = cursor::bytes(from, (count * u64::from(width)).div_ceil(8))?.iter();
    // A width over 32 is whole bytes, so no more than 64 bits are ever held.
    let (mut held, mut bits) = (0u64, 0);
    into.extend((0..count).map(|_| {
        while bits < width {
            held = held << 8 | u64::from(*bytes.next().unwrap_or(&0));
            bits += 8;
        }
        bits -= width;
        held >> bits & u64::MAX >> (64 - width)
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(hex: &str, is_version_2: bool, count: u64) -> Result<Vec<u64>> {
        let byte = |digits| u8::from_str_radix(digits, 16).unwrap();
        let (stream, mut all): (Vec<_>, _) = (hex.split(' ').map(byte).collect(), Vec::new());
        let keep = |run: &[u64]| {
            all.extend(run);
            Ok(())
        };
        Integers::new(&stream, is_version_2).read(count, keep)?;
        Ok(all)
    }

    #[test]
    fn each_kind_of_run_gives_its_values() {
        assert_eq!(
            decoded("01 ff 09 fe 02 07", false, 6).unwrap(),
            [9, 8, 7, 6, 2, 7]
        );
        assert_eq!(decoded("08 01 02", true, 3).unwrap(), [258; 3]);
        assert_eq!(decoded("46 02 1f 30", true, 3).unwrap(), [1, 15, 3]);
        assert_eq!(decoded("c6 03 0a 01 23", true, 4).unwrap(), [10, 9, 7, 4]);
        assert_eq!(decoded("86 01 03 01 05 12 b8", true, 2).unwrap(), [6, 119]);
    }

    #[test]
    fn a_stream_with_too_few_values_is_damaged() {
        assert!(decoded("08 01 02", true, 4).is_err());
    }
}
