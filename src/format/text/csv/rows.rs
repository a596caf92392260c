//! Finding the whole rows of a text, and checking that each has all its cells.

use super::cells::excerpt;
use super::names::{is_trailer_label, label};
use super::quotes::Dialect;
use super::survey::{Survey, survey};
use super::whole_rows::Rows;
use crate::format::text::lines;
use crate::format::{CHUNK, LineEnd};
use crate::{Error, Result};

/// How far a table's rows must have the same number of cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evenness {
    EveryRow,
    /// Only a last row with no line end must be whole. Logs have separators in their messages.
    LastRow,
    Ragged,
}

/// What a table's rows are like.
#[derive(Clone, Copy)]
pub struct Rules {
    pub separator: u8,
    pub width: usize,
    pub evenness: Evenness,
    /// Whether its writer may know no quoting, as most writers of TSV do not.
    pub may_be_unquoted: bool,
}

/// One way to read a text.
struct Scan<'a> {
    rows: Rows,
    /// The text ends inside quotes.
    open: bool,
    /// The first row with another number of cells, and whether it has a line end.
    uneven: Option<(&'a [u8], bool)>,
}

impl Rules {
    /// Finds the rows of `text`. If it is the `last` of a file, its end ends a row too.
    pub fn rows(self, mut text: &[u8], last: bool) -> Result<Rows> {
        if !last {
            // These may be the start of a longer line end.
            text = (text.strip_suffix(b"\r\r").or(text.strip_suffix(b"\r"))).unwrap_or(text);
        }
        let mut scan = self.scan(text, last, false);
        if self.may_be_unquoted && memchr::memchr(b'"', text).is_some() {
            let unquoted = self.scan(text, last, true);
            let never_closes =
                scan.open && (last || text.len() - scan.rows.length > CHUNK as usize);
            let is_even = unquoted.uneven.is_none();
            let may_be_uneven = self.evenness != Evenness::EveryRow;
            if never_closes && (is_even || may_be_uneven) || is_even && scan.uneven.is_some() {
                scan = unquoted;
            }
        }
        if last && scan.open {
            return Err(open_quote());
        }
        let cells = |row| scan.rows.dialect.count_cells(row);
        match scan.uneven {
            _ if self.evenness == Evenness::Ragged => Ok(scan.rows),
            Some((row, false)) if cells(row) < self.width && self.may_be_cut(text, row) => {
                Err(Error::bad_data(format!(
                    "it is cut short: its last row ({}) has {} of {} cells, and no line end",
                    excerpt(row),
                    cells(row),
                    self.width
                )))
            }
            Some((row, _)) if self.evenness == Evenness::EveryRow => {
                Err(Error::unsupported(format!(
                    "a row ({}) has {} cells where others have {}, and strict readers would \
                     reject the whole output; pass --ragged to merge it all the same, or \
                     --header-lines or --footer-lines if that is no row",
                    excerpt(row),
                    cells(row),
                    self.width
                )))
            }
            _ => Ok(scan.rows),
        }
    }

    /// Whether a short last `row` starts as the row above it does. Otherwise it is some trailer.
    fn may_be_cut(self, text: &[u8], row: &[u8]) -> bool {
        let before = &text[..text.len() - row.len()];
        let above = &before[lines::last_start(before)..];
        let is_mark = row[0].is_ascii_control() && row[0] != self.separator;
        let is_number = |row: &[u8]| row.first().is_some_and(u8::is_ascii_digit);
        let is_labelled = || label(row).is_some_and(|label| is_trailer_label(&label));
        !is_mark && (is_number(row) || !is_number(above) && !is_labelled())
    }

    fn scan(self, text: &[u8], last: bool, unquoted: bool) -> Scan<'_> {
        let dialect = match unquoted {
            true => Dialect::unquoted(self.separator),
            false => Dialect::of(&[], self.separator),
        };
        let found = survey(text, dialect, self.width).unwrap_or_else(|| match unquoted {
            true => walk(text, dialect),
            false => walk(text, Dialect::of(text, self.separator)),
        });
        let mut rows = found.rows;
        let is_uneven = |row: &&[u8]| {
            let is_row = !row.starts_with(b"#") && !row.trim_ascii().is_empty();
            is_row && rows.dialect.count_cells(row) != self.width
        };
        let mut uneven = None;
        if !found.is_even {
            let mut start = 0;
            let mut ended = (rows.dialect.row_ends(text))
                .map(|end| &text[std::mem::replace(&mut start, end.next())..end.at]);
            uneven = ended.find(is_uneven).map(|row| (row, true));
        }
        if last {
            let unended = Some(&text[rows.length..]).filter(is_uneven);
            uneven = uneven.or(unended.map(|row| (row, false)));
            rows.length = text.len();
        }
        let open = found.open;
        Scan { rows, open, uneven }
    }
}

pub fn open_quote() -> Error {
    Error::bad_data(
        "it ends inside a quoted cell, which would swallow the next file's rows; \
         if its quotes mean nothing, pass --format text",
    )
}

/// The slow way through any text. It counts no cells.
pub fn walk(text: &[u8], dialect: Dialect) -> Survey {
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
    Survey {
        rows,
        open: ends.open,
        is_even: false,
    }
}
