//! The whole rows at the start of a text.

use super::quotes::{Dialect, RowEnd};
use crate::format::LineEnd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub length: usize,
    pub dialect: Dialect,
    /// What they all end in, if they agree.
    pub ending: Option<LineEnd>,
}

impl Rows {
    /// The last row end within `limit` bytes, or else the first, and how many rows lie before it.
    /// Never the end of `text`.
    pub fn cut(self, text: &[u8], limit: usize) -> Option<(usize, u64)> {
        let ends = self.dialect.row_ends(text).map(RowEnd::next).zip(1..);
        (ends.take_while(|&(at, count)| at < text.len() && (at <= limit || count == 1))).last()
    }
}
