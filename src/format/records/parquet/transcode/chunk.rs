//! Putting finished pages into a chunk, with its statistics and indexes.

use std::collections::BTreeSet;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Encoding, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bounds::{Bounds, Order};
use super::{Encoded, Plan};
use crate::Result;
use crate::format::records::parquet::pages::guarded;

/// Longer strings are cut to this many bytes in statistics.
const LONGEST_BOUND: usize = 64;

pub struct FinishedPage {
    pub stored: Bytes,
    /// Before it was compressed.
    pub size: usize,
    pub encoding: Encoding,
    pub rows: u64,
    pub levels: usize,
    pub nulls: usize,
    pub bounds: Option<Bounds>,
}

/// `dictionary` is its plain values and their number.
pub fn assemble<const WIDTH: usize>(
    plan: Plan,
    order: Order,
    dictionary: Option<(&[u8], usize)>,
    pages: Vec<FinishedPage>,
) -> Result<Encoded> {
    let mut all = Vec::new();
    if let Some((values, count)) = dictionary {
        let page = Page::DictionaryPage {
            buf: plan.codec.compress(values)?.into(),
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        all.push(CompressedPage::new(page, values.len()));
    }
    all.extend(pages.iter().map(data_page));
    let counts = encoding_counts(&all);
    let encodings: BTreeSet<_> = counts
        .iter()
        .map(|count| count.encoding)
        .chain([Encoding::RLE])
        .collect();
    guarded(|| {
        let size: usize = all.iter().map(|page| page.data().len() + 64).sum();
        let mut bytes = TrackedWrite::new(Vec::with_capacity(size));
        let mut writer = SerializedPageWriter::new(&mut bytes);
        let written: Vec<_> = all
            .into_iter()
            .map(|page| writer.write_page(page))
            .collect::<ParquetResult<_>>()?;
        let (of_data, mut offsets) = (
            &written[written.len() - pages.len()..],
            OffsetIndexBuilder::new(),
        );
        for (page, place) in pages.iter().zip(of_data) {
            offsets.append_row_count(page.rows as i64);
            offsets.append_offset_and_size(place.offset as i64, place.compressed_size as i32);
        }
        let bytes = Bytes::from(bytes.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(plan.leaf.clone())
            .set_compression_codec(plan.codec.codec)
            .set_encodings(Vec::from_iter(encodings))
            .set_page_encoding_stats(counts)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(
                written
                    .iter()
                    .map(|page| page.uncompressed_size as i64)
                    .sum(),
            )
            .set_num_values(pages.iter().map(|page| page.levels as i64).sum())
            .set_dictionary_page_offset(dictionary.map(|_| 0))
            .set_data_page_offset(of_data[0].offset as i64)
            .set_statistics(statistics::<WIDTH>(plan.leaf, order, &pages));
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: pages.iter().map(|page| page.rows).sum(),
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: column_index::<WIDTH>(plan.leaf, order, &pages)?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, closed))
    })
}

fn data_page(page: &FinishedPage) -> CompressedPage {
    let stored = Page::DataPage {
        buf: page.stored.clone(),
        num_values: page.levels as u32,
        encoding: page.encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    CompressedPage::new(stored, page.size)
}

fn encoding_counts(pages: &[CompressedPage]) -> Vec<PageEncodingStats> {
    let kind = |page: &CompressedPage| -> (PageType, _) { (page.page_type(), page.encoding()) };
    let count = |alike: &[CompressedPage]| {
        let ((page_type, encoding), count) = (kind(&alike[0]), alike.len() as i32);
        PageEncodingStats {
            page_type,
            encoding,
            count,
        }
    };
    pages
        .chunk_by(|a, b| kind(a) == kind(b))
        .map(count)
        .collect()
}

/// Bounds of a sensible length that take in `bounds`, if there are any. Text stays text.
fn shortened(bounds: &Bounds) -> Option<Bounds> {
    let Bounds { mut min, mut max } = bounds.clone();
    if min.len() > LONGEST_BOUND {
        let starts_character = |&at: &usize| min[at] & 0xc0 != 0x80;
        min.truncate((0..=LONGEST_BOUND).rfind(starts_character).unwrap_or(0));
    }
    if max.len() > LONGEST_BOUND {
        let last = max[..LONGEST_BOUND].iter().rposition(|&byte| byte < 0x7f)?;
        max.truncate(last + 1);
        max[last] += 1;
    }
    Some(Bounds { min, max })
}

fn statistics<const WIDTH: usize>(
    leaf: &ColumnDescPtr,
    order: Order,
    pages: &[FinishedPage],
) -> Statistics {
    let mut exact = None;
    (pages.iter()).for_each(|page| Bounds::widen::<WIDTH>(&mut exact, page.bounds.clone(), order));
    let summary = Summary {
        bounds: exact.as_ref().and_then(shortened),
        exact,
        nulls: pages.iter().map(|page| page.nulls as u64).sum(),
        order,
    };
    fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
        bytes.try_into().expect("a bound is as wide as its type")
    }
    match leaf.physical_type() {
        Type::INT32 => Statistics::Int32(summary.typed(|bytes| i32::from_le_bytes(array(bytes)))),
        Type::INT64 => Statistics::Int64(summary.typed(|bytes| i64::from_le_bytes(array(bytes)))),
        Type::FLOAT => Statistics::Float(summary.typed(|bytes| f32::from_le_bytes(array(bytes)))),
        Type::DOUBLE => Statistics::Double(summary.typed(|bytes| f64::from_le_bytes(array(bytes)))),
        _ => Statistics::ByteArray(summary.typed(|bytes| ByteArray::from(bytes.to_vec()))),
    }
}

struct Summary {
    exact: Option<Bounds>,
    bounds: Option<Bounds>,
    nulls: u64,
    order: Order,
}

impl Summary {
    fn typed<T>(&self, parse: impl Fn(&[u8]) -> T) -> ValueStatistics<T> {
        let (bounds, both) = (
            self.bounds.as_ref(),
            self.bounds.as_ref().zip(self.exact.as_ref()),
        );
        let (min, max) = bounds
            .map(|bounds| (parse(&bounds.min), parse(&bounds.max)))
            .unzip();
        ValueStatistics::new(min, max, None, Some(self.nulls), false)
            .with_min_is_exact(both.is_some_and(|(stated, exact)| stated.min == exact.min))
            .with_max_is_exact(both.is_some_and(|(stated, exact)| stated.max == exact.max))
            .with_nan_count((self.order == Order::Float).then_some(0))
            .with_backwards_compatible_min_max(self.order == Order::Signed)
    }
}

fn column_index<const WIDTH: usize>(
    leaf: &ColumnDescPtr,
    order: Order,
    pages: &[FinishedPage],
) -> ParquetResult<Option<ColumnIndexMetaData>> {
    let (mut index, mut all) = (ColumnIndexBuilder::new(leaf.physical_type()), Vec::new());
    for page in pages {
        let (nulls, nans) = (page.nulls as i64, (order == Order::Float).then_some(0));
        match page.bounds.as_ref().map(shortened) {
            None => index.append(true, Vec::new(), Vec::new(), nulls, nans),
            Some(None) => return Ok(None),
            Some(Some(bounds)) => {
                index.append(false, bounds.min.clone(), bounds.max.clone(), nulls, nans);
                all.push(bounds);
            }
        }
    }
    let rises = |a: &Bounds, b: &Bounds| {
        order.compare::<WIDTH>(&a.min, &b.min).is_le()
            && order.compare::<WIDTH>(&a.max, &b.max).is_le()
    };
    if all.is_sorted_by(rises) {
        index.set_boundary_order(BoundaryOrder::ASCENDING);
    }
    index.build().map(Some)
}
