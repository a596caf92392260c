//! The first rows of a file, as cells, and the separator that splits them best.

use std::cmp::Reverse;
use std::ops::Range;

use super::quotes::{Dialect, RowEnd};
use crate::format::LineEnd;

/// The separators that are looked for. The last is Hive's.
const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', 1];

/// Rows that are enough for an ordinary file, and for any other.
const GLANCE: usize = 5;
const STUDY: usize = 32;

/// How far to look for backslash escapes.
const DIALECT_BYTES: usize = 32 << 10;

pub struct Row<'a> {
    /// Without outer quotes and spaces. Escapes inside are left as they are.
    pub cells: Vec<&'a [u8]>,
    /// Its bytes, line end included.
    pub range: Range<usize>,
    pub ending: Option<LineEnd>,
    /// A quote stands where it neither opens nor closes a cell, which speaks against the separator.
    stray_quote: bool,
}

impl Row<'_> {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The first rows of a text that are whole and not blank.
pub struct Sample<'a> {
    text: &'a [u8],
    /// The end of the text ends a row.
    whole: bool,
    at: usize,
    pub dialect: Dialect,
    pub rows: Vec<Row<'a>>,
}

impl<'a> Sample<'a> {
    /// Samples `text` with the separator that suits it, which is `usual` if none stands out.
    pub fn of(text: &'a [u8], whole: bool, usual: u8) -> Self {
        let first_line = &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())];
        let mut present = (SEPARATORS.iter()).filter(|&&s| memchr::memchr(s, first_line).is_some());
        if let (Some(&only), None) = (present.next(), present.next()) {
            let sample = Self::split_by(text, whole, only, GLANCE);
            if sample.is_ordinary() {
                return sample;
            }
        }
        let samples = SEPARATORS.map(|separator| Self::split_by(text, whole, separator, STUDY));
        (samples.into_iter().rev())
            .max_by_key(|sample| {
                let regularity = sample.regularity();
                let strays = sample.rows.iter().filter(|row| row.stray_quote).count();
                let strays = (regularity.0 > 0).then_some(Reverse(strays));
                (strays, regularity, sample.dialect.separator == usual)
            })
            .expect("there are separators")
    }

    fn split_by(text: &'a [u8], whole: bool, separator: u8, rows: usize) -> Self {
        let near = &text[..text.len().min(DIALECT_BYTES)];
        let escapes = memchr::memchr(b'\\', near).map_or(&[][..], |_| near);
        let mut sample = Self {
            text,
            whole,
            at: 0,
            dialect: Dialect::of(escapes, separator),
            rows: Vec::with_capacity(rows),
        };
        sample.extend_to(rows);
        sample
    }

    /// Takes in more rows, for when the first few leave doubt.
    pub fn study(&mut self) {
        self.extend_to(STUDY);
    }

    /// Whether all that follows the sampled rows has been looked at.
    pub fn reached_the_end(&self) -> bool {
        self.at == self.text.len()
    }

    fn is_ordinary(&self) -> bool {
        self.rows.first().is_some_and(|first| {
            let width = first.cells.len();
            first.filled() * 2 > width.max(2) && self.rows.iter().all(|r| r.cells.len() == width)
        })
    }

    /// The most rows that have the same number of cells, and that number; none if most have one.
    fn regularity(&self) -> (usize, usize) {
        let widths = || self.rows.iter().map(|row| row.cells.len());
        let count = |width| widths().filter(|&other| other == width).count();
        let best = widths().filter(|&w| w > 1).map(|w| (count(w), w)).max();
        // A one-column table may have a stray separator, and a title may be longer than its table.
        let last_is_split = widths().next_back().is_some_and(|width| width > 1);
        (best.filter(|best| best.0 > count(1) || last_is_split)).unwrap_or_default()
    }

    fn extend_to(&mut self, count: usize) {
        while self.rows.len() < count && !self.reached_the_end() {
            let Some(row) = self.next_row() else { return };
            self.at = row.range.end;
            if row.cells.len() > 1 || !self.text[row.range.clone()].trim_ascii().is_empty() {
                self.rows.push(row);
            }
        }
    }

    fn next_row(&self) -> Option<Row<'a>> {
        let (text, dialect) = (self.text, self.dialect);
        let mut cells = Vec::with_capacity(self.rows.last().map_or(16, |row| row.cells.len()));
        let (mut start, mut stray_quote) = (self.at, false);
        loop {
            let bare = match text.get(start) {
                Some(b'"') => dialect.after_closing(text, start)?,
                _ => start,
            };
            let length = text[bare..].iter().position(|&b| dialect.ends_cell(b));
            let end = length.map_or(text.len(), |length| bare + length);
            stray_quote |= (bare > start && end > bare) || text[bare..end].contains(&b'"');
            cells.push(unquoted(&text[start..end]));
            if text.get(end) != Some(&dialect.separator) {
                let row_end = RowEnd::at(text, end);
                return (row_end.is_some() || self.whole).then(|| Row {
                    cells,
                    range: self.at..row_end.map_or(end, RowEnd::next),
                    ending: row_end.map(|end| end.ending),
                    stray_quote,
                });
            }
            start = end + 1;
        }
    }
}

pub fn unquoted(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] => inside.trim_ascii(),
        bare => bare,
    }
}
