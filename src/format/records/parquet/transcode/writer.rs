//! Filling an output's pages from a source's levels and indices.

use bytes::Bytes;
use parquet::basic::Encoding;

use super::bounds::{Bounds, Order};
use super::chunk::{FinishedPage, assemble};
use super::values::{Dictionary, Values};
use super::{Encoded, Plan};
use crate::Result;
use crate::format::records::parquet::hybrid::{encode, width_of};

/// A page is full with this many rows, levels or bytes, as those of parquet-java are.
const PAGE_ROWS: u64 = 20_000;
const PAGE_LEVELS: usize = 128 << 10;
pub const PAGE_BYTES: usize = 1 << 20;
const NONE: u32 = u32::MAX;

/// Some levels, and the indices of their values.
pub struct Rows<'a> {
    pub levels: usize,
    pub repetitions: &'a [u32],
    pub definitions: &'a [u32],
    pub indices: &'a [u32],
}

/// What has become of one of the source's values.
#[derive(Clone, Copy)]
struct Mapping {
    /// In the output's dictionary.
    index: u32,
    /// The last page whose bounds have taken it in.
    page: u32,
}

#[derive(Default)]
struct OpenPage {
    rows: u64,
    levels: usize,
    present: usize,
    repetitions: Vec<u32>,
    definitions: Vec<u32>,
    indices: Vec<u32>,
    plain: Vec<u8>,
    bounds: Option<Bounds>,
}

pub struct Writer<'a, const WIDTH: usize> {
    plan: Plan<'a>,
    order: Order,
    dictionary: Dictionary<WIDTH>,
    uses_dictionary: bool,
    mappings: Vec<Mapping>,
    /// The source's values that the rows in hand bring to the open page.
    fresh: Vec<u32>,
    page: OpenPage,
    content: Vec<u8>,
    pages: Vec<FinishedPage>,
    rows: u64,
    has_nan: bool,
}

impl<'a, const WIDTH: usize> Writer<'a, WIDTH> {
    pub fn new(plan: Plan<'a>, order: Order) -> Self {
        Self {
            plan,
            order,
            dictionary: Dictionary::default(),
            uses_dictionary: plan.dictionary_limit.is_some(),
            mappings: Vec::new(),
            fresh: Vec::new(),
            page: OpenPage::default(),
            content: Vec::new(),
            pages: Vec::new(),
            rows: 0,
            has_nan: false,
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn has_nan(&self) -> bool {
        self.has_nan
    }

    /// The indices that follow are into `count` other values.
    pub fn start_values(&mut self, count: usize) {
        self.mappings.clear();
        let count = if self.uses_dictionary { count } else { 0 };
        self.mappings.resize(
            count,
            Mapping {
                index: NONE,
                page: NONE,
            },
        );
    }

    pub fn add(&mut self, rows: Rows, values: &Values<Bytes, WIDTH>) {
        let starts = rows.repetitions.iter().map(|&level| u32::from(level == 0));
        let count = match rows.repetitions.is_empty() {
            true => rows.levels as u64,
            false => starts.sum::<u32>().into(),
        };
        let compared = if self.uses_dictionary {
            self.add_indices(rows.indices, values);
            &self.fresh
        } else {
            values.append_to(&mut self.page.plain, rows.indices);
            rows.indices
        };
        let bounds =
            Bounds::of::<WIDTH>(self.order, compared.iter().map(|&index| values.get(index)));
        self.has_nan |= bounds
            .as_ref()
            .is_some_and(|bounds| bounds.has_nan(self.order));
        let page = &mut self.page;
        Bounds::widen::<WIDTH>(&mut page.bounds, bounds, self.order);
        page.repetitions.extend_from_slice(rows.repetitions);
        page.definitions.extend_from_slice(rows.definitions);
        page.levels += rows.levels;
        page.present += rows.indices.len();
        page.rows += count;
        self.rows += count;
    }

    fn add_indices(&mut self, indices: &[u32], values: &Values<Bytes, WIDTH>) {
        // Whether a value is fresh cannot be foreseen, so it is not branched on.
        let (page, mut count) = (self.pages.len() as u32, 0);
        self.fresh.resize(indices.len(), 0);
        for &index in indices {
            let last_page = std::mem::replace(&mut self.mappings[index as usize].page, page);
            self.fresh[count] = index;
            count += usize::from(last_page != page);
        }
        self.fresh.truncate(count);
        for &index in &self.fresh {
            let mapping = &mut self.mappings[index as usize];
            if mapping.index == NONE {
                mapping.index = self.dictionary.index_of(values.get(index));
            }
        }
        let mapped = indices
            .iter()
            .map(|&index| self.mappings[index as usize].index);
        self.page.indices.extend(mapped);
    }

    fn is_dictionary_full(&self) -> bool {
        self.uses_dictionary
            && Some(self.dictionary.values.bytes.len()) >= self.plan.dictionary_limit
    }

    pub fn is_page_full(&self) -> bool {
        let page = &self.page;
        let is_large =
            page.rows >= PAGE_ROWS || page.levels >= PAGE_LEVELS || page.plain.len() >= PAGE_BYTES;
        is_large || page.levels > 0 && self.is_dictionary_full()
    }

    pub fn end_page(&mut self) -> Result<()> {
        let (page, content, leaf) = (&mut self.page, &mut self.content, self.plan.leaf);
        content.clear();
        let lists = [
            (&mut page.repetitions, leaf.max_rep_level()),
            (&mut page.definitions, leaf.max_def_level()),
        ];
        for (levels, highest) in lists.into_iter().filter(|(_, highest)| *highest > 0) {
            let start = content.len() + 4;
            content.resize(start, 0);
            encode(levels, width_of(highest as u32), content);
            let length = (content.len() - start) as u32;
            content[start - 4..start].copy_from_slice(&length.to_le_bytes());
            levels.clear();
        }
        if self.uses_dictionary {
            let width = width_of(self.dictionary.values.count().saturating_sub(1) as u32);
            content.push(width as u8);
            encode(&page.indices, width, content);
            page.indices.clear();
        }
        content.append(&mut page.plain);
        let levels = std::mem::take(&mut page.levels);
        self.pages.push(FinishedPage {
            stored: self.plan.codec.compress(content)?.into(),
            size: content.len(),
            encoding: if self.uses_dictionary {
                Encoding::RLE_DICTIONARY
            } else {
                Encoding::PLAIN
            },
            rows: std::mem::take(&mut page.rows),
            levels,
            nulls: levels - std::mem::take(&mut page.present),
            bounds: page.bounds.take(),
        });
        self.uses_dictionary &= !self.is_dictionary_full();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Encoded> {
        self.end_page()?;
        let values = &self.dictionary.values;
        let dictionary = self
            .plan
            .dictionary_limit
            .map(|_| (&values.bytes[..], values.count()));
        assemble::<WIDTH>(self.plan, self.order, dictionary, self.pages)
    }
}
