//! A part of a source, with the unit that it is counted in.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unit {
    /// Bytes as they are in the file.
    Stored,
    /// Bytes of a compressed file's content.
    Decoded,
    Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    /// [`Span::END`] reaches as far as the source does.
    pub end: u64,
    pub unit: Unit,
}

impl Span {
    pub const END: u64 = u64::MAX;
    /// All of a source, which is the same in any unit.
    pub const WHOLE: Self = Self::new(Unit::Stored, 0, Self::END);

    pub const fn new(unit: Unit, start: u64, end: u64) -> Self {
        Self { start, end, unit }
    }

    pub fn is_whole(self) -> bool {
        self.start == 0 && self.reaches_end()
    }

    pub fn reaches_end(self) -> bool {
        self.end == Self::END
    }

    pub fn length(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub fn bounds(self) -> (u64, u64) {
        (self.start, self.end)
    }

    /// The bounds, for a reader that counts in `unit`.
    pub fn bounds_in(self, unit: Unit) -> Result<(u64, u64), Error> {
        if self.unit == unit || self.is_whole() {
            return Ok(self.bounds());
        }
        Err(Error::unsupported(
            "a part of it was packed under another --format, so its new part cannot be found; \
             give that --format again, or another -opath",
        ))
    }
}
