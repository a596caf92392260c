//! Finding a column's longest row from its repetition levels, without decoding any value.

use parquet::column::page::Page;

use super::group::Chunk;
use super::pages::{Pages, guarded};
use crate::Result;
use crate::format::records::cursor::{self, varint};

/// The most values that one row has in a chunk of a repeated column.
pub fn longest_row(chunk: &Chunk) -> Result<u64> {
    let width = chunk.leaf.max_rep_level().max(1).ilog2() as usize + 1;
    let (mut pages, mut rows) = (guarded(|| Pages::new(chunk))?, Rows::default());
    while let Some(page) = guarded(|| pages.next().transpose())? {
        let mut content = &page.buffer()[..];
        let length = match page {
            Page::DictionaryPage { .. } => continue,
            Page::DataPage { .. } => u32::from_le_bytes(cursor::array(&mut content)?),
            Page::DataPageV2 {
                rep_levels_byte_len: length,
                ..
            } => length,
        };
        rows.read(cursor::bytes(&mut content, length.into())?, width)?;
    }
    Ok(rows.longest.min(chunk.values))
}

#[derive(Default)]
struct Rows {
    current: u64,
    longest: u64,
}

impl Rows {
    /// Levels are runs: of one level, or of groups of eight packed ones. Level 0 starts a row.
    fn read(&mut self, mut runs: &[u8], width: usize) -> Result<()> {
        while !runs.is_empty() {
            let header = varint(&mut runs)?;
            let count = header >> 1;
            if header & 1 == 0 {
                let level = cursor::bytes(&mut runs, width.div_ceil(8) as u64)?;
                self.add(level.iter().all(|&byte| byte == 0), count);
                continue;
            }
            let length = count.saturating_mul(width as u64).min(runs.len() as u64);
            let packed = cursor::bytes(&mut runs, length)?;
            let is_clear = |bit: usize| packed[bit / 8] >> (bit % 8) & 1 == 0;
            for level in 0..packed.len() * 8 / width {
                self.add((level * width..(level + 1) * width).all(is_clear), 1);
            }
        }
        Ok(())
    }

    fn add(&mut self, starts_rows: bool, count: u64) {
        self.current = match starts_rows {
            true => 1,
            false => self.current.saturating_add(count),
        };
        self.longest = self.longest.max(self.current);
    }
}
