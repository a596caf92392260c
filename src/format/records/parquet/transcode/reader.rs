//! Reading a chunk as levels and indices, and checking them.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::values::Values;
use super::writer::{PAGE_BYTES, Rows, Writer};
use crate::Result;
use crate::format::records::damaged;
use crate::format::records::parquet::group::Chunk;
use crate::format::records::parquet::hybrid::Decoder;
use crate::format::records::parquet::levels::{BATCH, DataPage};
use crate::format::records::parquet::pages::{Pages, guarded};

/// Room that is used again for each chunk. A list of levels that the column lacks is empty.
#[derive(Default)]
pub struct Batch<const WIDTH: usize> {
    /// The chunk's dictionary, or the values of a plain page, which are indexed in turn.
    values: Values<Bytes, WIDTH>,
    repetitions: Vec<u32>,
    definitions: Vec<u32>,
    indices: Vec<u32>,
}

/// Gives all of a chunk of `rows` rows to `writer`. False if it has an encoding that we leave to
/// the crate.
pub fn read<const WIDTH: usize>(
    chunk: &Chunk,
    rows: u64,
    batch: &mut Batch<WIDTH>,
    writer: &mut Writer<WIDTH>,
) -> Result<bool> {
    let (mut pages, rows_before) = (guarded(|| Pages::new(chunk))?, writer.rows());
    let (mut longest, mut has_dictionary, mut is_first) = (0, false, true);
    while let Some(page) = guarded(|| pages.next().transpose())? {
        let (count, encoding) = (page.num_values() as usize, page.encoding());
        let is_dictionary = matches!(page, Page::DictionaryPage { .. });
        let data = DataPage::of(&page, &chunk.leaf)?;
        let plain = match (&data, encoding) {
            (None, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY) if is_dictionary => {
                Some(&page.buffer()[..])
            }
            (Some(data), Encoding::PLAIN) => Some(data.values),
            (Some(_), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY) if has_dictionary => {
                None
            }
            _ => return Ok(false),
        };
        if let Some(plain) = plain {
            let (bytes, is_text) = (page.buffer().slice_ref(plain), chunk.is_text());
            // What follows the values of a data page may be padding, which the crate can judge.
            let Ok(size) = batch.values.load(bytes, count, is_text) else {
                return Ok(false);
            };
            (longest, has_dictionary) = (size, is_dictionary);
            writer.start_values(batch.values.count());
        }
        let Some(mut data) = data else {
            continue;
        };
        let mut indices = match data.values.split_first().filter(|_| has_dictionary) {
            Some((&width, runs)) => Indices::Encoded(Decoder::new(runs, width.into())?),
            None if has_dictionary => Indices::Encoded(Decoder::new(&[], 0)?),
            None => Indices::InTurn(0),
        };
        let step = (PAGE_BYTES / longest.max(1)).clamp(1, BATCH);
        for start in (0..count).step_by(step) {
            let levels = step.min(count - start);
            batch.read(chunk, &mut data, &mut indices, levels)?;
            if std::mem::take(&mut is_first) && batch.repetitions.first() > Some(&0) {
                return Err(damaged("a column starts in the middle of a row"));
            }
            batch.write(chunk, levels, writer)?;
        }
    }
    // Or else this column would slip against the others for the rest of the output.
    match writer.rows() - rows_before == rows {
        true => Ok(true),
        false => Err(damaged("a column has too few or too many rows")),
    }
}

enum Indices<'a> {
    Encoded(Decoder<'a>),
    /// The next one.
    InTurn(u32),
}

fn highest(numbers: &[u32]) -> u32 {
    numbers.iter().copied().fold(0, u32::max)
}

impl<const WIDTH: usize> Batch<WIDTH> {
    fn read(
        &mut self,
        chunk: &Chunk,
        page: &mut DataPage,
        indices: &mut Indices,
        count: usize,
    ) -> Result<()> {
        let lists = [
            (
                &mut page.repetitions,
                &mut self.repetitions,
                chunk.leaf.max_rep_level(),
            ),
            (
                &mut page.definitions,
                &mut self.definitions,
                chunk.leaf.max_def_level(),
            ),
        ];
        for (decoder, levels, most) in lists {
            decoder
                .iter_mut()
                .try_for_each(|decoder| decoder.read(count, levels))?;
            if highest(levels) > most as u32 {
                return Err(damaged("a value lies deeper than its column"));
            }
        }
        let present = self.present(chunk, 0..count);
        match indices {
            Indices::Encoded(decoder) => decoder.read(present, &mut self.indices)?,
            Indices::InTurn(next) => {
                self.indices.clear();
                self.indices.extend(*next..*next + present as u32);
                *next += present as u32;
            }
        }
        match present == 0 || (highest(&self.indices) as usize) < self.values.count() {
            true => Ok(()),
            false => Err(damaged("a page refers to a value that it does not have")),
        }
    }

    /// How many of these levels have a value.
    fn present(&self, chunk: &Chunk, levels: Range<usize>) -> usize {
        match chunk.leaf.max_def_level() as u32 {
            0 => levels.len(),
            most => self.definitions[levels]
                .iter()
                .map(|&level| u32::from(level == most))
                .sum::<u32>() as usize,
        }
    }

    /// A page that is full ends where the next row starts.
    fn write(&self, chunk: &Chunk, count: usize, writer: &mut Writer<WIDTH>) -> Result<()> {
        let rows = |levels: Range<usize>, values: Range<usize>| Rows {
            levels: levels.len(),
            repetitions: self.repetitions.get(levels.clone()).unwrap_or_default(),
            definitions: self.definitions.get(levels).unwrap_or_default(),
            indices: &self.indices[values],
        };
        let next_row = || match self.repetitions.is_empty() {
            true => Some(0),
            false => self.repetitions.iter().position(|&level| level == 0),
        };
        let (mut level, mut value) = (0, 0);
        if let Some(end) = writer.is_page_full().then(next_row).flatten() {
            (level, value) = (end, self.present(chunk, 0..end));
            writer.add(rows(0..level, 0..value), &self.values);
            writer.end_page()?;
        }
        writer.add(rows(level..count, value..self.indices.len()), &self.values);
        Ok(())
    }
}
