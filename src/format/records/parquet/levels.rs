//! The parts of a data page, and a column's longest row, found without decoding any value.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;

use super::group::Chunk;
use super::hybrid::{Decoder, width_of};
use super::pages::{Pages, guarded};
use crate::Result;
use crate::format::records::cursor;

/// How many levels are decoded at a time.
pub const BATCH: usize = 4096;

pub struct DataPage<'a> {
    /// `None` where the column has no such levels.
    pub repetitions: Option<Decoder<'a>>,
    pub definitions: Option<Decoder<'a>>,
    pub values: &'a [u8],
}

impl<'a> DataPage<'a> {
    /// `None` for a dictionary, and for levels in the encoding that the format has dropped.
    pub fn of(page: &'a Page, leaf: &ColumnDescPtr) -> Result<Option<Self>> {
        let highest = [leaf.max_rep_level(), leaf.max_def_level()];
        let lengths = match *page {
            Page::DictionaryPage { .. } => return Ok(None),
            Page::DataPage {
                rep_level_encoding,
                def_level_encoding,
                ..
            } => {
                let mut encodings = [rep_level_encoding, def_level_encoding]
                    .into_iter()
                    .zip(highest);
                if encodings.any(|(encoding, highest)| highest > 0 && encoding != Encoding::RLE) {
                    return Ok(None);
                }
                [None; 2]
            }
            Page::DataPageV2 {
                rep_levels_byte_len,
                def_levels_byte_len,
                ..
            } => [rep_levels_byte_len, def_levels_byte_len].map(Some),
        };
        let mut rest = &page.buffer()[..];
        let mut levels = |at: usize| -> Result<_> {
            let length = match lengths[at] {
                None if highest[at] > 0 => u32::from_le_bytes(cursor::array(&mut rest)?),
                stated => stated.unwrap_or(0),
            };
            let runs = cursor::bytes(&mut rest, length.into())?;
            (highest[at] > 0)
                .then(|| Decoder::new(runs, width_of(highest[at] as u32)))
                .transpose()
        };
        let (repetitions, definitions) = (levels(0)?, levels(1)?);
        Ok(Some(Self {
            repetitions,
            definitions,
            values: rest,
        }))
    }
}

/// The most values that one row has in a chunk of a repeated column. Level 0 starts a row.
pub fn longest_row(chunk: &Chunk) -> Result<u64> {
    let (mut pages, mut levels) = (guarded(|| Pages::new(chunk))?, Vec::new());
    let (mut current, mut longest) = (0, 0);
    while let Some(page) = guarded(|| pages.next().transpose())? {
        let count = page.num_values() as usize;
        let Some(mut decoder) = DataPage::of(&page, &chunk.leaf)?.and_then(|page| page.repetitions)
        else {
            continue;
        };
        for start in (0..count).step_by(BATCH) {
            decoder.read(BATCH.min(count - start), &mut levels)?;
            for &level in &levels {
                current = if level == 0 { 1 } else { current + 1 };
                longest = current.max(longest);
            }
        }
    }
    Ok(longest)
}
