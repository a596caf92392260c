//! What the footers of files that share an output have in common: the schema and the keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::Type;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};
use serde_json::Value;

use super::field::{element, file, key_value, order};
use super::pages::guarded;
use super::thrift::{I32, Struct};
use crate::format::records::signature::{self, Recent, SPARK_VERSION};
use crate::format::records::{NESTING_LIMIT, avro, damaged};
use crate::{Error, Result};

const PANDAS: &[u8] = b"pandas";
const ARROW_SCHEMA: &[u8] = b"ARROW:schema";
/// Hive and Spark shift INT96 timestamps, or not, by whether a writer's name starts with this.
const JAVA_WRITER: &str = "parquet-mr";

thread_local!(static TABLES: Recent<Table> = Recent::default());

pub struct Table {
    pub schema: SchemaDescPtr,
    /// An output's footer, without its rows and row groups.
    pub footer: Vec<u8>,
    pub signature: Arc<str>,
}

type Keys<'a> = BTreeMap<&'a [u8], Option<Vec<u8>>>;

impl Table {
    pub fn of(footer: &Struct, encoded: &[u8]) -> Result<Arc<Self>> {
        let source = [
            footer.encoded_list(file::SCHEMA),
            footer.encoded_list(file::KEY_VALUES),
            footer.binary(file::CREATED_BY).unwrap_or_default(),
        ];
        signature::remembered(&TABLES, &source, || Self::parse(footer, encoded))
    }

    fn parse(footer: &Struct, encoded: &[u8]) -> Result<Self> {
        let elements: Vec<_> = footer.items(file::SCHEMA).collect();
        check_nesting(&elements)?;
        let schema = guarded(|| ParquetMetaDataReader::decode_schema(encoded))?;
        let pairs = footer.items(file::KEY_VALUES).map(Struct::parse);
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let value = |pair: &Struct| pair.binary(key_value::VALUE).map(<[u8]>::to_vec);
        let mut keys: Keys = (pairs.iter())
            .map(|pair| (pair.binary(key_value::KEY).unwrap_or_default(), value(pair)))
            .collect();
        forget_range_index(&mut keys)?;

        let is_int96 = |column: &ColumnDescPtr| column.physical_type() == Type::INT96;
        let writer = footer.binary(file::CREATED_BY).unwrap_or_default();
        let java =
            writer.starts_with(JAVA_WRITER.as_bytes()) && schema.columns().iter().any(is_int96);
        let details = format!(
            "{} columns{}{}",
            schema.num_columns(),
            if java {
                ", INT96 as Java writes it"
            } else {
                ""
            },
            signature::list_keys(keys.keys().copied()),
        );
        let essences = keys.iter().map(|(key, value)| {
            let value = value.as_deref().unwrap_or_default();
            (key, essence(key, value).unwrap_or_else(|| value.to_vec()))
        });
        // The root's name is the writer's whim.
        let identity = (&elements[1..], java, essences.collect::<Vec<_>>());
        Ok(Self {
            signature: signature::describe(&outline(&schema), details, identity),
            footer: shared_footer(&elements, &keys, schema.num_columns(), java),
            schema,
        })
    }
}

/// The crate follows a schema's counts of children by recursion, and allocates by them.
fn check_nesting(elements: &[&[u8]]) -> Result<()> {
    let mut awaited = vec![1];
    for encoded in elements {
        let children = Struct::parse(encoded)?.int(element::CHILDREN).unwrap_or(0);
        match awaited.last_mut() {
            Some(siblings) if children >= 0 => *siblings -= 1,
            _ => return Err(damaged("its schema is not a tree")),
        }
        awaited.push(children);
        if awaited.len() > NESTING_LIMIT + 2 {
            let message = format!("its schema nests more than {NESTING_LIMIT} deep");
            return Err(Error::bad_data(message));
        }
        while awaited.pop_if(|left| *left == 0).is_some() {}
    }
    if !awaited.is_empty() {
        return Err(damaged("its schema is incomplete"));
    }
    Ok(())
}

fn outline(schema: &SchemaDescPtr) -> String {
    let column = |of: &ColumnDescPtr| {
        let (path, stored, meant) = (of.path().string(), of.physical_type(), of.converted_type());
        format!("{path} {stored}/{meant}").replace("/NONE", "")
    };
    let columns: Vec<_> = schema.columns().iter().take(40).map(column).collect();
    columns.join(", ")
}

fn shared_footer(elements: &[&[u8]], keys: &Keys, columns: usize, java: bool) -> Vec<u8> {
    let pair = |(key, value): (&&[u8], &Option<Vec<u8>>)| {
        let mut pair = Struct::default();
        pair.set_binary(key_value::KEY, key);
        if let Some(value) = value {
            pair.set_binary(key_value::VALUE, value);
        }
        pair.encode()
    };
    let family = java.then(|| format!("{JAVA_WRITER} compatible "));
    let writer = family.unwrap_or_default() + "combiner version " + env!("CARGO_PKG_VERSION");
    let mut by_type = Struct::default();
    by_type.set_nested(order::BY_TYPE, Struct::default().encode());

    let mut footer = Struct::default();
    footer.set_number(file::VERSION, I32, 1);
    footer.set_list(file::SCHEMA, elements);
    if !keys.is_empty() {
        footer.set_list(file::KEY_VALUES, &keys.iter().map(pair).collect::<Vec<_>>());
    }
    footer.set_binary(file::CREATED_BY, writer.as_bytes());
    footer.set_list(file::COLUMN_ORDERS, &vec![by_type.encode(); columns]);
    footer.encode()
}

/// Takes pandas's note that rows are numbered from 0 to n out of `keys`: it holds for one file only.
fn forget_range_index(keys: &mut Keys) -> Result<()> {
    let old = keys.get(PANDAS).cloned().flatten().unwrap_or_default();
    let mut pandas: Value = serde_json::from_slice(&old).unwrap_or_default();
    let Some(Value::Array(indexes)) = pandas.get_mut("index_columns") else {
        return Ok(());
    };
    let is_range = |index: &mut Value| index["kind"] == "range";
    let ranges: Vec<_> = indexes.extract_if(.., is_range).collect();
    if ranges.iter().any(|range| !range["name"].is_null()) {
        return Err(Error::refused(
            "pandas keeps its named index as a range in the footer, which a merged file cannot \
             hold; write it with index=True",
        ));
    }
    if ranges.is_empty() {
        return Ok(());
    }
    let mut new = pandas.to_string().into_bytes();
    keys.insert(PANDAS, Some(new.clone()));
    // Arrow's schema holds a copy. Padded to the old length, the new text moves nothing in there.
    if let Some(Some(arrow)) = keys.get_mut(ARROW_SCHEMA)
        && let Ok(mut message) = BASE64_STANDARD.decode(&arrow)
        && let Some(at) = memchr::memmem::find(&message, &old)
        && new.len() <= old.len()
    {
        new.resize(old.len(), b' ');
        message[at..at + old.len()].copy_from_slice(&new);
        *arrow = BASE64_STANDARD.encode(message).into_bytes();
    }
    Ok(())
}

/// The part of a key's value that bears on how rows are read, if that is less than all of it.
fn essence(key: &[u8], value: &[u8]) -> Option<Vec<u8>> {
    match key {
        SPARK_VERSION => Some(signature::spark_era(value).to_vec()),
        b"parquet.avro.schema" | b"avro.schema" => {
            Some(avro::canonical(value).ok()?.to_string().into_bytes())
        }
        PANDAS => {
            let mut pandas: serde_json::Map<_, _> = serde_json::from_slice(value).ok()?;
            pandas.retain(|key, _| key != "creator" && key != "pandas_version");
            serde_json::to_vec(&pandas).ok()
        }
        ARROW_SCHEMA => arrow_fields(&BASE64_STANDARD.decode(value).ok()?).map(<[u8]>::to_vec),
        _ => None,
    }
}

/// The end of an Arrow schema message, from its list of fields on.
///
/// A FlatBuffer points only forwards, so this holds all that the fields refer to. It leaves out the
/// schema's metadata, which lies before it and repeats the footer's other keys.
fn arrow_fields(message: &[u8]) -> Option<&[u8]> {
    let buffer = message.strip_prefix(&[0xff; 4])?.get(4..)?;
    let word = |at: usize| Some(u32::from_le_bytes(*buffer.get(at..)?.first_chunk()?));
    let follow = |at: usize| Some(at + word(at)? as usize);
    let field = |table: usize, index: usize| {
        let slots = table.checked_add_signed(-(word(table)? as i32 as isize))?;
        let offset = word(slots + 4 + 2 * index)? as u16;
        follow(table + usize::from(offset)).filter(|_| offset > 0)
    };
    let schema = field(follow(0)?, 2)?;
    let fields = buffer.get(field(schema, 1)?..)?;
    // The padding at the end depends on the length of the whole.
    Some(&fields[..=fields.iter().rposition(|byte| *byte != 0)?])
}
