//! The Arrow schema that pyarrow, pandas and polars keep in a footer, for types that Parquet lacks.

use std::sync::Arc;

use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Result;
use crate::format::records::damaged;

pub const KEY: &[u8] = b"ARROW:schema";
const CONTINUATION: [u8; 4] = [0xff; 4];

/// `None` for a schema that may be sound, but has what the Arrow crates cannot hold.
pub fn decode(value: &[u8]) -> Result<Option<Schema>> {
    let unreadable = || damaged("its ARROW:schema cannot be read");
    let bytes = BASE64_STANDARD.decode(value).map_err(|_| unreadable())?;
    let framed = bytes.strip_prefix(&CONTINUATION).unwrap_or(&bytes);
    let (length, message) = framed.split_first_chunk().ok_or_else(unreadable)?;
    let message = message.get(..u32::from_le_bytes(*length) as usize);
    let message = match arrow_ipc::root_as_message(message.ok_or_else(unreadable)?) {
        Ok(message) => message,
        // pyarrow lets metadata be any bytes.
        Err(flatbuffers::InvalidFlatbuffer::Utf8Error { .. }) => return Ok(None),
        Err(_) => return Err(unreadable()),
    };
    let schema = message.header_as_schema().ok_or_else(unreadable)?;
    Ok(arrow_ipc::convert::try_fb_to_schema(schema).ok())
}

pub fn encode(schema: &Schema) -> Vec<u8> {
    let (mut dictionaries, options) = (DictionaryTracker::new(true), IpcWriteOptions::default());
    let generator = IpcDataGenerator::default();
    let encoded =
        generator.schema_to_bytes_with_dictionary_tracker(schema, &mut dictionaries, &options);
    let mut message = encoded.ipc_message;
    message.resize(message.len().next_multiple_of(8), 0);
    let length = (message.len() as u32).to_le_bytes();
    BASE64_STANDARD
        .encode([&CONTINUATION, &length, &message[..]].concat())
        .into()
}

/// The fields inside a type.
fn children(kind: &DataType) -> &[FieldRef] {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    match kind {
        Struct(fields) => fields,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            std::slice::from_ref(item)
        }
        FixedSizeList(item, _) | Map(item, _) => std::slice::from_ref(item),
        _ => &[],
    }
}

/// Whether readers find these types from the Parquet schema alone, give or take their layout.
pub fn is_implied(fields: &[FieldRef]) -> bool {
    use DataType::{Boolean, Date32, Decimal128, FixedSizeBinary, LargeList, List, Map, Null};
    use DataType::{Struct, Time32, Time64, Timestamp};
    fields.iter().all(|field| {
        let is_plain = match field.data_type() {
            Null | Boolean | Date32 | Decimal128(..) | FixedSizeBinary(_) | Time64(_) => true,
            Time32(unit) => *unit != TimeUnit::Second,
            Timestamp(_, zone) => zone.as_deref().is_none_or(|zone| zone == "UTC"),
            List(_) | LargeList(_) | Struct(_) | Map(_, false) => true,
            other => {
                other.is_integer() || other.is_floating() || is_string(other) || is_binary(other)
            }
        };
        is_plain
            && field.metadata().keys().all(|key| key == "PARQUET:field_id")
            && is_implied(children(field.data_type()))
    })
}

fn is_string(kind: &DataType) -> bool {
    matches!(
        kind,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
    )
}

fn is_binary(kind: &DataType) -> bool {
    matches!(
        kind,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView
    )
}

/// The schema that holds the rows of both. Where only the layout differs, it has the first one's.
pub fn unite(a: &Schema, b: &Schema) -> Option<Schema> {
    let mut metadata = a.metadata.clone();
    metadata.extend(b.metadata.clone());
    let fields = unite_fields(&a.fields, &b.fields)?;
    Some(Schema { fields, metadata })
}

fn unite_fields(a: &[FieldRef], b: &[FieldRef]) -> Option<Fields> {
    let pairs = (a.len() == b.len()).then(|| a.iter().zip(b))?;
    pairs.map(|(a, b)| unite_field(a, b)).collect()
}

/// Names are left to the Parquet schema.
fn unite_field(a: &Field, b: &Field) -> Option<FieldRef> {
    let united = match (a.data_type(), b.data_type()) {
        (_, DataType::Null) => a.clone(),
        (DataType::Null, _) => b.clone(),
        _ if a.metadata() != b.metadata() || a.dict_is_ordered() != b.dict_is_ordered() => {
            return None;
        }
        (own, other) => a.clone().with_data_type(unite_types(own, other)?),
    };
    Some(Arc::new(
        united.with_nullable(a.is_nullable() || b.is_nullable()),
    ))
}

fn unite_types(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Map, Struct};
    Some(match (a, b) {
        (List(a), List(b) | LargeList(b)) => List(unite_field(a, b)?),
        (LargeList(a), List(b) | LargeList(b)) => LargeList(unite_field(a, b)?),
        (FixedSizeList(a, size), FixedSizeList(b, other)) if size == other => {
            FixedSizeList(unite_field(a, b)?, *size)
        }
        (Map(a, sorted), Map(b, other)) if sorted == other => Map(unite_field(a, b)?, *sorted),
        (Struct(a), Struct(b)) => Struct(unite_fields(a, b)?),
        (Dictionary(index, values), Dictionary(other, theirs)) => {
            let index = if capacity(other) > capacity(index) {
                other
            } else {
                index
            };
            Dictionary(index.clone(), unite_types(values, theirs)?.into())
        }
        _ if a == b || is_string(a) && is_string(b) || is_binary(a) && is_binary(b) => a.clone(),
        _ => return None,
    })
}

/// How many categories pandas gives codes of this type.
fn capacity(index: &DataType) -> u64 {
    let bits = index.primitive_width().unwrap_or(1) as u32 * 8;
    (u64::MAX >> (64 - bits + u32::from(index.is_signed_integer()))) - 1
}

/// A column whose readers take its dictionary page for its categories.
#[derive(Clone, Copy)]
pub struct Categorical {
    pub is_ordered: bool,
    /// The most categories that a row group may have.
    pub capacity: u64,
}

/// For each column that Parquet stores, whether it is categorical.
pub fn categoricals(fields: &[FieldRef]) -> Vec<Option<Categorical>> {
    let of_field = |field: &FieldRef| match field.data_type() {
        DataType::Dictionary(index, values) if is_string(values) || is_binary(values) => {
            vec![Some(Categorical {
                is_ordered: field.dict_is_ordered() == Some(true),
                capacity: capacity(index),
            })]
        }
        other if children(other).is_empty() => vec![None],
        nested => categoricals(children(nested)),
    };
    fields.iter().flat_map(of_field).collect()
}
