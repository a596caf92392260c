//! Where rows end, given that quoted cells may hold line ends.
//!
//! As in Spark, DuckDB and Excel, a quote opens only at the start of a cell. Inside, a quote is
//! doubled or, as Spark writes it, follows a backslash.

use memchr::{memchr, memchr2, memchr3, memmem};

use super::survey::survey;
use crate::format::LineEnd;
use crate::{Error, Result};

/// How cells are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub separator: u8,
    pub backslash: bool,
}

impl Dialect {
    /// Backslashes escape only if `text`, which starts with a row, makes more sense that way.
    pub fn of(text: &[u8], separator: u8) -> Self {
        let dialect = |backslash| Self {
            separator,
            backslash,
        };
        let sense = |backslash| {
            let mut ends = dialect(backslash).row_ends(text);
            let reach = ends.by_ref().last().map_or(0, RowEnd::next);
            (!ends.malformed, !ends.open, reach)
        };
        dialect(memmem::find(text, b"\\\"").is_some() && sense(true) > sense(false))
    }

    pub fn row_ends(self, text: &[u8]) -> RowEnds<'_> {
        RowEnds {
            text,
            dialect: self,
            at: 0,
            open: false,
            malformed: false,
        }
    }

    pub fn ends_cell(self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    /// The position after the quote that closes the one at `opening`.
    pub fn after_closing(self, text: &[u8], opening: usize) -> Option<usize> {
        let mut at = opening + 1;
        loop {
            let rest = text.get(at..)?;
            at += match self.backslash {
                true => memchr2(b'"', b'\\', rest)?,
                false => memchr(b'"', rest)?,
            };
            if text[at] == b'"' && text.get(at + 1) != Some(&b'"') {
                return Some(at + 1);
            }
            at += 2;
        }
    }
}

/// A line end outside quotes.
#[derive(Clone, Copy)]
pub struct RowEnd {
    pub at: usize,
    pub ending: LineEnd,
}

impl RowEnd {
    /// The line end that starts at `at`, if one does.
    pub fn at(text: &[u8], at: usize) -> Option<Self> {
        let ending = match text[at..] {
            [b'\n', ..] => LineEnd::Lf,
            [b'\r', b'\n', ..] => LineEnd::Crlf,
            [b'\r', b'\r', b'\n', ..] => LineEnd::Crcrlf,
            [b'\r', ..] => LineEnd::Cr,
            _ => return None,
        };
        Some(Self { at, ending })
    }

    /// Where the next row starts.
    pub fn next(self) -> usize {
        self.at + self.ending.spelling().len()
    }
}

pub struct RowEnds<'a> {
    text: &'a [u8],
    dialect: Dialect,
    at: usize,
    /// The text ended inside quotes.
    open: bool,
    /// Something followed a closing quote in its cell.
    malformed: bool,
}

impl Iterator for RowEnds<'_> {
    type Item = RowEnd;

    fn next(&mut self) -> Option<RowEnd> {
        let (text, dialect) = (self.text, self.dialect);
        loop {
            let found = self.at + memchr3(b'"', b'\n', b'\r', &text[self.at..])?;
            if let Some(end) = RowEnd::at(text, found) {
                self.at = end.next();
                return Some(end);
            }
            self.at = found + 1;
            if found == 0 || dialect.ends_cell(text[found - 1]) {
                let closed = dialect.after_closing(text, found);
                self.open = closed.is_none();
                self.at = closed.unwrap_or(text.len());
                self.malformed |= (text.get(self.at)).is_some_and(|&b| !dialect.ends_cell(b));
            }
        }
    }
}

/// The whole rows at the start of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub length: usize,
    pub dialect: Dialect,
    /// What they all end in, if they agree.
    pub ending: Option<LineEnd>,
}

impl Rows {
    /// Finds the rows of `text`. If it is the `last` of a file, its end ends a row too.
    pub fn scan(mut text: &[u8], separator: u8, last: bool) -> Result<Self> {
        if !last {
            // These may be the start of a longer line end.
            text = (text.strip_suffix(b"\r\r").or(text.strip_suffix(b"\r"))).unwrap_or(text);
        }
        let (mut rows, open) = survey(text, separator).unwrap_or_else(|| walk(text, separator));
        if last && open {
            return Err(open_quote());
        } else if last {
            rows.length = text.len();
        }
        Ok(rows)
    }

    /// The last row end within `limit` bytes, or else the first, and how many rows lie before it.
    /// Never the end of `text`.
    pub fn cut(self, text: &[u8], limit: usize) -> Option<(usize, u64)> {
        let ends = self.dialect.row_ends(text).map(RowEnd::next).zip(1..);
        (ends.take_while(|&(at, count)| at < text.len() && (at <= limit || count == 1))).last()
    }
}

pub fn open_quote() -> Error {
    Error::bad_data(
        "it ends inside a quoted cell, which would swallow the next file's rows; \
         if its quotes mean nothing, pass --format text",
    )
}

/// The rows of any text, and whether it ends inside quotes.
pub fn walk(text: &[u8], separator: u8) -> (Rows, bool) {
    let dialect = Dialect::of(text, separator);
    let mut ends = dialect.row_ends(text);
    let mut rows = Rows {
        length: 0,
        dialect,
        ending: Some(LineEnd::Lf),
    };
    for end in &mut ends {
        let agrees = rows.length == 0 || rows.ending == Some(end.ending);
        rows.ending = agrees.then_some(end.ending);
        rows.length = end.next();
    }
    (rows, ends.open)
}
