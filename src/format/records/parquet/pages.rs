//! Handing pages to the `parquet` crate, which allocates by what they claim and may panic on them.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::codec::decompress_lz4;
use super::field::page;
use super::group::Chunk;
use super::thrift::Struct;
use crate::format::records::cursor::{self, varint};
use crate::format::records::{UNIT_LIMIT, damaged, within};
use crate::{Error, Result};

/// Far more values than any writer puts in a page.
const VALUES_LIMIT: u64 = 1 << 28;

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// Whether a panic on this thread will be caught and reported as a damaged file. The Parquet decoder
/// panics on some; a program's panic hook can ask this, and print nothing.
pub fn panic_is_handled() -> bool {
    GUARDED.get()
}

/// Runs code of the crate. Its errors and its panics mean damaged data.
pub fn guarded<T>(work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    let outcome = outcome.map_err(|_| damaged("its Parquet data cannot be decoded"))?;
    outcome.map_err(|cause| match cause {
        ParquetError::External(cause) if cause.is::<Error>() => {
            *cause.downcast().expect("it is one")
        }
        ParquetError::NYI(what) => Error::unsupported(crate::show::name(what)),
        cause => damaged(crate::show::name(cause.to_string())),
    })
}

/// One of our errors, to pass through the crate and out of [`guarded`].
pub fn external(error: Error) -> ParquetError {
    ParquetError::External(error.into())
}

/// Passes over the `lists` of levels that start a data page of the first version.
pub fn skip_levels(from: &mut &[u8], lists: usize) -> Result<()> {
    (0..lists).try_for_each(|_| {
        let length = u32::from_le_bytes(cursor::array(from)?);
        cursor::bytes(from, length.into()).map(drop)
    })
}

/// How many lists of levels the pages of a column have.
pub fn level_lists(leaf: &ColumnDescPtr) -> usize {
    usize::from(leaf.max_rep_level() > 0) + usize::from(leaf.max_def_level() > 0)
}

pub fn buffer_mut(page: &mut Page) -> &mut Bytes {
    match page {
        Page::DataPage { buf, .. }
        | Page::DataPageV2 { buf, .. }
        | Page::DictionaryPage { buf, .. } => buf,
    }
}

/// The number of entries in a chunk's dictionary, if it has one.
pub fn dictionary_size(chunk: &Chunk) -> Option<u64> {
    let header = Struct::parse(&chunk.pages).ok()?;
    header
        .nested(page::DICTIONARY)
        .ok()?
        .number(page::VALUES)
        .ok()
}

/// The most that a reader of the chunk holds decompressed: its dictionary and its largest page.
pub fn decompressed_at_once(chunk: &Chunk) -> Result<u64> {
    let (mut rest, mut dictionary, mut largest) = (&chunk.pages[..], 0, 0);
    while !rest.is_empty() {
        let header = Struct::read(&mut rest)?;
        cursor::bytes(&mut rest, header.number(page::COMPRESSED)?)?;
        let size = header.number(page::UNCOMPRESSED)?;
        match header.has(page::DICTIONARY) {
            true => dictionary = size,
            false => largest = size.max(largest),
        }
    }
    Ok(dictionary + largest)
}

/// Checks that a chunk's page headers are plausible, and add up to it.
pub fn check_headers(chunk: &Chunk) -> Result<()> {
    let (mut rest, mut values) = (&chunk.pages[..], 0);
    while !rest.is_empty() {
        let header = Struct::read(&mut rest)?;
        let size = header.number(page::UNCOMPRESSED)?;
        within(size, UNIT_LIMIT, "a page")?;
        cursor::bytes(&mut rest, header.number(page::COMPRESSED)?)?;
        let count = |kind| match header.has(kind) {
            true => header.nested(kind)?.number(page::VALUES),
            false => Ok(0),
        };
        let in_page = count(page::DATA)?.max(count(page::DATA_V2)?);
        if in_page > VALUES_LIMIT || count(page::DICTIONARY)? > size || size > chunk.uncompressed {
            return Err(damaged("a page claims more than it can hold"));
        }
        values += in_page;
    }
    if values != chunk.values {
        return Err(damaged("a column's pages do not add up to its values"));
    }
    Ok(())
}

/// The decompressed pages of a chunk whose [headers are sound](check_headers).
pub struct Pages {
    reader: SerializedPageReader<Bytes>,
    leaf: ColumnDescPtr,
    /// The most that a page holds, if the codec is `LZ4`, which we decompress ourselves.
    lz4_limit: Option<u64>,
    /// Whether the last such page was a bare block.
    pub is_bare_lz4: bool,
}

impl Pages {
    pub fn new(chunk: &Chunk) -> ParquetResult<Self> {
        let (codec, lz4_limit) = match chunk.codec {
            CompressionCodec::LZ4 => (CompressionCodec::UNCOMPRESSED, Some(chunk.uncompressed)),
            codec => (codec, None),
        };
        let metadata = ColumnChunkMetaData::builder(chunk.leaf.clone())
            .set_compression_codec(codec)
            .set_total_compressed_size(chunk.pages.len() as i64)
            .build()?;
        Ok(Self {
            reader: SerializedPageReader::new(Arc::new(chunk.pages.clone()), &metadata, 0, None)?,
            leaf: chunk.leaf.clone(),
            lz4_limit,
            is_bare_lz4: false,
        })
    }

    fn expand_lz4(&mut self, page: &mut Page, limit: u64) -> Result<()> {
        let levels = match *page {
            Page::DataPageV2 {
                is_compressed: false,
                ..
            } => return Ok(()),
            Page::DataPageV2 {
                def_levels_byte_len: definitions,
                rep_levels_byte_len: repetitions,
                ..
            } => u64::from(definitions) + u64::from(repetitions),
            _ => 0,
        };
        let mut stored = &page.buffer()[..];
        let levels = cursor::bytes(&mut stored, levels)?;
        let content;
        (content, self.is_bare_lz4) = decompress_lz4(stored, limit)?;
        *buffer_mut(page) = [levels, &content].concat().into();
        Ok(())
    }

    /// The delta encodings of strings state their number of lengths anew.
    fn check_lengths(&self, page: &Page) -> Result<()> {
        let lists = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Ok(()),
        };
        let mut rest = &page.buffer()[..];
        if let Page::DataPageV2 {
            def_levels_byte_len: definitions,
            rep_levels_byte_len: repetitions,
            ..
        } = *page
        {
            cursor::bytes(&mut rest, u64::from(definitions) + u64::from(repetitions))?;
        } else {
            skip_levels(&mut rest, level_lists(&self.leaf))?;
        }
        for _ in 0..lists {
            if !rest.is_empty() {
                skip_deltas(&mut rest, page.num_values().into())?;
            }
        }
        Ok(())
    }
}

/// Passes over a list of at most `most` delta-encoded integers.
fn skip_deltas(from: &mut &[u8], most: u64) -> Result<()> {
    let (block, parts, count) = (varint(from)?, varint(from)?, varint(from)?);
    if count > most || block > VALUES_LIMIT || !(1..=block).contains(&parts) {
        return Err(damaged("a page claims more than it can hold"));
    }
    varint(from)?;
    let (mut left, per_part) = (count.saturating_sub(1), block / parts);
    while left > 0 {
        varint(from)?;
        for &width in cursor::bytes(from, parts)? {
            if left > 0 {
                let size = u64::from(width) * per_part / 8;
                cursor::bytes(from, size.min(from.len() as u64))?;
                left = left.saturating_sub(per_part);
            }
        }
    }
    Ok(())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let mut page = self.reader.get_next_page()?;
        if let (Some(page), Some(limit)) = (&mut page, self.lz4_limit) {
            self.expand_lz4(page, limit).map_err(external)?;
        }
        if page.iter().any(|page| self.check_lengths(page).is_err()) {
            return Err(ParquetError::General("a page's lengths are wrong".into()));
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.reader.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.reader.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.reader.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
