//! Stretches of bzip2 that can be put end to end in one stream. Its blocks end on any bit.

use super::compress;
use crate::Result;
use crate::format::Codec;

const END_MAGIC: u64 = 0x1772_4538_5090;
/// The magic and the checksum that end a stream.
pub const END_BITS: u64 = 48 + 32;
/// `BZh` and the level.
const HEADER_BYTES: usize = 4;

/// Blocks without a stream's header and end.
#[derive(Clone, Default)]
pub struct Blocks {
    /// The unused bits of the last byte are zero.
    pub bytes: Vec<u8>,
    pub bits: u64,
    pub count: u32,
    /// Their checksums, combined as a stream's end has them.
    pub crc: u32,
}

impl Blocks {
    pub fn of(level: i32, content: &[u8]) -> Result<Self> {
        let mut blocks = Self::default();
        // A little less than a block holds, since runs of four bytes take five there.
        (content.chunks(level as usize * 99_000)).try_for_each(|part| blocks.add(level, part))?;
        Ok(blocks)
    }

    fn add(&mut self, level: i32, content: &[u8]) -> Result<()> {
        let stream = compress(Codec::Bzip2, Some(level), content)?;
        let last = stream.last_chunk().copied().map_or(0, u128::from_be_bytes);
        let is_end = |padding: &u64| (last >> (padding + 32)) as u64 & ((1 << 48) - 1) == END_MAGIC;
        let padding = (0..8).find(is_end).expect("a stream has its end");
        let crc = (last >> padding) as u32;
        let body = &stream[HEADER_BYTES..];
        // Only in a stream of one block is the checksum that of the first, which follows its magic.
        if body[6..10] != crc.to_be_bytes() {
            let (front, back) = content.split_at(content.len() / 2);
            return self.add(level, front).and_then(|()| self.add(level, back));
        }
        self.push(body, body.len() as u64 * 8 - padding - END_BITS);
        (self.count, self.crc) = (self.count + 1, self.crc.rotate_left(1) ^ crc);
        Ok(())
    }

    /// Appends the first `bits` bits of `bytes`.
    pub fn push(&mut self, bytes: &[u8], bits: u64) {
        let (bytes, used) = (&bytes[..bits.div_ceil(8) as usize], self.bits % 8);
        let mut carry = if used > 0 { self.bytes.pop() } else { None }.unwrap_or(0);
        self.bytes.extend(bytes.iter().map(|&byte| {
            let [high, low] = (u16::from(byte) << (8 - used)).to_be_bytes();
            high | std::mem::replace(&mut carry, low)
        }));
        self.bytes.push(carry);
        self.bits += bits;
        self.bytes.truncate(self.bits.div_ceil(8) as usize);
        if let (Some(last), used @ 1..) = (self.bytes.last_mut(), self.bits % 8) {
            *last &= 0xff << (8 - used);
        }
    }

    /// Takes out the bytes that are complete.
    pub fn drain(&mut self) -> Vec<u8> {
        let unfinished = self.bytes.split_off((self.bits / 8) as usize);
        self.bits %= 8;
        std::mem::replace(&mut self.bytes, unfinished)
    }

    /// What is left of the stream, with its end.
    pub fn end(mut self) -> Vec<u8> {
        let end = [&END_MAGIC.to_be_bytes()[2..], &self.crc.to_be_bytes()].concat();
        self.push(&end, END_BITS);
        self.bytes
    }
}
