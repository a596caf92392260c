//! Reading a file's footer, and the row groups that it describes.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::schema::types::ColumnDescPtr;

use super::field::{bloom_filter, chunk, column, file, group};
use super::group::{Chunk, Group};
use super::table::Table;
use super::thrift::Struct;
use crate::format::records::{METADATA_LIMIT, UNIT_LIMIT, cursor, damaged, within};
use crate::format::{FormatOptions, Input};
use crate::{Error, Result};

pub const MAGIC: &[u8] = b"PAR1";

pub struct Footer {
    pub table: Arc<Table>,
    pub rows: u64,
    input: Input,
    /// Encoded. Those without rows are left out.
    groups: Vec<Bytes>,
    /// By what order each column's statistics go, if the file says.
    orders: Vec<Option<i16>>,
    /// Where the footer starts.
    start: u64,
    /// What lies before the footer, from the first index that was asked for there.
    indexes: Bytes,
}

/// The encoded footer, and where it starts.
fn locate(input: &Input) -> Result<(Bytes, u64)> {
    match &input.head(4)?[..] {
        MAGIC => {}
        b"PARE" => return Err(encrypted()),
        [] => return Err(Error::bad_data("it is empty, which no Parquet file is")),
        _ => return Err(Error::bad_data("it does not start as a Parquet file does")),
    }
    let lost = || Error::bad_data("it has no Parquet footer: it is cut short or not finished");
    let end = input.size().checked_sub(8).ok_or_else(lost)?;
    let trailer = input.read(end..end + 8)?;
    let length = u64::from(u32::from_le_bytes(cursor::array(&mut &trailer[..])?));
    if !trailer.ends_with(MAGIC) || length + 4 > end {
        return Err(lost());
    }
    within(length, METADATA_LIMIT, "its footer")?;
    Ok((input.read(end - length..end)?, end - length))
}

fn encrypted() -> Error {
    Error::unsupported("it is encrypted")
}

impl Footer {
    pub fn read(input: &Input, options: &FormatOptions) -> Result<Self> {
        let (encoded, start) = locate(input)?;
        let footer = Struct::parse(&encoded)?;
        if footer.has(file::ENCRYPTION) {
            return Err(encrypted());
        }
        let (mut groups, mut rows) = (Vec::new(), 0u64);
        for group in footer.items(file::ROW_GROUPS) {
            let more = Struct::parse(group)?.number(group::ROWS)?;
            groups.extend((more > 0).then(|| encoded.slice_ref(group)));
            rows = rows.saturating_add(more);
        }
        // Some writers leave the total at 0. Readers go by the row groups.
        if ![0, rows].contains(&footer.number(file::ROWS)?) {
            return Err(damaged("its row groups do not add up to its rows"));
        }
        let order = |order| Struct::parse(order).ok()?.variant();
        Ok(Self {
            table: Table::of(&footer, &encoded, options)?,
            rows,
            input: input.clone(),
            groups,
            orders: footer.items(file::COLUMN_ORDERS).map(order).collect(),
            start,
            indexes: Bytes::new(),
        })
    }

    /// A row group, and the stretch of the file that its pages lie in.
    pub fn group(&mut self, index: usize) -> Result<Option<(Group, Bytes)>> {
        let Some(encoded) = self.groups.get(index).cloned() else {
            return Ok(None);
        };
        let (fields, schema) = (Struct::parse(&encoded)?, self.table.schema.clone());
        let listed: Vec<_> = fields.items(group::COLUMNS).collect();
        if listed.len() != schema.num_columns() || listed.is_empty() {
            return Err(damaged("a row group does not match the schema"));
        }
        let mut chunks = Vec::with_capacity(listed.len());
        for (index, (listed, leaf)) in listed.into_iter().zip(schema.columns()).enumerate() {
            let order = self.orders.get(index).copied().flatten();
            chunks.push(self.chunk(encoded.slice_ref(listed), leaf, order)?);
        }
        let start = chunks.iter().map(|c| c.place.start).min().unwrap_or(0);
        let end = chunks.iter().map(|c| c.place.end).max().unwrap_or(0);
        if start < MAGIC.len() as u64 || end > self.start {
            return Err(damaged("a row group is out of place"));
        }
        within(end - start, UNIT_LIMIT, "a row group")?;
        let data = self.input.read(start..end)?;
        for chunk in &mut chunks {
            let Range { start: from, end } = chunk.place;
            chunk.pages = data.slice((from - start) as usize..(end - start) as usize);
        }
        let group = Group {
            rows: fields.number(group::ROWS)?,
            encoded: encoded.clone(),
            chunks,
        };
        Ok(Some((group, data)))
    }

    /// A column chunk, without its pages yet.
    fn chunk(&mut self, encoded: Bytes, leaf: &ColumnDescPtr, order: Option<i16>) -> Result<Chunk> {
        let fields = Struct::parse(&encoded)?;
        if fields.binary(chunk::PATH).is_some_and(|to| !to.is_empty()) {
            return Err(Error::refused("it only describes data in other files"));
        }
        let column = fields.nested(chunk::COLUMN)?;
        if column.number(column::TYPE)? != leaf.physical_type() as u64 {
            return Err(damaged("a column does not match the schema"));
        }
        // Writers have put 0 in either offset to mean that there is none.
        let offsets = [column::DICTIONARY_PAGE, column::DATA_PAGE].map(|id| column.int(id));
        let start = offsets.into_iter().flatten().filter(|at| *at > 0).min();
        let start = start.unwrap_or(0) as u64;
        let mut index = |offset, length| match (fields.int(offset), fields.int(length)) {
            (Some(at @ 1..), Some(length @ 1..)) => self.index(at as u64, length as u64).map(Some),
            _ => Ok(None),
        };
        Ok(Chunk {
            column_index: index(chunk::COLUMN_INDEX, chunk::COLUMN_INDEX_LENGTH)?,
            offset_index: index(chunk::OFFSET_INDEX, chunk::OFFSET_INDEX_LENGTH)?,
            bloom_filter: match column.int(column::BLOOM_FILTER) {
                Some(at @ 1..) => Some(self.bloom_filter(at as u64)?),
                _ => None,
            },
            place: start..start + column.number(column::COMPRESSED)?,
            pages: Bytes::new(),
            codec: super::codec::stored(column.number(column::CODEC)?)?,
            values: column.number(column::VALUES)?,
            uncompressed: column.number(column::UNCOMPRESSED)?,
            leaf: leaf.clone(),
            order,
            encoded: encoded.clone(),
        })
    }

    fn bloom_filter(&mut self, at: u64) -> Result<Bytes> {
        let head = self.index(at, self.start.saturating_sub(at).min(64))?;
        let mut rest = &head[..];
        let bits = Struct::read(&mut rest)?.number(bloom_filter::BYTES)?;
        self.index(at, (head.len() - rest.len()) as u64 + bits)
    }

    /// An index or a bloom filter. Most lie just before the footer, and are fetched together.
    fn index(&mut self, at: u64, length: u64) -> Result<Bytes> {
        let Some(back) = self.start.checked_sub(at).filter(|back| length <= *back) else {
            return Err(damaged("an index is out of place"));
        };
        if back > 4 << 20 {
            within(length, UNIT_LIMIT, "an index")?;
            return self.input.read(at..at + length);
        }
        if back > self.indexes.len() as u64 {
            self.indexes = self.input.read(at..self.start)?;
        }
        let from = self.indexes.len() - back as usize;
        Ok(self.indexes.slice(from..from + length as usize))
    }
}
