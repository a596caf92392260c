//! Keeping a column's minimum and maximum only where they are true in an output.
//!
//! An output says that all its statistics go by their type's order, which every reader knows, and
//! names a writer for whose faults no reader makes allowances.

use parquet::basic::{LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use super::field::statistics::{
    MAX, MAX_IS_EXACT, MIN, MIN_IS_EXACT, NANS, SIGNED_MAX, SIGNED_MIN,
};
use super::field::{column, order};
use super::thrift::Struct;

/// Corrects the statistics in `metadata`, which go by `order`. Returns whether the bounds of the
/// column's pages hold too.
pub fn restate(metadata: &mut Struct, leaf: &ColumnDescriptor, order: Option<i16>) -> bool {
    let by_type = order == Some(order::BY_TYPE) && leaf.physical_type() != Type::INT96;
    let Ok(mut statistics) = metadata.nested(column::STATISTICS) else {
        return by_type;
    };
    // Old writers compared bytes as signed numbers, and some reused their buffers.
    if matches!(
        leaf.physical_type(),
        Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY | Type::INT96
    ) {
        statistics.remove(&[SIGNED_MIN, SIGNED_MAX]);
    }
    // Spark and DuckDB rank NaN highest, so a maximum that ignores it would hide rows from them.
    let has_nan = statistics.int(NANS).is_some_and(|nans| nans > 0);
    let is_float = matches!(leaf.physical_type(), Type::FLOAT | Type::DOUBLE)
        || leaf.logical_type_ref() == Some(&LogicalType::Float16);
    let total_order = is_float && order == Some(order::IEEE_754) && statistics.has(NANS);
    if has_nan || total_order {
        statistics.remove(&[SIGNED_MIN, SIGNED_MAX]);
    }
    if has_nan || !(by_type || total_order) {
        statistics.remove(&[MIN, MAX, MIN_IS_EXACT, MAX_IS_EXACT]);
    } else if total_order {
        sign_zero(&mut statistics, MIN, 0x80);
        sign_zero(&mut statistics, MAX, 0);
    }
    let encoded = statistics.encode();
    metadata.set_nested(column::STATISTICS, encoded);
    by_type && !has_nan
}

/// By their type's order both zeros are equal, so a bound of zero must take in the other one.
fn sign_zero(statistics: &mut Struct, bound: i16, sign: u8) {
    let mut float = statistics.binary(bound).unwrap_or_default().to_vec();
    if let [rest @ .., top @ (0 | 0x80)] = &mut float[..]
        && rest.iter().all(|byte| *byte == 0)
    {
        *top = sign;
        statistics.set_binary(bound, &float);
    }
}
