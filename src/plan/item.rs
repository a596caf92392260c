//! What a plan is made of.

use serde::{Deserialize, Serialize};

use crate::format::Span;
use crate::scan::{FileId, Listing};

/// A source, or a part of it that no output holds yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Item {
    pub file: FileId,
    pub wanted: Span,
}

impl Item {
    pub fn whole(file: FileId) -> Self {
        let wanted = Span::WHOLE;
        Self { file, wanted }
    }

    pub fn is_whole(&self) -> bool {
        self.wanted.is_whole()
    }

    /// Exact for plain files, and an estimate for the rest.
    pub fn size(&self, listing: &Listing) -> u64 {
        let size = listing.file(self.file).version.size;
        self.wanted.end.min(size).saturating_sub(self.wanted.start)
    }
}
