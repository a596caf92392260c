//! What must agree between Parquet files that share an output, and widening it to take in more.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::schema::Node;
use super::{arrow, notes};
use crate::format::records::metadata::{self, Metadata, SPARK_TODAY, SPARK_VERSION};
use crate::format::records::signature::hash;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature {
    /// The columns and their types, for people.
    pub(super) outline: String,
    pub(super) root: Node,
    /// Each value is one that an output could have.
    pub(super) keys: Metadata,
    /// Whether parquet-java wrote dates or times. Hive and Spark shift them, or not, by that.
    pub(super) has_java_dates: bool,
}

/// The keys whose values can differ between files that share an output.
const UNITABLE: [&[u8]; 4] = [
    arrow::KEY,
    notes::PANDAS,
    notes::SPARK_SCHEMA,
    SPARK_VERSION,
];

/// Two values of a key that no one value can stand for.
struct Conflict;

impl Signature {
    /// Equal for all signatures that can be united.
    pub fn family(&self) -> u64 {
        let names: Vec<_> = self.root.children.iter().map(|child| &child.name).collect();
        let keys = self.keys.iter().filter(|(key, _)| !UNITABLE.contains(key));
        hash((names, keys.collect::<Vec<_>>()))
    }

    /// The signature of an output that takes files of both.
    pub fn unite(&self, other: &Self) -> Option<Self> {
        let root = self.unite_schemas(other)?;
        let mut keys = Vec::new();
        for key in self.keys.keys_with(&other.keys) {
            keys.extend(self.unite_key(other, key).ok()?.map(|value| (key, value)));
        }
        Some(Self {
            outline: self.outline.clone(),
            root,
            keys: keys.into_iter().collect(),
            has_java_dates: self.has_java_dates || other.has_java_dates,
        })
    }

    fn unite_schemas(&self, other: &Self) -> Option<Node> {
        let shifts_alike = self.has_java_dates == other.has_java_dates
            || !(self.root.has_int96() && other.root.has_int96());
        self.root.unite(&other.root).filter(|_| shifts_alike)
    }

    /// The keys that keep two files apart, if nothing else does.
    pub fn differing_keys(&self, other: &Self) -> Vec<String> {
        let keys = self.keys.keys_with(&other.keys).into_iter();
        match self.unite_schemas(other) {
            Some(_) => metadata::droppable(keys.filter(|key| self.unite_key(other, key).is_err())),
            None => Vec::new(),
        }
    }

    /// The value of a key that either has, in an output of both. `None` leaves it out.
    fn unite_key(&self, other: &Self, key: &[u8]) -> Result<Option<Vec<u8>>, Conflict> {
        let (own, theirs) = (self.keys.get(key), other.keys.get(key));
        if own == theirs {
            return Ok(own.map(Vec::from));
        }
        let note =
            |value: Option<&[u8]>| value.map(|v| notes::parse(v).ok_or(Conflict)).transpose();
        let united = match key {
            arrow::KEY => return unite_arrow(own, theirs),
            notes::PANDAS => notes::unite_pandas(note(own)?, note(theirs)?),
            notes::SPARK_SCHEMA => notes::unite_spark(note(own)?, note(theirs)?),
            SPARK_VERSION if self.has_todays_calendar() && other.has_todays_calendar() => {
                return Ok(Some(SPARK_TODAY.into()));
            }
            _ => None,
        };
        Ok(Some(notes::spell(&united.ok_or(Conflict)?)))
    }

    fn has_todays_calendar(&self) -> bool {
        (self.keys.get(SPARK_VERSION)).map_or(!self.has_java_dates, |era| era == SPARK_TODAY)
    }
}

fn unite_arrow(own: Option<&[u8]>, theirs: Option<&[u8]>) -> Result<Option<Vec<u8>>, Conflict> {
    let schema = |value| arrow::decode(value).ok().flatten().ok_or(Conflict);
    match (
        own.map(schema).transpose()?,
        theirs.map(schema).transpose()?,
    ) {
        (Some(own), Some(theirs)) => Ok(Some(arrow::encode(
            &arrow::unite(&own, &theirs).ok_or(Conflict)?,
        ))),
        (Some(only), None) | (None, Some(only)) if arrow::is_implied(&only.fields) => Ok(None),
        _ => Err(Conflict),
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let java = match self.has_java_dates && self.root.has_int96() {
            true => ", INT96 as Java writes it",
            false => "",
        };
        write!(
            f,
            "{}{java}{}; #{:016x}",
            self.outline,
            self.keys,
            hash(self)
        )
    }
}
