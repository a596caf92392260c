//! Re-encoding small row groups as one, the columns side by side.
//!
//! Values are moved as they are stored, so no type is ever converted.

use std::sync::Arc;

use bytes::Bytes;
use hashbrown::{HashMap, HashSet};
use parquet::basic::{CompressionCodec, Encoding, Type};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::{AsBytes, DataType, Int32Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::{DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};
use rayon::prelude::*;

use super::categories::{Categories, Renumbering};
use super::codec::PageCodec;
use super::encodings;
use super::footer::Footer;
use super::group::{Chunk, Group};
use super::pages::{self, Pages, external, guarded};
use super::schema::Link;
use super::transcode::{Encoded, Plan, transcode};
use super::values::{Batch, Batching, Typed, reader};
use crate::Result;
use crate::format::records::damaged;
use crate::format::{FormatOptions, Input};
use crate::memory::Lease;

/// How many values are looked at to decide on a dictionary.
const SAMPLE: usize = 16_384;

/// Row groups that are to become one.
pub struct Run<'a> {
    /// Each with its link for every column of the output.
    pub groups: Vec<(&'a Group, Arc<[Link]>)>,
    /// For every column of the output, the dictionary that it must have.
    pub categories: Vec<Option<Categories>>,
}

/// One row group with the rows of a run, whose page headers have been checked. Without a `codec`,
/// each column gets the one that most of it has.
pub fn recode(
    schema: &SchemaDescPtr,
    run: &Run,
    codec: Option<CompressionCodec>,
    level: Option<i32>,
    lease: &Lease,
) -> Result<Group> {
    let recode_column = |(index, leaf): (usize, &ColumnDescPtr)| {
        let parts = run.groups.iter().map(|(group, links)| {
            let chunk = &group.chunks[links[index].column];
            Ok(Part {
                chunk,
                rows: group.rows,
                link: &links[index],
                batching: Batching::of(chunk)?,
            })
        });
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let largest = parts.iter().map(|part| part.batching);
        let largest = largest.max_by_key(|batching| batching.bytes);
        let _permit = largest.expect("a run has a row group").reserve(lease)?;
        let column = Column {
            leaf,
            parts,
            categories: run.categories[index].as_ref(),
            codec,
            level,
        };
        guarded(|| column.run_as(leaf.physical_type()))
    };
    let columns = schema.columns().par_iter().enumerate().with_max_len(1);
    let columns: Vec<_> = columns.map(recode_column).collect::<Result<_>>()?;
    let file = guarded(|| {
        let size = columns.iter().map(|(pages, _)| pages.len()).sum::<usize>();
        let buffer = Vec::with_capacity(size + size / 16);
        let mut file = SerializedFileWriter::new(buffer, schema.root_schema_ptr(), Arc::default())?;
        let mut row_group = file.next_row_group()?;
        for (pages, column) in columns {
            row_group.append_column(&pages, column)?;
        }
        row_group.close()?;
        file.into_inner()
    })?;
    let rows: u64 = run.groups.iter().map(|(group, _)| group.rows).sum();
    let file = Input::Memory(Bytes::from(file));
    let recoded = Footer::read(&file, &FormatOptions::default())?.group(0)?;
    let Some((mut group, _)) = recoded.filter(|(group, _)| group.rows == rows) else {
        return Err(damaged("its columns do not add up to its rows"));
    };
    let uses_new_name = |chunk| encodings::uses(chunk, Encoding::RLE_DICTIONARY);
    if !run.groups[0].0.chunks.iter().any(uses_new_name) {
        (group.chunks.iter_mut()).try_for_each(encodings::use_old_dictionary_name)?;
    }
    Ok(group)
}

/// What one row group gives to a column of the output.
struct Part<'a> {
    chunk: &'a Chunk,
    rows: u64,
    link: &'a Link,
    batching: Batching,
}

struct Column<'a> {
    leaf: &'a ColumnDescPtr,
    parts: Vec<Part<'a>>,
    categories: Option<&'a Categories>,
    codec: Option<CompressionCodec>,
    level: Option<i32>,
}

impl Typed for Column<'_> {
    type Output = Encoded;

    fn run<T: DataType>(self) -> ParquetResult<Self::Output> {
        let plan = Plan {
            leaf: self.leaf,
            codec: self.codec()?,
            dictionary_limit: match self.categories {
                Some(_) => Some(usize::MAX),
                None => self.dictionary_limit::<T>()?,
            },
        };
        let chunks: Vec<_> = self
            .parts
            .iter()
            .map(|part| (part.chunk, part.rows))
            .collect();
        let transcoded = self.is_ordinary().then(|| transcode(plan, &chunks));
        match transcoded.transpose().map_err(external)?.flatten() {
            Some(encoded) => Ok(encoded),
            None => self.rewrite::<T>(plan),
        }
    }
}

impl Column<'_> {
    /// Whether its values and levels can stay as they are, and need no filter or fixed dictionary.
    fn is_ordinary(&self) -> bool {
        let levels = self.leaf.max_def_level() as usize + 1;
        let is_ordinary = |part: &Part| {
            !part.link.is_null
                && part.link.definitions.len() == levels
                && part.chunk.bloom_filter.is_none()
        };
        self.categories.is_none() && self.parts.iter().all(is_ordinary)
    }

    /// Has the crate decode and encode every value.
    fn rewrite<T: DataType>(&self, plan: Plan) -> ParquetResult<Encoded> {
        let size = self.parts.iter().map(|part| part.chunk.pages.len()).sum();
        let (mut pages, codec) = (TrackedWrite::new(Vec::with_capacity(size)), plan.codec);
        let levels = pages::level_lists(self.leaf);
        let sink = Box::new(Sink {
            pages: SerializedPageWriter::new(&mut pages),
            codec,
            renumbering: self.categories.map(|all| Renumbering::new(all, levels)),
        });
        let properties = Arc::new(self.properties(plan.dictionary_limit));
        let mut to = ColumnWriterImpl::<T>::new(self.leaf.clone(), properties, sink);
        let mut batch = Batch::<T>::default();
        for part in &self.parts {
            if part.link.is_null {
                self.copy_nulls(part, &mut to)?;
                continue;
            }
            batch.read(part.chunk, part.rows, part.batching, |batch| {
                self.widen(part.link, batch);
                write(&mut to, &batch.values, batch)
            })?;
        }
        let mut closed = to.close()?;
        let metadata = closed.metadata.into_builder();
        closed.metadata = metadata.set_compression_codec(codec.codec).build()?;
        Ok((pages.into_inner()?.into(), closed))
    }

    fn typed_chunks(&self) -> impl Iterator<Item = &Chunk> {
        let typed = self.parts.iter().filter(|part| !part.link.is_null);
        typed.map(|part| part.chunk)
    }

    /// Turns a source's definition levels into ours, where it has required what we leave optional.
    fn widen<T: DataType>(&self, link: &Link, batch: &mut Batch<T>) {
        let highest = self.leaf.max_def_level();
        if link.definitions.len() == 1 && highest > 0 {
            batch.definitions.resize(batch.values.len(), highest);
        } else if link.definitions.len() <= highest as usize {
            (batch.definitions.iter_mut())
                .for_each(|level| *level = link.definitions[*level as usize]);
        }
    }

    fn copy_nulls<T: DataType>(
        &self,
        part: &Part,
        to: &mut ColumnWriterImpl<T>,
    ) -> ParquetResult<()> {
        if part.chunk.leaf.physical_type() != Type::INT32 {
            return Err(external(crate::Error::unsupported(
                "a column of nulls is not stored as INT32",
            )));
        }
        Batch::<Int32Type>::default().read(part.chunk, part.rows, part.batching, |batch| {
            if !batch.values.is_empty() {
                return Err(external(damaged("a column of nulls has a value")));
            }
            self.widen(part.link, batch);
            if self.leaf.max_rep_level() > 0 {
                batch.repetitions.resize(batch.definitions.len(), 0);
            }
            write(to, &[], batch)
        })
    }

    fn codec(&self) -> ParquetResult<PageCodec> {
        let mut shares = HashMap::<u8, u64>::new();
        for Part { chunk, .. } in &self.parts {
            let share = shares.entry(chunk.codec as u8).or_default();
            *share = share.saturating_add(chunk.uncompressed);
        }
        let chunks = self.parts.iter().rev().map(|part| part.chunk);
        let usual = chunks.max_by_key(|chunk| shares[&(chunk.codec as u8)]);
        let usual = usual.expect("a run has a row group");
        let mut pages = Pages::new(usual)?;
        if usual.codec == CompressionCodec::LZ4 {
            pages.next().transpose()?;
        }
        Ok(PageCodec {
            codec: self.codec.unwrap_or(usual.codec),
            level: self.level,
            is_bare: pages.is_bare_lz4,
        })
    }

    fn properties(&self, limit: Option<usize>) -> WriterProperties {
        let mut properties = WriterProperties::builder();
        if let Some(encoding) = self.typed_chunks().next().and_then(encodings::compact) {
            properties = properties.set_encoding(encoding);
        }
        if self
            .typed_chunks()
            .any(|chunk| chunk.bloom_filter.is_some())
        {
            // The crate shrinks the filter to the values that turn out to be distinct.
            let values: u64 = self.typed_chunks().map(|chunk| chunk.values).sum();
            properties = properties
                .set_bloom_filter_fpp(0.01)
                .set_bloom_filter_max_ndv(values.clamp(1, 1 << 24));
        }
        // The crate holds a page's values until the page is full, which long lists make very many.
        let fewest_rows = self.parts.iter().map(|part| part.batching.rows).min();
        if let Some(rows @ ..1024) = fewest_rows {
            properties = properties.set_data_page_row_count_limit(4 * rows);
        }
        let properties = properties.set_dictionary_enabled(limit.is_some());
        properties
            .set_dictionary_page_size_limit(limit.unwrap_or(0))
            .build()
    }

    /// The size at which the column's dictionary gives way to plain values, if it is to have one.
    fn dictionary_limit<T: DataType>(&self) -> ParquetResult<Option<usize>> {
        // Strings that repeat within their own files would be written out once for every row.
        let pays =
            |chunk: &Chunk| pages::dictionary_size(chunk).is_some_and(|n| n * 4 <= chunk.values);
        let is_long = matches!(
            T::get_physical_type(),
            Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY
        );
        if is_long && self.typed_chunks().any(pays) {
            let sizes = self.typed_chunks().map(|chunk| chunk.uncompressed as usize);
            return Ok(Some(
                sizes.fold(DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT, usize::saturating_add),
            ));
        }
        let repeats = T::get_physical_type() != Type::BOOLEAN && self.repeats::<T>()?;
        Ok(repeats.then_some(DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT))
    }

    /// Whether the first values repeat enough for a dictionary to pay.
    fn repeats<T: DataType>(&self) -> ParquetResult<bool> {
        let mut sample = Batch::<T>::default();
        for part in self.parts.iter().filter(|part| !part.link.is_null) {
            let wanted = SAMPLE.saturating_sub(sample.values.len());
            if wanted > 0 {
                sample.extend(&mut reader(part.chunk)?, wanted.min(4 * part.batching.rows))?;
            }
        }
        let distinct: HashSet<_> = sample.values.iter().map(AsBytes::as_bytes).collect();
        // At 19 in 20 of a full sample, all the distinct values would just about fit in a dictionary.
        Ok(distinct.len() * 20 <= sample.values.len() * 19)
    }
}

fn write<T: DataType, L: DataType>(
    to: &mut ColumnWriterImpl<T>,
    values: &[T::T],
    levels: &Batch<L>,
) -> ParquetResult<()> {
    let [definitions, repetitions] = [&levels.definitions, &levels.repetitions]
        .map(|levels| Some(&levels[..]).filter(|levels| !levels.is_empty()));
    to.write_batch(values, definitions, repetitions).map(drop)
}

/// Takes pages from the crate uncompressed, and stores them.
struct Sink<'a> {
    pages: SerializedPageWriter<'a, Vec<u8>>,
    codec: PageCodec,
    renumbering: Option<Renumbering<'a>>,
}

impl PageWriter for Sink<'_> {
    fn write_page(&mut self, page: CompressedPage) -> ParquetResult<PageWriteSpec> {
        let mut page = page.compressed_page().clone();
        if let Some(renumbering) = &mut self.renumbering {
            renumbering.apply(&mut page).map_err(external)?;
        }
        let size = page.buffer().len();
        let stored = self.codec.compress(page.buffer()).map_err(external)?;
        *pages::buffer_mut(&mut page) = stored.into();
        self.pages.write_page(CompressedPage::new(page, size))
    }

    fn close(&mut self) -> ParquetResult<()> {
        self.pages.close()
    }
}
