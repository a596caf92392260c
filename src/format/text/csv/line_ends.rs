//! Giving every row of an output the same line end, and giving a source its own back.
//! Line ends inside quotes are data, and stay.

use super::quotes::Dialect;
use super::whole_rows::Rows;
use crate::format::{LineEnd, LineEnds};
use crate::{Error, Result};

/// How often the kind of line end may change within a piece: each change goes in the manifest.
const MOST_CHANGES: usize = 20_000;

impl Rows {
    /// `text` with every row ended by `ending`, and what was there. `None` if that is how it is.
    pub fn end_with(self, text: &[u8], ending: LineEnd) -> Result<Option<(Vec<u8>, LineEnds)>> {
        if self.ending == Some(ending) {
            return Ok(None);
        }
        let mut runs: Vec<(LineEnd, u64)> = Vec::new();
        let converted = rewrite(text, self.dialect, |own| {
            match runs.last_mut() {
                Some((kind, count)) if *kind == own => *count += 1,
                _ => runs.push((own, 1)),
            }
            ending
        });
        if runs.len() > MOST_CHANGES {
            return Err(Error::unsupported(
                "its kind of line end changes over 20,000 times in a megabyte; \
                 save it with one kind",
            ));
        }
        let line_ends = LineEnds {
            separator: self.dialect.separator.into(),
            backslash: self.dialect.backslash,
            unquoted: self.dialect.unquoted,
            runs,
        };
        Ok((!line_ends.runs.is_empty()).then_some((converted, line_ends)))
    }
}

/// Undoes [`Rows::end_with`].
pub fn put_back(text: &[u8], line_ends: &LineEnds) -> Vec<u8> {
    let dialect = Dialect {
        separator: line_ends.separator as u8,
        backslash: line_ends.backslash,
        unquoted: line_ends.unquoted,
    };
    let runs = line_ends.runs.iter();
    let mut own = runs.flat_map(|&(ending, count)| (0..count).map(move |_| ending));
    rewrite(text, dialect, |written| own.next().unwrap_or(written))
}

pub fn rewrite(
    text: &[u8],
    dialect: Dialect,
    mut ending: impl FnMut(LineEnd) -> LineEnd,
) -> Vec<u8> {
    let mut rewritten = Vec::with_capacity(text.len() + text.len() / 16);
    let mut start = 0;
    for end in dialect.row_ends(text) {
        rewritten.extend_from_slice(&text[start..end.at]);
        rewritten.extend_from_slice(ending(end.ending).spelling());
        start = end.next();
    }
    rewritten.extend_from_slice(&text[start..]);
    rewritten
}

impl LineEnds {
    /// Those of the first `rows` rows, and those of the rest.
    pub(in crate::format) fn split(&self, mut rows: u64) -> (Self, Self) {
        let (mut front, mut back) = (self.clone(), self.clone());
        for (before, after) in front.runs.iter_mut().zip(&mut back.runs) {
            before.1 = before.1.min(rows);
            after.1 -= before.1;
            rows -= before.1;
        }
        front.runs.retain(|run| run.1 > 0);
        back.runs.retain(|run| run.1 > 0);
        (front, back)
    }
}
