//! Later news about what the manifests record.
//!
//! A note is a small file of amendments that any run may leave in any ledger, without its lock.
//! The ledger's own next run works it into the manifests.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::record::{DirRecord, Entry, Known, Presence, Seen, SourceRecord};
use crate::storage::Version;

/// For how many seconds a superseded output's sources stay on record. A weekly job that had packed
/// some of them can then still tell what is new in the file that they ended up in.
const LINEAGE_KEPT: i64 = 8 * 24 * 3600;

/// Names a source without giving its path away: its id, and a CRC-32 of the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceKey(u64, u32);

impl SourceKey {
    pub fn new(dir: &OsStr, name: &OsStr, id: u64) -> Self {
        Self(
            id,
            crc32fast::hash(&[dir.as_bytes(), b"/", name.as_bytes()].concat()),
        )
    }

    /// Of a source as it was last seen.
    pub fn of(dir: &DirRecord, source: &SourceRecord) -> Self {
        let (dir, name, version) = source.latest(dir);
        Self::new(dir, name, version.id)
    }
}

/// Names a source as it was read, which stays the same wherever it is seen later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AsRead {
    key: SourceKey,
    pub version: Version,
}

impl AsRead {
    pub fn of(dir: &DirRecord, source: &SourceRecord) -> Self {
        let version = source.version;
        let key = SourceKey::new(&dir.uri, &source.name, version.id);
        Self { key, version }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Amendments {
    /// Outputs, by id, that have been packed in their turn.
    pub superseded: HashSet<String>,
    /// Outputs, by id, to drop from the record.
    pub forgotten: HashSet<String>,
    /// Sources that have been disposed of.
    pub gone: HashSet<SourceKey>,
    /// Sources that may have been.
    #[serde(default)]
    pub unsure: HashSet<SourceKey>,
    /// Sources that were found in another file or version.
    #[serde(skip)]
    pub seen: HashMap<AsRead, Seen>,
    /// New values of [`SourceRecord::away_since`].
    #[serde(skip)]
    pub away: HashMap<SourceKey, Option<i64>>,
    /// Records to add.
    #[serde(skip)]
    pub known: Vec<Known>,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && !self.changes_records()
    }

    /// Whether they do more than add records.
    pub(super) fn changes_records(&self) -> bool {
        !self.superseded.is_empty() || !self.forgotten.is_empty() || self.has_sources()
    }

    fn has_sources(&self) -> bool {
        self.gone.len() + self.unsure.len() + self.seen.len() + self.away.len() > 0
    }

    pub fn add_note(&mut self, note: Self) {
        self.superseded.extend(note.superseded);
        self.forgotten.extend(note.forgotten);
        self.gone.extend(note.gone);
        self.unsure.extend(note.unsure);
    }

    /// The entry as it now stands, unless it is no longer worth keeping.
    pub fn apply<'a>(&self, mut entry: Entry<'a>) -> Option<Entry<'a>> {
        let now = || jiff::Timestamp::now().as_second();
        let keep = match &mut entry {
            Entry::Output(output) => {
                if self.superseded.contains(&output.id) {
                    output.superseded.get_or_insert_with(now);
                }
                !self.forgets(&output.id)
            }
            Entry::Source(output, dir, source) => {
                if self.has_sources() {
                    self.amend_source(dir, source);
                }
                let has_expired = output
                    .superseded
                    .is_some_and(|since| now() - since > LINEAGE_KEPT);
                !(self.forgets(&output.id) || (has_expired && source.presence != Presence::Kept))
            }
        };
        keep.then_some(entry)
    }

    fn amend_source(&self, dir: &DirRecord, source: &mut SourceRecord) {
        let key = SourceKey::of(dir, source);
        if self.gone.contains(&key) {
            source.presence = Presence::Gone;
        } else if self.unsure.contains(&key) {
            source.presence = source.presence.max(Presence::Unsure);
        }
        if let Some(&since) = self.away.get(&key) {
            source.away_since = since;
        }
        if let Some(seen) = self.seen.get(&AsRead::of(dir, source)) {
            source.seen = Some(seen.clone().into());
        }
    }

    fn forgets(&self, id: &str) -> bool {
        self.forgotten.contains(id) && !self.superseded.contains(id)
    }
}
