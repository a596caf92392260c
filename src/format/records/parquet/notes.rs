//! The JSON that pandas, Spark and GeoParquet keep in a footer: what of it must agree between files,
//! and what an output says in its place.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Error, Result};

pub const PANDAS: &[u8] = b"pandas";
pub const SPARK_SCHEMA: &[u8] = b"org.apache.spark.sql.parquet.row.metadata";
pub const GEO: &[u8] = b"geo";

/// A note, if it is a JSON object.
pub fn parse(value: &[u8]) -> Option<Value> {
    serde_json::from_slice(value).ok().filter(Value::is_object)
}

pub fn spell(note: &Value) -> Vec<u8> {
    note.to_string().into()
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn pandas_columns(pandas: &mut Value) -> impl Iterator<Item = &mut Value> {
    let columns = pandas.get_mut("columns").and_then(Value::as_array_mut);
    columns.into_iter().flatten()
}

fn geo_columns(geo: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    let columns = geo.get_mut("columns").and_then(Value::as_object_mut);
    columns.into_iter().flatten()
}

/// Takes out pandas's note that rows are numbered from 0 to n: it holds for one file only.
pub fn forget_range_index(pandas: &mut Value) -> Result<()> {
    let Some(Value::Array(indexes)) = pandas.get_mut("index_columns") else {
        return Ok(());
    };
    let ranges: Vec<_> = indexes
        .extract_if(.., |index| index["kind"] == "range")
        .collect();
    if ranges.iter().any(|range| !range["name"].is_null()) {
        return Err(Error::refused(
            "pandas keeps its named index as a range in the footer, which a merged file cannot \
             hold; write it with index=True",
        ));
    }
    Ok(())
}

pub fn pandas_essence(mut pandas: Value) -> Value {
    remove(&mut pandas, &["creator", "pandas_version"]);
    for column in pandas_columns(&mut pandas) {
        (column.get_mut("metadata").into_iter()).for_each(|of| remove(of, &["num_categories"]));
    }
    pandas
}

/// What pandas is told of files with these notes, of which there is at least one.
pub fn unite_pandas(a: Option<Value>, b: Option<Value>) -> Option<Value> {
    let (mut a, mut b) = match (a, b) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => {
            return a
                .or(b)
                .filter(|only| only["index_columns"] == Value::Array(vec![]));
        }
    };
    for (own, other) in pandas_columns(&mut a).zip(pandas_columns(&mut b)) {
        let code_bits = |column: &Value| {
            let is_categorical = column["pandas_type"] == "categorical";
            let bits = column["numpy_type"].as_str()?.strip_prefix("int")?;
            bits.parse::<u8>().ok().filter(|_| is_categorical)
        };
        if other["pandas_type"] == "empty" {
            other.clone_from(own);
        } else if own["pandas_type"] == "empty" {
            own.clone_from(other);
        } else if let Some((ours, theirs)) = code_bits(own).zip(code_bits(other)) {
            own["numpy_type"] = format!("int{}", ours.max(theirs)).into();
            other["numpy_type"] = own["numpy_type"].clone();
        }
    }
    // What describes the labels of the columns changes with pandas's release, and with its index.
    for key in ["column_indexes", "attributes"] {
        let is_usual = |value: &Value| match value {
            Value::Array(levels) => {
                matches!(&levels[..], [] | [_])
                    && value[0]["name"].is_null()
                    && (value[0].is_null() || value[0]["pandas_type"] == "unicode")
            }
            other => other
                .as_object()
                .is_none_or(|attributes| attributes.is_empty()),
        };
        if is_usual(&a[key]) && is_usual(&b[key]) {
            remove(&mut b, &[key]);
            a.get(key).into_iter().for_each(|own| b[key] = own.clone());
        }
    }
    (a == b).then_some(a)
}

/// What Spark is told of files with these schemas, of which there is at least one. It reads every
/// column as nullable anyway.
pub fn unite_spark(a: Option<Value>, b: Option<Value>) -> Option<Value> {
    let nullable = |mut schema| {
        make_nullable(&mut schema);
        schema
    };
    match (a.map(nullable), b.map(nullable)) {
        (Some(a), Some(b)) => (a == b).then_some(a),
        (a, b) => a.or(b).filter(is_implied),
    }
}

fn make_nullable(schema: &mut Value) {
    match schema {
        Value::Array(fields) => fields.iter_mut().for_each(make_nullable),
        Value::Object(attributes) => {
            for (key, value) in attributes {
                match &key[..] {
                    "nullable" | "containsNull" | "valueContainsNull" => *value = true.into(),
                    "metadata" => {}
                    _ => make_nullable(value),
                }
            }
        }
        _ => {}
    }
}

/// Whether Spark would find these types from the Parquet schema alone.
fn is_implied(schema: &Value) -> bool {
    match schema {
        Value::Array(fields) => fields.iter().all(is_implied),
        Value::Object(attributes) => attributes.iter().all(|(key, value)| match &key[..] {
            "name" => true,
            "metadata" => {
                (value.as_object().into_iter().flatten()).all(|(key, _)| key == "comment")
            }
            _ => is_implied(value),
        }),
        Value::String(kind) => kind != "udt" && !kind.starts_with("interval"),
        _ => true,
    }
}

pub fn geo_essence(mut geo: Value) -> Value {
    remove(&mut geo, &["creator"]);
    geo_columns(&mut geo).for_each(|(_, column)| remove(column, &["bbox", "geometry_types"]));
    geo
}

/// What notes say of their own file's rows, and so must be added up.
#[derive(Clone, Default)]
pub struct Extent {
    /// A GeoParquet note, with its boxes and its kinds of geometry.
    geo: Option<Value>,
    /// The most categories of each column.
    categories: BTreeMap<String, u64>,
}

impl Extent {
    pub fn new(geo: Option<Value>, pandas: Option<Value>) -> Self {
        let count = |column: &mut Value| {
            let count = column["metadata"]["num_categories"].as_u64()?;
            Some((column["field_name"].to_string(), count))
        };
        let categories = pandas_columns(&mut pandas.unwrap_or_default())
            .filter_map(count)
            .collect();
        Self { geo, categories }
    }

    pub fn add(&mut self, other: &Self) {
        for (column, &count) in &other.categories {
            let most = self.categories.entry(column.clone()).or_default();
            *most = count.max(*most);
        }
        match (&mut self.geo, &other.geo) {
            (Some(own), Some(other)) => {
                geo_columns(own).for_each(|(name, own)| add_geometry(own, &other["columns"][name]));
            }
            (own @ None, other) => own.clone_from(other),
            _ => {}
        }
    }

    /// The `value` of the footer key `key`, made true of all the rows.
    pub fn apply(&self, key: &[u8], value: Vec<u8>) -> Vec<u8> {
        match (key, &self.geo) {
            (GEO, Some(geo)) => spell(geo),
            (PANDAS, _) if !self.categories.is_empty() => {
                let Some(mut pandas) = parse(&value) else {
                    return value;
                };
                for column in pandas_columns(&mut pandas).filter(|c| c["metadata"].is_object()) {
                    if let Some(&count) = self.categories.get(&column["field_name"].to_string()) {
                        column["metadata"]["num_categories"] = count.into();
                    }
                }
                spell(&pandas)
            }
            _ => value,
        }
    }
}

fn add_geometry(own: &mut Value, other: &Value) {
    match unite_boxes(&own["bbox"], &other["bbox"]) {
        Some(united) => own["bbox"] = united.into(),
        None => remove(own, &["bbox"]),
    }
    // No kind at all means that they are not known.
    if let Some(Value::Array(kinds)) = own.get_mut("geometry_types") {
        match other["geometry_types"].as_array() {
            Some(more) if !more.is_empty() && !kinds.is_empty() => {
                let new: Vec<_> = more.iter().filter(|kind| !kinds.contains(kind)).collect();
                kinds.extend(new.into_iter().cloned());
            }
            _ => kinds.clear(),
        }
    }
}

/// A box is its least coordinates and then its greatest. One across the antimeridian is not united.
fn unite_boxes(a: &Value, b: &Value) -> Option<Vec<f64>> {
    let corners = |of: &Value| {
        let numbers: Vec<_> = of
            .as_array()?
            .iter()
            .map(Value::as_f64)
            .collect::<Option<_>>()?;
        (numbers.len() >= 4 && numbers[0] <= numbers[numbers.len() / 2]).then_some(numbers)
    };
    let (a, b) = (corners(a)?, corners(b)?);
    let pick = |at: usize| {
        if at < a.len() / 2 {
            a[at].min(b[at])
        } else {
            a[at].max(b[at])
        }
    };
    (a.len() == b.len()).then(|| (0..a.len()).map(pick).collect())
}
