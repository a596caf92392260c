//! What comes of rewriting: outputs, their members, and the sources that went into none.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::{Edits, Format, Kind, Span, Stored};
use crate::outcome::{Outcome, Reason};
use crate::plan::Item;
use crate::read_back::Expected;
use crate::scan::FileId;
use crate::storage::Temporary;
use crate::{Error, Result};

/// Outputs that must be committed together, because they share a source. Usually there is one.
pub struct Rewritten {
    /// The task's index.
    pub task: usize,
    pub kind: Kind,
    pub outputs: Vec<Written>,
    /// Sources that are in none of the outputs.
    pub omitted: Vec<(Item, Omission)>,
}

/// A complete output under its hidden name. It is removed if it is dropped.
pub struct Written {
    pub id: String,
    pub staged: Temporary,
    pub size: u64,
    pub crc: u32,
    /// Whether its sources are readable by everyone.
    pub public: bool,
    /// Whether it has been synced, read back and found sound.
    pub read_back: bool,
    pub members: Vec<Member>,
}

impl Written {
    /// The items that the members of `outputs` came from, in order.
    pub fn items(outputs: &[Self]) -> Vec<Item> {
        let mut items = Vec::<Item>::new();
        for member in outputs.iter().flat_map(|output| &output.members) {
            let (file, mut wanted) = (member.file, member.span);
            if member.last || member.held_back {
                wanted.end = Span::END;
            }
            match items.last_mut() {
                Some(item) if (item.file, item.wanted.end) == (file, wanted.start) => {
                    item.wanted.end = wanted.end;
                }
                _ => items.push(Item { file, wanted }),
            }
        }
        items
    }

    /// What reading it back should find.
    pub fn expected(&self, format: Format) -> Expected {
        let records = || self.members.iter().map(|member| member.length).sum();
        Expected {
            size: self.size,
            crc: self.crc,
            records: format.counts_records().then(|| (format, records())),
        }
    }

    /// The first member of each source.
    pub fn sources(&self) -> impl Iterator<Item = &Member> {
        (self.members.chunk_by(|a, b| a.file == b.file)).map(|members| &members[0])
    }
}

/// A span of a source in an output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub file: FileId,
    /// CRC-32 of the whole source file as stored.
    pub stored_crc: u32,
    /// As in [`Fingerprint`](crate::ledger::fingerprint::Fingerprint).
    pub sample: Option<u32>,
    /// The [effective mode](crate::access::effective_mode) of a source that has an ACL.
    pub mode_with_acl: Option<u16>,
    /// As in [`Piece`](crate::format::Piece).
    pub span: Span,
    pub crc: u32,
    /// Whether the source ends with this span.
    pub last: bool,
    /// Whether an unfinished line follows it.
    pub held_back: bool,
    /// As in [`Place`](crate::format::Place).
    pub offset: u64,
    pub length: u64,
    pub edits: Option<Arc<Edits>>,
}

impl Member {
    /// A member whose source has yet to be read to its end.
    pub(super) fn new(file: FileId, span: Span, offset: u64, length: u64) -> Self {
        Self {
            file,
            stored_crc: 0,
            sample: None,
            mode_with_acl: None,
            span,
            crc: 0,
            last: false,
            held_back: false,
            offset,
            length,
            edits: None,
        }
    }

    /// Fills in what is known once the source has been read to its end.
    pub(super) fn conclude(&mut self, item: Item, stored: Stored, is_final: bool) {
        self.stored_crc = stored.crc;
        self.span.unit = stored.unit;
        self.held_back = is_final && stored.held_back;
        self.last = is_final && !stored.held_back && item.wanted.reaches_end();
    }
}

/// Why a source was not written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Omission {
    /// It belongs in another output, and should be planned again as this kind.
    Replan(Kind),
    LeftOut(Outcome),
}

impl Omission {
    pub fn skipped(reason: Reason) -> Self {
        Self::LeftOut(Outcome::Skipped(reason))
    }

    /// As [`Outcome::from_error`].
    pub fn from_error(error: Error) -> Result<Self> {
        Outcome::from_error(error).map(Self::LeftOut)
    }
}
