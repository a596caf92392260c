//! What a file's footer says of its table, and what the footer of an output says in its place.

use std::collections::BTreeMap;
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use super::arrow::{self, Categorical};
use super::field::{file, key_value, order};
use super::nesting::Nesting;
use super::notes::{self, Extent};
use super::pages::guarded;
use super::schema::Node;
use super::signature::Signature;
use super::thrift::{I32, Struct};
use crate::format::FormatOptions;
use crate::format::records::metadata::{self, SPARK_TODAY, SPARK_VERSION};
use crate::format::records::signature::{Recent, remembered, shortened};
use crate::format::records::{AnySignature, avro, damaged};
use crate::{Result, show};

/// Hive and Spark shift timestamps, or not, by whether a writer's name starts with this.
const JAVA_WRITER: &str = "parquet-mr";
/// Old releases of parquet-java reject a writer's name that has no build.
const WRITER: &str = concat!(
    "combiner version ",
    env!("CARGO_PKG_VERSION"),
    " (build release)"
);

thread_local!(static TABLES: Recent<Table> = Recent::default());

type Keys = BTreeMap<Vec<u8>, Vec<u8>>;

/// The table of one file.
pub struct Table {
    pub schema: SchemaDescPtr,
    pub nesting: Nesting,
    pub signature: Arc<AnySignature>,
    pub extent: Extent,
    /// As the file has them, less what holds for it alone.
    keys: Keys,
}

impl Table {
    pub fn of(footer: &Struct, encoded: &[u8], options: &FormatOptions) -> Result<Arc<Self>> {
        let source = [
            footer.encoded_list(file::SCHEMA),
            footer.encoded_list(file::KEY_VALUES),
            footer.binary(file::CREATED_BY).unwrap_or_default(),
            &metadata::dropped_keys(options),
        ];
        remembered(&TABLES, &source, || Self::parse(footer, encoded, options))
    }

    fn parse(footer: &Struct, encoded: &[u8], options: &FormatOptions) -> Result<Self> {
        let root = Node::parse(&Vec::from_iter(footer.items(file::SCHEMA)))?;
        let schema = guarded(|| ParquetMetaDataReader::decode_schema(encoded))?;
        let keys = read_keys(footer, &root, options)?;
        let has_dates = root.has_dates();
        let essences = (keys.iter()).map(|(key, value)| (&key[..], essence(key, value, has_dates)));
        let writer = footer.binary(file::CREATED_BY).unwrap_or_default();
        let signature = Signature {
            outline: outline(&schema),
            root,
            keys: essences.collect(),
            has_java_dates: has_dates && writer.starts_with(JAVA_WRITER.as_bytes()),
        };
        let note = |key| notes::parse(keys.get(key)?);
        Ok(Self {
            nesting: Nesting::of(&schema),
            schema,
            signature: Arc::new(AnySignature::Parquet(signature)),
            extent: Extent::new(note(notes::GEO), note(notes::PANDAS)),
            keys,
        })
    }

    pub fn own(&self) -> &Signature {
        of_parquet(&self.signature)
    }

    /// The writers of Thrift and Protocol Buffers number their fields too.
    pub fn has_field_ids(&self) -> bool {
        let is_message =
            |key: &Vec<u8>| key.starts_with(b"parquet.proto") || key.starts_with(b"thrift.");
        let mut columns = self.own().root.children.iter();
        columns.any(|column| column.id > Some(0)) && !self.keys.keys().any(is_message)
    }
}

/// Arrow's schema has a copy of most keys, by which pyarrow goes. Here it keeps only their names.
fn read_keys(footer: &Struct, root: &Node, options: &FormatOptions) -> Result<Keys> {
    let mut keys = Keys::new();
    for pair in footer.items(file::KEY_VALUES) {
        let pair = Struct::parse(pair)?;
        let [key, value] = [key_value::KEY, key_value::VALUE].map(|id| pair.binary(id));
        keys.insert(
            key.unwrap_or_default().into(),
            value.unwrap_or_default().into(),
        );
    }
    let is_kept = |key: &[u8]| !metadata::is_dropped(key, options);
    let stored = keys.get(arrow::KEY).filter(|_| is_kept(arrow::KEY));
    if let Some(mut schema) = stored
        .map(|value| arrow::decode(value))
        .transpose()?
        .flatten()
    {
        if schema.fields.len() != root.children.len() {
            return Err(damaged("its ARROW:schema does not match its columns"));
        }
        for (key, value) in std::mem::take(&mut schema.metadata) {
            if is_kept(key.as_bytes()) && key.as_bytes() != arrow::KEY {
                schema.metadata.insert(&key, "");
                keys.entry(key.into()).or_insert(value.into());
            }
        }
        keys.insert(arrow::KEY.into(), arrow::encode(&schema));
    }
    keys.retain(|key, _| is_kept(key));
    if let Some(mut pandas) = keys
        .get(notes::PANDAS)
        .and_then(|value| notes::parse(value))
    {
        notes::forget_range_index(&mut pandas)?;
        keys.insert(notes::PANDAS.into(), notes::spell(&pandas));
    }
    Ok(keys)
}

/// The part of a key's value that bears on how rows are read.
fn essence(key: &[u8], value: &[u8], has_dates: bool) -> Vec<u8> {
    let note = match key {
        SPARK_VERSION if has_dates => return metadata::spark_era(value).into(),
        SPARK_VERSION => return SPARK_TODAY.into(),
        b"parquet.avro.schema" | b"avro.schema" => avro::canonical(value).ok(),
        notes::PANDAS => notes::parse(value).map(notes::pandas_essence),
        notes::GEO => notes::parse(value).map(notes::geo_essence),
        _ => None,
    };
    note.map_or_else(|| value.into(), |note| notes::spell(&note))
}

fn outline(schema: &SchemaDescPtr) -> String {
    let column = |of: &ColumnDescPtr| {
        let (path, stored, meant) = (of.path().string(), of.physical_type(), of.converted_type());
        format!("{path} {stored}/{meant}").replace("/NONE", "")
    };
    let columns: Vec<_> = schema.columns().iter().take(40).map(column).collect();
    let count = show::count(schema.num_columns() as u64, "column");
    show::name(format!("{}; {count}", shortened(&columns.join(", "))))
}

/// The table of the outputs of one signature.
pub struct OutputTable {
    pub signature: Signature,
    pub schema: SchemaDescPtr,
    /// For each column.
    pub categoricals: Vec<Option<Categorical>>,
    /// The first source's, which stands in where no source has rows.
    pub first_extent: Extent,
    arrow: Option<arrow_schema::Schema>,
    keys: Keys,
}

impl OutputTable {
    /// Keys that `first` did not have to be widened in stay as it spells them.
    pub fn new(signature: &Signature, first: &Table) -> Result<Self> {
        let spelled = |(key, value): (&[u8], &[u8])| match first.own().keys.get(key) == Some(value)
        {
            true => (key.into(), first.keys[key].clone()),
            false => (key.into(), value.into()),
        };
        let keys: Keys = signature.keys.iter().map(spelled).collect();
        let arrow = keys.get(arrow::KEY).map(|value| arrow::decode(value));
        let arrow = arrow.transpose()?.flatten();
        let mut footer = Struct::default();
        footer.set_list(file::SCHEMA, &signature.root.elements());
        let schema = guarded(|| ParquetMetaDataReader::decode_schema(&footer.encode()))?;
        let mut categoricals =
            Vec::from_iter(arrow.iter().flat_map(|a| arrow::categoricals(&a.fields)));
        if categoricals.len() != schema.num_columns() {
            categoricals = vec![None; schema.num_columns()];
        }
        Ok(Self {
            signature: signature.clone(),
            schema,
            categoricals,
            first_extent: first.extent.clone(),
            arrow,
            keys,
        })
    }

    /// The footer, without its rows and row groups, of an output whose rows have this `extent`.
    pub fn footer(&self, extent: &Extent) -> Vec<u8> {
        let apply =
            |(key, value): (&Vec<u8>, &Vec<u8>)| (key.clone(), extent.apply(key, value.clone()));
        let mut keys: Keys = self.keys.iter().map(apply).collect();
        if let Some(mut schema) = self.arrow.clone() {
            let copy = |key: &String| {
                Some((
                    key.clone(),
                    String::from_utf8(keys.get(key.as_bytes())?.clone()).ok()?,
                ))
            };
            schema.metadata = schema.metadata.keys().filter_map(copy).collect();
            keys.insert(arrow::KEY.into(), arrow::encode(&schema));
        }
        let pair = |(key, value): (&Vec<u8>, &Vec<u8>)| {
            let mut pair = Struct::default();
            pair.set_binary(key_value::KEY, key);
            pair.set_binary(key_value::VALUE, value);
            pair.encode()
        };
        let writer = match self.signature.has_java_dates {
            true => format!("{JAVA_WRITER} compatible {WRITER}"),
            false => WRITER.into(),
        };
        let mut by_type = Struct::default();
        by_type.set_nested(order::BY_TYPE, Struct::default().encode());

        let mut footer = Struct::default();
        footer.set_number(file::VERSION, I32, 1);
        footer.set_list(file::SCHEMA, &self.signature.root.elements());
        if !keys.is_empty() {
            footer.set_list(file::KEY_VALUES, &keys.iter().map(pair).collect::<Vec<_>>());
        }
        footer.set_binary(file::CREATED_BY, writer.as_bytes());
        let orders = vec![by_type.encode(); self.schema.num_columns()];
        footer.set_list(file::COLUMN_ORDERS, &orders);
        footer.encode()
    }
}

pub fn of_parquet(signature: &AnySignature) -> &Signature {
    match signature {
        AnySignature::Parquet(signature) => signature,
        _ => unreachable!("a Parquet file fits no other signature"),
    }
}
