//! Later news about what the manifests record.
//!
//! A note is a small file that any run may leave in any ledger, without its lock. The ledger's own
//! next run works it into the manifests.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::shelf::Shelf;
use super::{Entry, Ledger, Seen, put_json, read_json};
use crate::Result;

pub const PREFIX: &str = ".notes-";

/// Names a source without giving its path away: its id, and a CRC-32 of the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceKey(u64, u32);

impl SourceKey {
    pub fn id(self) -> u64 {
        self.0
    }

    pub fn new(dir: &OsStr, name: &OsStr, id: u64) -> Self {
        Self(
            id,
            crc32fast::hash(&[dir.as_bytes(), b"/", name.as_bytes()].concat()),
        )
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
    /// Sources, with their recorded size and CRC-32, that were found in another file or version.
    #[serde(skip)]
    pub seen: HashMap<(SourceKey, u64, u32), Seen>,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.superseded.len() + self.forgotten.len() + self.gone.len() + self.seen.len() == 0
    }

    /// The entry as it now stands, unless it is no longer worth keeping.
    pub fn apply<'a>(&self, mut entry: Entry<'a>) -> Option<Entry<'a>> {
        let keep = match &mut entry {
            Entry::Output(output) => {
                output.superseded |= self.superseded.contains(&output.id);
                !self.forgets(&output.id)
            }
            Entry::Source(output, dir, source) => {
                if !self.gone.is_empty() || !self.seen.is_empty() {
                    let (dir, name, version) = source.latest(dir);
                    let key = SourceKey::new(dir, name, version.id);
                    source.gone |= self.gone.contains(&key);
                    if let Some(seen) = self.seen.get(&(key, source.size, source.crc32)) {
                        source.seen = Some(seen.clone().into());
                    }
                }
                !(self.forgets(&output.id) || (output.superseded && source.gone))
            }
        };
        keep.then_some(entry)
    }

    fn forgets(&self, id: &str) -> bool {
        self.forgotten.contains(id) && !self.superseded.contains(id)
    }
}

impl Ledger<'_> {
    /// Leaves a note, or leaves it again: `id` is that of the commit which it tells of.
    pub(super) fn leave_note(&self, id: &str, note: &Amendments) -> Result<()> {
        let file = self.state.join(format!("{PREFIX}{id}.json"));
        put_json(&file, note, self.public_mode())
    }

    pub(super) fn with_notes(&self, mut all: Amendments, shelf: &Shelf) -> Result<Amendments> {
        for name in &shelf.notes {
            let note: Amendments = read_json(&self.state.join(name))?.unwrap_or_default();
            all.superseded.extend(note.superseded);
            all.forgotten.extend(note.forgotten);
            all.gone.extend(note.gone);
        }
        Ok(all)
    }
}
