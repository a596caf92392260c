//! Re-encoding small row groups as one, the columns side by side.
//!
//! Values and levels are moved as they are stored, so no type is ever converted.

use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashSet;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer,
};
use parquet::data_type::{
    AsBytes, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type, Int96Type,
};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::SchemaDescPtr;
use rayon::prelude::*;

use super::encodings;
use super::footer::Footer;
use super::group::{Chunk, Group};
use super::pages::{Pages, guarded};
use crate::Result;
use crate::format::Input;
use crate::format::records::damaged;

const BATCH_ROWS: usize = 4096;
/// How many values are looked at to decide on a dictionary.
const SAMPLE: usize = 16_384;

/// One row group with the rows of all `groups`, whose page headers have been checked.
pub fn recode(schema: &SchemaDescPtr, groups: &[&Group], codecs: &[Compression]) -> Result<Group> {
    let columns = codecs.par_iter().enumerate().with_max_len(1);
    let columns = columns.map(|(index, &codec)| guarded(|| recode_column(groups, index, codec)));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let file = guarded(|| {
        let size = columns.iter().map(|(pages, _)| pages.len()).sum::<usize>();
        let (buffer, root) = (
            Vec::with_capacity(size + size / 16),
            schema.root_schema_ptr(),
        );
        let mut file = SerializedFileWriter::new(buffer, root, Arc::default())?;
        let mut row_group = file.next_row_group()?;
        for (pages, column) in columns {
            row_group.append_column(&pages, column)?;
        }
        row_group.close()?;
        file.into_inner()
    })?;
    let rows: u64 = groups.iter().map(|group| group.rows).sum();
    let recoded = Footer::read(&Input::Memory(Bytes::from(file)))?.group(0)?;
    let Some((mut group, _)) = recoded.filter(|(group, _)| group.rows == rows) else {
        return Err(damaged("its columns do not add up to its rows"));
    };
    let uses_new_name = |chunk| encodings::uses(chunk, Encoding::RLE_DICTIONARY);
    if !groups[0].chunks.iter().any(uses_new_name) {
        (group.chunks.iter_mut()).try_for_each(encodings::use_old_dictionary_name)?;
    }
    Ok(group)
}

/// The pages of one column, and what a footer is to say of them.
fn recode_column(
    groups: &[&Group],
    index: usize,
    codec: Compression,
) -> ParquetResult<(Bytes, ColumnCloseResult)> {
    let chunks: Vec<_> = groups.iter().map(|group| &group.chunks[index]).collect();
    let size = chunks.iter().map(|chunk| chunk.pages.len()).sum();
    let mut pages = TrackedWrite::new(Vec::with_capacity(size));
    let properties = Arc::new(plan_column(&chunks, codec)?.build());
    let sink = Box::new(SerializedPageWriter::new(&mut pages));
    let mut column = get_column_writer(chunks[0].leaf.clone(), properties, sink);
    match &mut column {
        ColumnWriter::BoolColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::Int32ColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::Int64ColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::Int96ColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::FloatColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::DoubleColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::ByteArrayColumnWriter(to) => copy(groups, index, to),
        ColumnWriter::FixedLenByteArrayColumnWriter(to) => copy(groups, index, to),
    }?;
    let column = column.close()?;
    Ok((pages.into_inner()?.into(), column))
}

fn plan_column(chunks: &[&Chunk], codec: Compression) -> ParquetResult<WriterPropertiesBuilder> {
    let mut properties = WriterProperties::builder();
    let repeats = match chunks[0].leaf.physical_type() {
        Type::BOOLEAN => false,
        Type::INT32 => repeats::<Int32Type>(chunks)?,
        Type::INT64 => repeats::<Int64Type>(chunks)?,
        Type::INT96 => repeats::<Int96Type>(chunks)?,
        Type::FLOAT => repeats::<FloatType>(chunks)?,
        Type::DOUBLE => repeats::<DoubleType>(chunks)?,
        Type::BYTE_ARRAY => repeats::<ByteArrayType>(chunks)?,
        Type::FIXED_LEN_BYTE_ARRAY => repeats::<FixedLenByteArrayType>(chunks)?,
    };
    if let Some(encoding) = encodings::compact(chunks[0]) {
        properties = properties.set_encoding(encoding);
    }
    if chunks.iter().any(|chunk| chunk.bloom_filter.is_some()) {
        // The crate shrinks the filter to the values that turn out to be distinct.
        let values: u64 = chunks.iter().map(|chunk| chunk.values).sum();
        properties = properties
            .set_bloom_filter_fpp(0.01)
            .set_bloom_filter_max_ndv(values.clamp(1, 1 << 24));
    }
    Ok(properties
        .set_compression(codec)
        .set_dictionary_enabled(repeats))
}

/// Whether the first values of a column repeat enough for a dictionary to pay.
fn repeats<T: DataType>(chunks: &[&Chunk]) -> ParquetResult<bool> {
    let mut sample = Batch::<T>::default();
    for chunk in chunks {
        let wanted = SAMPLE.saturating_sub(sample.values.len());
        if wanted > 0 {
            sample.extend(&mut reader(chunk)?, wanted)?;
        }
    }
    let distinct: HashSet<_> = sample.values.iter().map(AsBytes::as_bytes).collect();
    // At 19 in 20 of a full sample, all the distinct values would just about fit in a dictionary.
    Ok(distinct.len() * 20 <= sample.values.len() * 19)
}

fn reader<T: DataType>(chunk: &Chunk) -> ParquetResult<ColumnReaderImpl<T>> {
    let pages = Box::new(Pages::new(chunk)?);
    Ok(ColumnReaderImpl::new(chunk.leaf.clone(), pages))
}

struct Batch<T: DataType> {
    values: Vec<T::T>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<T: DataType> Default for Batch<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
        }
    }
}

impl<T: DataType> Batch<T> {
    /// Reads at most `rows` more rows. Returns how many rows and levels it got.
    fn extend(&mut self, from: &mut ColumnReaderImpl<T>, rows: usize) -> ParquetResult<(u64, u64)> {
        let (definitions, repetitions) = (Some(&mut self.definitions), Some(&mut self.repetitions));
        let (rows, _, levels) =
            from.read_records(rows, definitions, repetitions, &mut self.values)?;
        Ok((rows as u64, levels as u64))
    }

    fn write(&mut self, to: &mut ColumnWriterImpl<T>) -> ParquetResult<()> {
        let [definitions, repetitions] = [&self.definitions, &self.repetitions]
            .map(|levels| Some(&levels[..]).filter(|levels| !levels.is_empty()));
        to.write_batch(&self.values, definitions, repetitions)?;
        self.values.clear();
        self.definitions.clear();
        self.repetitions.clear();
        Ok(())
    }
}

fn copy<T: DataType>(
    groups: &[&Group],
    index: usize,
    to: &mut ColumnWriterImpl<T>,
) -> ParquetResult<()> {
    let mut batch = Batch::<T>::default();
    for group in groups {
        let chunk = &group.chunks[index];
        let (mut from, mut found) = (reader(chunk)?, (0, 0));
        while let (rows, levels @ 1..) = batch.extend(&mut from, BATCH_ROWS)? {
            found = (found.0 + rows, found.1 + levels);
            batch.write(to)?;
        }
        // Or else this column would slip against the others for the rest of the output.
        if found != (group.rows, chunk.values) {
            return Err(ParquetError::General(
                "a column has too few or too many rows".into(),
            ));
        }
    }
    Ok(())
}
