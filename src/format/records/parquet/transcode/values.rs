//! Values as the plain encoding stores them: `WIDTH` bytes each, or a length and that many bytes.

use std::hash::BuildHasher;

use bytes::Bytes;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::Result;
use crate::format::records::{check_utf8, cursor};

/// The `WIDTH` of strings.
pub const VARIABLE: usize = 0;
/// The bytes of a string's length.
pub const PREFIX: usize = 4;

#[derive(Default)]
pub struct Values<B, const WIDTH: usize> {
    pub bytes: B,
    /// Where each string starts.
    starts: Vec<u32>,
}

impl<B: AsRef<[u8]>, const WIDTH: usize> Values<B, WIDTH> {
    pub fn count(&self) -> usize {
        self.bytes
            .as_ref()
            .len()
            .checked_div(WIDTH)
            .unwrap_or(self.starts.len())
    }

    /// A string comes with its length.
    #[inline]
    pub fn get(&self, index: u32) -> &[u8] {
        let (bytes, index) = (self.bytes.as_ref(), index as usize);
        if WIDTH != VARIABLE {
            return &bytes[index * WIDTH..][..WIDTH];
        }
        let end = self
            .starts
            .get(index + 1)
            .map_or(bytes.len(), |&end| end as usize);
        &bytes[self.starts[index] as usize..end]
    }

    pub fn append_to(&self, plain: &mut Vec<u8>, indices: &[u32]) {
        if WIDTH == VARIABLE {
            return (indices.iter()).for_each(|&index| plain.extend_from_slice(self.get(index)));
        }
        let start = plain.len();
        plain.resize(start + indices.len() * WIDTH, 0);
        for (place, &index) in plain[start..].chunks_exact_mut(WIDTH).zip(indices) {
            place.copy_from_slice(self.get(index));
        }
    }
}

impl<const WIDTH: usize> Values<Bytes, WIDTH> {
    /// Takes the first `most` values of `bytes`, or as many as it has. Gives the longest's size.
    pub fn load(&mut self, bytes: Bytes, most: usize, is_text: bool) -> Result<usize> {
        self.starts.clear();
        if let Some(count) = bytes.len().checked_div(WIDTH) {
            self.bytes = bytes.slice(..count.min(most) * WIDTH);
            return Ok(WIDTH);
        }
        let is_checked = is_text && !bytes.is_ascii();
        let (mut rest, mut longest) = (&bytes[..], 0);
        while rest.len() >= PREFIX && self.starts.len() < most {
            self.starts.push((bytes.len() - rest.len()) as u32);
            let length = u32::from_le_bytes(cursor::array(&mut rest)?);
            let string = cursor::bytes(&mut rest, length.into())?;
            if is_checked {
                check_utf8(string)?;
            }
            longest = string.len().max(longest);
        }
        self.bytes = bytes.slice(..bytes.len() - rest.len());
        Ok(PREFIX + longest)
    }
}

/// An output's distinct values.
#[derive(Default)]
pub struct Dictionary<const WIDTH: usize> {
    pub values: Values<Vec<u8>, WIDTH>,
    indices: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl<const WIDTH: usize> Dictionary<WIDTH> {
    /// The index of `value`, which is added if it is new.
    #[inline]
    pub fn index_of(&mut self, value: &[u8]) -> u32 {
        let (values, hasher) = (&mut self.values, &self.hasher);
        let hash = hasher.hash_one(value);
        if let Some(&index) = self.indices.find(hash, |&index| values.get(index) == value) {
            return index;
        }
        let index = values.count() as u32;
        values
            .starts
            .extend((WIDTH == VARIABLE).then_some(values.bytes.len() as u32));
        values.bytes.extend_from_slice(value);
        self.indices
            .insert_unique(hash, index, |&index| hasher.hash_one(values.get(index)));
        index
    }
}
