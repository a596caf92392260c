//! Telling whether a file starts with bytes that were read earlier.

use std::io::{BufRead, BufReader, Read};

use crate::Result;
use crate::format::codec::Decoder;
use crate::format::{CHUNK, Codec, Input};

/// Up to this size, reading all of a file's start again costs next to nothing.
pub const SAMPLED_ABOVE: u64 = 4 << 20;
/// A sample is this many stretches of this length, evenly spread from the first byte to the last.
const SAMPLE: (u64, u64) = (5, 8 << 10);

/// All the bytes of a file, at the time when it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint {
    pub size: u64,
    pub crc32: u32,
    /// The [`sample`] of a large file, with which its growth costs only its new bytes.
    pub sample: Option<u32>,
}

/// The CRC-32 of a few stretches of the first `size` bytes.
pub fn sample(input: &Input, size: u64) -> Result<u32> {
    let (count, length) = (SAMPLE.0, SAMPLE.1.min(size));
    let mut hasher = crc32fast::Hasher::new();
    for before_end in (0..count)
        .rev()
        .map(|at| (size - length) / (count - 1) * at)
    {
        let end = size - before_end;
        hasher.update(&input.read(end - length..end)?);
    }
    Ok(hasher.finalize())
}

impl Fingerprint {
    /// Whether `input` starts with these bytes.
    pub fn starts(&self, input: &Input) -> Result<bool> {
        if input.size() < self.size {
            return Ok(false);
        }
        let Some(expected) = self.sample else {
            return Ok(input.crc_of_start(self.size)? == self.crc32);
        };
        let is_same = sample(input, self.size)? == expected;
        if is_same {
            input.assume_start(self.size, self.crc32);
        }
        Ok(is_same)
    }
}

/// For each of `starts`, whose sizes ascend: if the decompressed content of `input` begins with
/// it, the content's size, counted up to one byte beyond it.
pub fn starts_of_content(
    input: &Input,
    codec: Codec,
    starts: &[Fingerprint],
) -> Result<Vec<Option<u64>>> {
    let mut content = BufReader::new(Decoder::new(codec, input.stream(0)));
    let (mut hasher, mut at, mut chunk) = (crc32fast::Hasher::new(), 0, Vec::new());
    let mut found = Vec::new();
    for start in starts {
        while at < start.size {
            chunk.clear();
            let wanted = (start.size - at).min(CHUNK);
            if content.by_ref().take(wanted).read_to_end(&mut chunk)? == 0 {
                break;
            }
            hasher.update(&chunk);
            at += chunk.len() as u64;
        }
        let has_more = !content.fill_buf()?.is_empty();
        let is_same = (at, hasher.clone().finalize()) == (start.size, start.crc32);
        found.push(is_same.then_some(at + u64::from(has_more)));
    }
    Ok(found)
}
