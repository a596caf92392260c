//! A row group in memory, and how an output's footer describes it at a new place.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, ConvertedType};
use parquet::schema::types::ColumnDescPtr;

use super::field::{chunk, column, group, offset_index};
use super::statistics;
use super::thrift::{I32, I64, Struct};
use crate::Result;
use crate::format::records::damaged;

#[derive(Clone)]
pub struct Group {
    pub rows: u64,
    /// Its entry in its file's footer.
    pub encoded: Bytes,
    pub chunks: Vec<Chunk>,
}

/// One column of a row group.
#[derive(Clone)]
pub struct Chunk {
    pub leaf: ColumnDescPtr,
    /// Its entry in its file's footer.
    pub encoded: Bytes,
    /// Where its pages lay in that file.
    pub place: Range<u64>,
    pub pages: Bytes,
    pub codec: CompressionCodec,
    /// With nulls.
    pub values: u64,
    pub uncompressed: u64,
    /// By what order its statistics go, if its file says.
    pub order: Option<i16>,
    pub column_index: Option<Bytes>,
    pub offset_index: Option<Bytes>,
    pub bloom_filter: Option<Bytes>,
}

/// The page indexes of an output, which go between its last row group and its footer.
pub struct Indexes {
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Indexes {
    fn add(&mut self, index: &[u8], entry: &mut Struct, offset: i16, length: i16) {
        entry.set_number(offset, I64, self.start + self.bytes.len() as u64);
        entry.set_number(length, I32, index.len() as u64);
        self.bytes.extend_from_slice(index);
    }
}

impl Group {
    /// What goes into an output: the pages of each column, then the bloom filters.
    pub fn stored(&self) -> impl Iterator<Item = &Bytes> {
        let filters = self.chunks.iter().flat_map(|chunk| &chunk.bloom_filter);
        self.chunks.iter().map(|chunk| &chunk.pages).chain(filters)
    }

    pub fn stored_size(&self) -> u64 {
        self.stored().map(|bytes| bytes.len() as u64).sum()
    }

    pub fn pages_size(&self) -> u64 {
        self.chunks.iter().map(|c| c.pages.len() as u64).sum()
    }

    pub fn uncompressed(&self) -> u64 {
        (self.chunks.iter()).fold(0, |sum, chunk| chunk.uncompressed.saturating_add(sum))
    }

    /// Lets go of the data and of the file that it came from, once the data is written.
    pub fn into_outline(mut self) -> Outline {
        let own = |bytes: &mut Bytes| *bytes = Bytes::copy_from_slice(bytes);
        let mut filter_sizes = Vec::new();
        for chunk in &mut self.chunks {
            chunk.pages = Bytes::new();
            filter_sizes.push(chunk.bloom_filter.take().map(|filter| filter.len() as u64));
            own(&mut chunk.encoded);
            chunk.column_index.iter_mut().for_each(own);
            chunk.offset_index.iter_mut().for_each(own);
        }
        own(&mut self.encoded);
        Outline {
            group: self,
            filter_sizes,
        }
    }
}

/// A row group without its data.
pub struct Outline {
    group: Group,
    filter_sizes: Vec<Option<u64>>,
}

impl Outline {
    pub fn rows(&self) -> u64 {
        self.group.rows
    }

    /// Its entry in the footer of an output that [stores](Group::stored) it at `start`.
    pub fn describe(&self, start: u64, indexes: &mut Indexes) -> Result<Vec<u8>> {
        let size = |chunk: &Chunk| chunk.place.end - chunk.place.start;
        let compressed: u64 = self.group.chunks.iter().map(size).sum();
        let (mut pages_at, mut filter_at) = (start, start + compressed);
        let mut columns = Vec::new();
        for (chunk, filter_size) in self.group.chunks.iter().zip(&self.filter_sizes) {
            let filter = filter_size.map(|size| filter_at..filter_at + size);
            columns.push(chunk.describe(pages_at, filter, indexes)?);
            pages_at += size(chunk);
            filter_at += filter_size.unwrap_or(0);
        }
        let mut entry = Struct::parse(&self.group.encoded)?;
        entry.set_list(group::COLUMNS, &columns);
        entry.set_number(group::UNCOMPRESSED, I64, self.group.uncompressed());
        entry.set_number(group::OFFSET, I64, start);
        entry.set_number(group::COMPRESSED, I64, compressed);
        entry.remove(&[group::ORDINAL]);
        Ok(entry.encode())
    }
}

impl Chunk {
    pub fn is_text(&self) -> bool {
        use ConvertedType::{ENUM, JSON, UTF8};
        matches!(self.leaf.converted_type(), UTF8 | ENUM | JSON)
    }

    /// Where the byte at `offset` of its file goes, if its pages go to `start`.
    fn moved(&self, offset: u64, start: u64) -> Result<u64> {
        if !self.place.contains(&offset) {
            return Err(damaged("a page is out of place"));
        }
        Ok(offset - self.place.start + start)
    }

    fn describe(
        &self,
        start: u64,
        filter: Option<Range<u64>>,
        indexes: &mut Indexes,
    ) -> Result<Vec<u8>> {
        let old = Struct::parse(&self.encoded)?;
        let mut column = old.nested(chunk::COLUMN)?;
        let data = self.moved(column.number(column::DATA_PAGE)?, start)?;
        column.remove(&[column::DICTIONARY_PAGE, column::INDEX_PAGE]);
        column.remove(&[column::BLOOM_FILTER, column::BLOOM_FILTER_LENGTH]);
        column.set_number(column::DATA_PAGE, I64, data);
        if data > start {
            column.set_number(column::DICTIONARY_PAGE, I64, start);
        }
        if let Some(filter) = filter {
            column.set_number(column::BLOOM_FILTER, I64, filter.start);
            column.set_number(column::BLOOM_FILTER_LENGTH, I32, filter.end - filter.start);
        }
        let index_holds = statistics::restate(&mut column, &self.leaf, self.order);

        let mut entry = Struct::default();
        entry.set_number(chunk::OFFSET, I64, start);
        entry.set_nested(chunk::COLUMN, column.encode());
        if let Some(index) = self.column_index.as_ref().filter(|_| index_holds) {
            Struct::parse(index)?;
            indexes.add(
                index,
                &mut entry,
                chunk::COLUMN_INDEX,
                chunk::COLUMN_INDEX_LENGTH,
            );
        }
        if let Some(index) = &self.offset_index {
            let index = self.moved_index(index, start)?;
            indexes.add(
                &index,
                &mut entry,
                chunk::OFFSET_INDEX,
                chunk::OFFSET_INDEX_LENGTH,
            );
        }
        Ok(entry.encode())
    }

    fn moved_index(&self, encoded: &[u8], start: u64) -> Result<Vec<u8>> {
        let mut index = Struct::parse(encoded)?;
        let pages = index.items(offset_index::PAGES).map(|page| {
            let mut page = Struct::parse(page)?;
            let offset = self.moved(page.number(offset_index::PAGE_OFFSET)?, start)?;
            page.set_number(offset_index::PAGE_OFFSET, I64, offset);
            Ok(page.encode())
        });
        let pages = pages.collect::<Result<Vec<_>>>()?;
        index.set_list(offset_index::PAGES, &pages);
        Ok(index.encode())
    }
}
