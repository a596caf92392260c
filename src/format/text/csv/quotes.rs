//! Where rows end, given that quoted cells may hold line ends.
//!
//! As in Spark, DuckDB and Excel, a quote opens only at the start of a cell. Inside, a quote is
//! doubled or, as Spark writes it, follows a backslash.

use memchr::{memchr, memchr2, memchr3, memmem};

use crate::format::LineEnd;

/// How cells are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub separator: u8,
    pub backslash: bool,
    /// Quotes are data like any other character.
    pub unquoted: bool,
}

impl Dialect {
    /// Backslashes escape only if `text`, which starts with a row, makes more sense that way.
    pub fn of(text: &[u8], separator: u8) -> Self {
        let dialect = |backslash| Self {
            separator,
            backslash,
            unquoted: false,
        };
        let sense = |backslash| {
            let mut ends = dialect(backslash).row_ends(text);
            let reach = ends.by_ref().last().map_or(0, RowEnd::next);
            (!ends.malformed, !ends.open, reach)
        };
        dialect(memmem::find(text, b"\\\"").is_some() && sense(true) > sense(false))
    }

    pub fn unquoted(separator: u8) -> Self {
        Self {
            separator,
            backslash: false,
            unquoted: true,
        }
    }

    /// Whether the cell that starts at `start` is quoted.
    pub fn opens_quote(self, text: &[u8], start: usize) -> bool {
        !self.unquoted && text.get(start) == Some(&b'"')
    }

    /// How many cells a whole row has.
    pub fn count_cells(self, row: &[u8]) -> usize {
        let (mut start, mut cells) = (0, 1);
        loop {
            if self.opens_quote(row, start) {
                start = self.after_closing(row, start).unwrap_or(row.len());
            }
            match memchr(self.separator, &row[start..]) {
                Some(length) => (start, cells) = (start + length + 1, cells + 1),
                None => return cells,
            }
        }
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
    pub open: bool,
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
            if !dialect.unquoted && (found == 0 || dialect.ends_cell(text[found - 1])) {
                let closed = dialect.after_closing(text, found);
                self.open = closed.is_none();
                self.at = closed.unwrap_or(text.len());
                self.malformed |= (text.get(self.at)).is_some_and(|&b| !dialect.ends_cell(b));
            }
        }
    }
}

/// The ended lines of `text`, whatever quotes they have: each without its end, and where the next
/// one starts.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let mut start = 0;
    let ends = Dialect::unquoted(0).row_ends(text);
    ends.map(move |end| {
        (
            &text[std::mem::replace(&mut start, end.next())..end.at],
            start,
        )
    })
}
