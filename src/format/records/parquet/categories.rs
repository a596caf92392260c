//! Keeping a categorical column's dictionary through re-encoding.
//!
//! pandas, R and polars take a row group's dictionary for its categories: their order, and those that
//! no row has. The `parquet` crate lists values as they come, so its pages are renumbered.

use bytes::Bytes;
use hashbrown::HashMap;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::data_type::ByteArrayType;
use prost::encoding::encode_varint;

use super::arrow::Categorical;
use super::group::Chunk;
use super::pages::{Pages, guarded, skip_levels};
use super::values::{Batch, Batching};
use crate::Result;
use crate::format::records::cursor::{self, varint};
use crate::format::records::{check_utf8, damaged};

/// The categories of a row group in the making.
#[derive(Default)]
pub struct Categories {
    values: Vec<Bytes>,
    codes: HashMap<Bytes, u32>,
}

/// The categories that readers find in a chunk of `rows` rows: its dictionary, and then any other
/// values as they come.
pub fn of_chunk(chunk: &Chunk, rows: u64) -> Result<Vec<Bytes>> {
    let pages: Vec<Page> = guarded(|| Pages::new(chunk)?.collect())?;
    let is_coded = |page: &Page| {
        matches!(
            page.encoding(),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
        )
    };
    let dictionary = pages.first().filter(|page| page.is_dictionary_page());
    let listed = dictionary.map_or(Ok(Vec::new()), values_of)?;
    if chunk.is_text() {
        listed.iter().try_for_each(|value| check_utf8(value))?;
    }
    if dictionary.is_some() && pages[1..].iter().all(is_coded) {
        return Ok(listed);
    }
    let mut all = Categories::default();
    all.take(listed);
    let batching = Batching::of(chunk)?;
    guarded(|| {
        Batch::<ByteArrayType>::default().read(chunk, rows, batching, |batch| {
            let values = batch.values.iter();
            all.take(values.map(|value| Bytes::copy_from_slice(value.data())));
            Ok(())
        })
    })?;
    Ok(all.values)
}

fn values_of(dictionary: &Page) -> Result<Vec<Bytes>> {
    let mut rest = &dictionary.buffer()[..];
    let mut next = || {
        let length = u32::from_le_bytes(cursor::array(&mut rest)?);
        Ok(dictionary
            .buffer()
            .slice_ref(cursor::bytes(&mut rest, length.into())?))
    };
    (0..dictionary.num_values()).map(|_| next()).collect()
}

impl Categories {
    /// Whether one dictionary can stand for these categories and for `more`.
    pub fn can_take(&self, more: &[Bytes], column: Categorical) -> bool {
        let new = more.iter().filter(|value| !self.codes.contains_key(*value));
        match column.is_ordered {
            _ if self.values.is_empty() || more.is_empty() => true,
            true => self.values == more,
            false => (self.values.len() + new.count()) as u64 <= column.capacity,
        }
    }

    pub fn take(&mut self, more: impl IntoIterator<Item = Bytes>) {
        for value in more {
            self.codes.entry(value).or_insert_with_key(|value| {
                self.values.push(value.clone());
                self.values.len() as u32 - 1
            });
        }
    }
}

/// Turns the pages that the crate writes into those of the categories.
pub struct Renumbering<'a> {
    categories: &'a Categories,
    /// The category of each entry in the crate's dictionary.
    codes: Vec<u32>,
    /// How many lists of levels start a data page.
    levels: usize,
}

impl<'a> Renumbering<'a> {
    pub fn new(categories: &'a Categories, levels: usize) -> Self {
        Self {
            categories,
            codes: Vec::new(),
            levels,
        }
    }

    /// The dictionary page must come first.
    pub fn apply(&mut self, page: &mut Page) -> Result<()> {
        if page.is_dictionary_page() {
            let code = |value| self.categories.codes.get(&value).copied();
            let codes = values_of(page)?
                .into_iter()
                .map(code)
                .collect::<Option<_>>();
            self.codes = codes.ok_or_else(|| damaged("a value is not in its dictionary"))?;
        }
        match page {
            Page::DictionaryPage {
                buf, num_values, ..
            } => {
                let mut plain = Vec::new();
                for value in &self.categories.values {
                    plain.extend((value.len() as u32).to_le_bytes());
                    plain.extend(value);
                }
                (*buf, *num_values) = (plain.into(), self.categories.values.len() as u32);
            }
            Page::DataPage { buf, .. } | Page::DataPageV2 { buf, .. } => {
                *buf = self.renumber(buf)?.into();
            }
        }
        Ok(())
    }

    /// Codes are a width in bits, and then runs: of one code, or of groups of eight packed ones.
    fn renumber(&self, page: &[u8]) -> Result<Vec<u8>> {
        let mut from = page;
        skip_levels(&mut from, self.levels)?;
        let mut to = page[..page.len() - from.len()].to_vec();
        let old = usize::from(cursor::array::<1>(&mut from)?[0]);
        let highest = self.categories.values.len().saturating_sub(1).max(1);
        let new = highest.ilog2() as usize + 1;
        // The last group is padded with codes that mean nothing.
        let code = |old: u32| self.codes.get(old as usize).copied().unwrap_or(0);
        to.push(new as u8);
        while !from.is_empty() {
            let header = varint(&mut from)?;
            encode_varint(header, &mut to);
            let count = if header & 1 == 0 {
                1
            } else {
                (header as usize >> 1) * 8
            };
            let length = (count * old).div_ceil(8).min(from.len());
            let (run, start) = (cursor::bytes(&mut from, length as u64)?, to.len());
            to.resize(start + (count * new).div_ceil(8), 0);
            for index in 0..count {
                set_bits(
                    &mut to[start..],
                    index * new,
                    code(bits(run, index * old, old)),
                );
            }
        }
        Ok(to)
    }
}

/// The `width` bits from bit `start` on, lowest first.
fn bits(bytes: &[u8], start: usize, width: usize) -> u32 {
    let window = bytes.iter().skip(start / 8).take(5).rev();
    let window = window.fold(0, |all, &byte| all << 8 | u64::from(byte));
    (window >> (start % 8) & ((1 << width) - 1)) as u32
}

fn set_bits(bytes: &mut [u8], start: usize, value: u32) {
    let window = (u64::from(value) << (start % 8)).to_le_bytes();
    (bytes[start / 8..].iter_mut().zip(window)).for_each(|(byte, more)| *byte |= more);
}
