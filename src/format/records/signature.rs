//! Saying what must agree between files, and not working it out again for each of them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::thread::LocalKey;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::metadata::{self, Metadata};
use crate::{Result, format, show};

/// What must be equal between ORC files, Avro files or SequenceFiles that share an output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature {
    /// For people.
    description: String,
    /// A hash of the schema, and of all else but the keys that bears on how data is read.
    identity: u64,
    keys: Metadata,
}

impl Signature {
    pub(super) fn shared(
        columns: &str,
        details: &str,
        identity: impl Hash,
        keys: Metadata,
    ) -> Arc<format::Signature> {
        Arc::new(format::Signature::Copied(Self {
            description: show::name(format!("{}; {details}", shortened(columns))),
            identity: hash(identity),
            keys,
        }))
    }

    /// The keys that keep two files apart, if nothing else does.
    pub fn differing_keys(&self, other: &Self) -> Vec<String> {
        let keys = self.keys.keys_with(&other.keys).into_iter();
        let differs = |key: &&[u8]| self.keys.get(key) != other.keys.get(key);
        match self.identity == other.identity {
            true => metadata::droppable(keys.filter(differs)),
            false => Vec::new(),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}; #{:016x}", self.description, self.keys, hash(self))
    }
}

/// The start of a list of columns.
pub fn shortened(columns: &str) -> String {
    match columns.floor_char_boundary(160) {
        end if end < columns.len() => format!("{}...", &columns[..end]),
        _ => columns.into(),
    }
}

/// A hash that is the same in every process.
pub fn hash(value: impl Hash) -> u64 {
    let mut fed = Collected(Vec::new());
    value.hash(&mut fed);
    fed.finish()
}

struct Collected(Vec<u8>);

impl Hasher for Collected {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        XxHash3_128::oneshot(&self.0) as u64
    }
}

/// The last few things that a thread has parsed, by the bytes that they came from.
pub type Recent<T> = RefCell<VecDeque<(Vec<Vec<u8>>, Arc<T>)>>;

/// What `parse` gives for `source`, which is all that it may depend on.
pub fn remembered<T>(
    recent: &'static LocalKey<Recent<T>>,
    source: &[&[u8]],
    parse: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    recent.with_borrow_mut(|recent| {
        if let Some((_, known)) = recent.iter().find(|(key, _)| key == source) {
            return Ok(known.clone());
        }
        let parsed = Arc::new(parse()?);
        let key = source.iter().map(|part| part.to_vec()).collect();
        recent.truncate(7);
        recent.push_front((key, parsed.clone()));
        Ok(parsed)
    })
}
