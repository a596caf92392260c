//! Saying what must agree between files, and not working it out again for each of them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::thread::LocalKey;

use twox_hash::XxHash3_128;

use crate::{Result, show};

/// The footer key under which Spark notes its version.
pub const SPARK_VERSION: &[u8] = b"org.apache.spark.version";

/// A signature: `columns` and `details` for people, then a hash that stands for all of `identity`.
pub fn describe(columns: &str, details: impl Display, identity: impl Hash) -> Arc<str> {
    let shown = &columns[..columns.floor_char_boundary(160)];
    let more = if shown.len() < columns.len() {
        "..."
    } else {
        ""
    };
    let mut fed = Collected(Vec::new());
    identity.hash(&mut fed);
    let text = format!("{shown}{more}; {details}; #{:016x}", fed.finish());
    show::name(text).into()
}

/// `, keys a b` for metadata that has any, to end the details of a signature with.
pub fn list_keys<'a>(keys: impl IntoIterator<Item = &'a [u8]>) -> String {
    let short = |key: &[u8]| {
        let key = String::from_utf8_lossy(&key[..key.len().min(60)]);
        format!(" {}", key.trim_start_matches("org.apache."))
    };
    let keys: String = keys.into_iter().take(8).map(short).collect();
    if keys.is_empty() {
        return keys;
    }
    format!(", keys{keys}")
}

/// What a Spark version says about how to read a file. Spark changed its calendar in 3.0, and for
/// INT96 in 3.1, and compares these versions as text.
pub fn spark_era(version: &[u8]) -> &'static [u8] {
    let eras: [&[u8]; 2] = [b"3.1.0", b"3.0.0"];
    eras.into_iter().find(|era| version >= *era).unwrap_or(b"2")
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
