//! The keys and values that record files carry beside their schema.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::vital::is_vital;
use crate::format::FormatOptions;
use crate::show;

/// The key under which Spark notes its version.
pub const SPARK_VERSION: &[u8] = b"org.apache.spark.version";

/// Keys that say who wrote a file, and that no reader acts on.
const PROVENANCE: [&str; 9] = [
    "com.databricks.spark.clusterId",
    "com.databricks.spark.jobGroupId",
    "com.databricks.spark.jobId",
    "com.databricks.spark.writeTimestamp",
    "presto_query_id",
    "presto_version",
    "trino_query_id",
    "trino_version",
    "writer.model.name",
];

/// Whether outputs leave this key out, so that files may differ in it.
pub fn is_dropped(key: &[u8], options: &FormatOptions) -> bool {
    let asked = options.ignore_metadata.iter().map(String::as_str);
    (PROVENANCE.into_iter().chain(asked)).any(|dropped| dropped.as_bytes() == key)
}

/// What [`is_dropped`] depends on, as part of a cache's key.
pub fn dropped_keys(options: &FormatOptions) -> Vec<u8> {
    options.ignore_metadata.join("\0").into()
}

/// What a Spark version says about how to read a file. Spark changed its calendar in 3.0, and for
/// INT96 in 3.1, and compares these versions as text.
pub fn spark_era(version: &[u8]) -> &'static [u8] {
    let eras: [&[u8]; 2] = [SPARK_TODAY, b"3.0.0"];
    eras.into_iter().find(|era| version >= *era).unwrap_or(b"2")
}

/// The [era](spark_era) whose calendar all other writers but old Java ones share.
pub const SPARK_TODAY: &[u8] = b"3.1.0";

/// Keys in order, each with what counts of its value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Metadata(Vec<(Vec<u8>, Vec<u8>)>);

impl<K: Into<Vec<u8>>, V: Into<Vec<u8>>> FromIterator<(K, V)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(k, v)| (k.into(), v.into()));
        Self(BTreeMap::from_iter(pairs).into_iter().collect())
    }
}

impl Metadata {
    /// What counts of the `pairs` in the header or footer of a file whose data is copied.
    pub fn essence<'a>(pairs: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let essence = |(key, value)| match key {
            SPARK_VERSION => (key, spark_era(value)),
            _ => (key, value),
        };
        pairs.into_iter().map(essence).collect()
    }

    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let found = self.0.binary_search_by(|pair| pair.0[..].cmp(key));
        found.ok().map(|index| &self.0[index].1[..])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (&key[..], &value[..]))
    }

    /// The keys that either has.
    pub fn keys_with<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a [u8]> {
        self.iter().chain(other.iter()).map(|pair| pair.0).collect()
    }
}

/// `keys` as text, if a user may drop them all.
pub fn droppable<'a>(keys: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let text = |key| String::from_utf8_lossy(key).into_owned();
    let keys: Vec<_> = keys.into_iter().map(text).collect();
    match keys.iter().any(|key| is_vital(key)) {
        true => Vec::new(),
        false => keys,
    }
}

/// `, keys a b` if there are any, to end a signature with.
impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (key, _)) in self.iter().enumerate().take(8) {
            let key = String::from_utf8_lossy(&key[..key.len().min(60)]);
            let start = if index == 0 { ", keys" } else { "" };
            write!(
                f,
                "{start} {}",
                show::name(key.trim_start_matches("org.apache."))
            )?;
        }
        Ok(())
    }
}
