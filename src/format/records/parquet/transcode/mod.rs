//! Joining chunks of numbers or strings without making a value of each row.
//!
//! An entry of a source's dictionary is checked, compared and looked up once, and its rows then
//! cost only their indices. The `parquet` crate's writer, which takes several times as long, is
//! left with the rarer types and encodings.

mod bounds;
mod chunk;
mod reader;
mod values;
mod writer;

use bytes::Bytes;
use parquet::basic::Type;
use parquet::column::writer::ColumnCloseResult;
use parquet::schema::types::ColumnDescPtr;

use super::codec::PageCodec;
use super::group::Chunk;
use crate::Result;
use bounds::Order;
use values::VARIABLE;
use writer::Writer;

/// A column's pages, and what a footer is to say of them.
pub type Encoded = (Bytes, ColumnCloseResult);

/// How a column is to be written.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub leaf: &'a ColumnDescPtr,
    pub codec: PageCodec,
    /// The size at which its dictionary gives way to plain values, if it is to have one.
    pub dictionary_limit: Option<usize>,
}

/// Joins `chunks`, each with its number of rows, whose levels mean what the plan's do. `None` if
/// they have a type, an encoding or a NaN that is not handled here.
pub fn transcode(plan: Plan, chunks: &[(&Chunk, u64)]) -> Result<Option<Encoded>> {
    let Some(order) = Order::of(plan.leaf) else {
        return Ok(None);
    };
    match plan.leaf.physical_type() {
        Type::INT32 | Type::FLOAT => join::<4>(plan, order, chunks),
        Type::INT64 | Type::DOUBLE => join::<8>(plan, order, chunks),
        _ => join::<VARIABLE>(plan, order, chunks),
    }
}

fn join<const WIDTH: usize>(
    plan: Plan,
    order: Order,
    chunks: &[(&Chunk, u64)],
) -> Result<Option<Encoded>> {
    let (mut writer, mut batch) = (Writer::<WIDTH>::new(plan, order), Default::default());
    for &(chunk, rows) in chunks {
        if !reader::read(chunk, rows, &mut batch, &mut writer)? || writer.has_nan() {
            return Ok(None);
        }
    }
    writer.finish().map(Some)
}
