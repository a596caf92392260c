//! The first rows of a file, as cells, and the separator that splits them best.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use super::quotes::{Dialect, RowEnd};
use crate::format::{Format, LineEnd};
use crate::show;

/// The separators that are looked for. The last is Hive's.
pub const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', 1];

/// Rows that are enough for an ordinary file, and for any other.
const GLANCE: usize = 5;
const STUDY: usize = 48;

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

impl<'a> Row<'a> {
    /// A list of names that white space separates.
    pub fn of_words(line: &'a [u8]) -> Self {
        let words = line.split(u8::is_ascii_whitespace);
        Self {
            cells: words.filter(|word| !word.is_empty()).collect(),
            range: 0..line.len(),
            ending: None,
            stray_quote: false,
        }
    }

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
    /// Samples `text` with the separator that it `declares`, or else the one that suits it.
    pub fn of(text: &'a [u8], whole: bool, format: Format, declares: Option<u8>) -> Self {
        let split = |separator, rows| {
            let quoted = Self::split_by(text, whole, dialect_near(text, separator), rows);
            let has_quotes = || memchr::memchr(b'"', near(text)).is_some();
            if !may_be_unquoted(format, separator) || !has_quotes() {
                return quoted;
            }
            let unquoted = Self::split_by(text, whole, Dialect::unquoted(separator), rows);
            let is_sound = quoted.is_regular() && quoted.at >= unquoted.at;
            match unquoted.is_regular() && !is_sound || quoted.rows.is_empty() {
                true => unquoted,
                false => quoted,
            }
        };
        if let Some(separator) = declares {
            return split(separator, STUDY);
        }
        let first_line = &text[..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())];
        let mut present = (SEPARATORS.iter()).filter(|&&s| memchr::memchr(s, first_line).is_some());
        if let (Some(&only), None) = (present.next(), present.next()) {
            let sample = split(only, GLANCE);
            if sample.is_ordinary() {
                return sample;
            }
        }
        let usual = if format == Format::Tsv { b'\t' } else { b',' };
        let candidates = (SEPARATORS.into_iter().rev())
            .filter(|&separator| separator == usual || near(text).contains(&separator));
        let best = (candidates.map(|separator| split(separator, STUDY)))
            .max_by_key(|sample| {
                let regularity = sample.regularity();
                let strays = sample.rows.iter().filter(|row| row.stray_quote).count();
                let strays = (regularity.0 > 0).then_some(Reverse(strays));
                (strays, regularity, sample.dialect.separator == usual)
            })
            .expect("the usual separator is a candidate");
        // Flow logs and web servers' logs separate by spaces.
        if format == Format::Text && !(best.is_regular() && best.width() > 1) {
            let spaced = split(b' ', STUDY);
            if spaced.width() > 1
                && (spaced.is_regular() || text.starts_with(b"\"") && spaced.is_nearly_regular())
            {
                return spaced;
            }
        }
        best
    }

    pub fn split_by(text: &'a [u8], whole: bool, dialect: Dialect, rows: usize) -> Self {
        let mut sample = Self {
            text,
            whole,
            at: 0,
            dialect,
            rows: Vec::with_capacity(rows.min(GLANCE)),
        };
        sample.extend_to(rows);
        sample
    }

    /// The number of cells in the first row.
    pub fn width(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    /// `line` as a row, if it has as many cells as the first.
    pub fn as_wide_row<'l>(&self, line: &'l [u8]) -> Option<Row<'l>> {
        let row = Sample::split_by(line, true, self.dialect, 1).rows.pop()?;
        (row.cells.len() == self.width()).then_some(row)
    }

    /// Whether the rows have the same number of cells. The last of three or more may be a trailer.
    pub fn is_regular(&self) -> bool {
        let spared = self.whole && self.reached_the_end() && self.rows.len() > 2;
        let rows = &self.rows[..self.rows.len() - usize::from(spared)];
        !rows.is_empty() && rows.iter().all(|row| row.cells.len() == self.width())
    }

    /// Whether at least half of the rows below the first are as wide as it, or all one cell wider:
    /// R leaves the first name out, and some writers end each row with a separator.
    pub fn is_nearly_regular(&self) -> bool {
        let below = self.rows.get(1..).unwrap_or_default();
        let count = |width| below.iter().filter(|row| row.cells.len() == width).count();
        let is_delimited = self.dialect.separator != b' ';
        self.width() > 1
            && (is_delimited && count(self.width()) * 2 >= below.len()
                || count(self.width() + 1) == below.len())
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
            // Rows of two cells may be a logger's settings above a wider table.
            width > 2
                && first.filled() * 2 > width
                && self.rows.iter().all(|r| r.cells.len() == width)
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
        let is_padding = |at: usize| text.get(at) == Some(&b' ');
        loop {
            let bare = match dialect.opens_quote(text, start) {
                true => dialect.after_closing(text, start)?,
                false => start,
            };
            let length = text[bare..].iter().position(|&b| dialect.ends_cell(b));
            let end = length.map_or(text.len(), |length| bare + length);
            stray_quote |= (bare > start && end > bare) || text[bare..end].contains(&b'"');
            // Spaces align columns, so several are one separator.
            if dialect.separator != b' ' || end > start || cells.is_empty() && !is_padding(end) {
                cells.push(unquoted(&text[start..end]));
            }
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

fn near(text: &[u8]) -> &[u8] {
    &text[..text.len().min(DIALECT_BYTES)]
}

fn dialect_near(text: &[u8], separator: u8) -> Dialect {
    let escapes = memchr::memchr(b'\\', near(text)).map_or(&[][..], |_| near(text));
    Dialect::of(escapes, separator)
}

/// Whether the writer of such a table may know no quoting.
pub fn may_be_unquoted(format: Format, separator: u8) -> bool {
    format != Format::Csv || separator.is_ascii_control()
}

/// The start of a row, fit for a message.
pub fn excerpt(row: &[u8]) -> String {
    let shown = show::name(OsStr::from_bytes(&row[..row.len().min(400)]));
    match shown.char_indices().nth(100) {
        Some((end, _)) => format!("{}...", &shown[..end]),
        None => shown,
    }
}
