//! What must agree between tables that share an output, and what one file leaves in doubt.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::cells::Row;
use super::evidence::FirstRow;
use crate::show;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signature {
    pub(super) separator: u8,
    pub(super) first_row: FirstRow,
    /// The [cells](normalised) of the first row, unless it is data.
    pub(super) names: Vec<String>,
    /// The cells of the rows between the names and the data.
    pub(super) units: Vec<String>,
    /// The number of cells in a row of data; 0 for any.
    pub(super) width: usize,
    pub(super) is_utf8: bool,
    /// The cells of a second row that may be units.
    pub(super) maybe_units: Option<Vec<String>>,
    /// The label of what may be a trailer, and its number of lines.
    pub(super) maybe_trailer: Option<(String, usize)>,
}

/// How a table starts, as the ledger remembers it for later runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Heading {
    /// With these names.
    Header(Vec<String>),
    /// With data of this many cells.
    Columns(usize),
}

impl Signature {
    /// That of a file with nothing but blank lines.
    pub(super) const BLANK: Self = Self {
        separator: 0,
        first_row: FirstRow::Missing,
        names: Vec::new(),
        units: Vec::new(),
        width: 0,
        is_utf8: true,
        maybe_units: None,
        maybe_trailer: None,
    };

    pub fn is_blank(&self) -> bool {
        self.first_row == FirstRow::Missing
    }

    pub fn is_settled(&self) -> bool {
        !self.first_row.is_in_doubt() && self.maybe_units.is_none() && self.maybe_trailer.is_none()
    }

    /// Whether this table can go into an output of another signature: it has no rows, or its first
    /// row was in doubt and is that output's header.
    pub fn fits(&self, output: &Self) -> bool {
        self.is_blank()
            || self.first_row.is_in_doubt() && self.taken_as(FirstRow::Header) == *output
    }

    /// The signature that the same file has if its first row is taken as `first_row`.
    pub(super) fn taken_as(&self, first_row: FirstRow) -> Self {
        let mut taken = self.clone();
        taken.first_row = first_row;
        if first_row == FirstRow::Data {
            (taken.names, taken.units, taken.maybe_units) = Default::default();
        }
        taken
    }

    pub fn heading(&self) -> Option<Heading> {
        match self.first_row {
            FirstRow::Header => Some(Heading::Header(self.names.clone())),
            FirstRow::Data => Some(Heading::Columns(self.width)),
            _ => None,
        }
    }
}

/// A row's cells without what does not count in a name: quoting, line ends, and letter case unless
/// it alone tells two columns apart.
pub(super) fn normalised(row: &Row) -> Vec<String> {
    let names: Vec<_> = row.cells.iter().map(|cell| normalise(cell)).collect();
    let has_capitals = (row.cells.iter()).any(|cell| !cell.iter().all(u8::is_ascii_lowercase));
    if has_capitals && distinct(&names) < distinct(&row.cells) {
        return spelled(row);
    }
    names
}

fn distinct<T: Ord>(cells: &[T]) -> usize {
    let mut cells: Vec<_> = cells.iter().collect();
    cells.sort_unstable();
    cells.dedup();
    cells.len()
}

/// A row's cells with their letter case, which counts in units: `mW` is not `MW`.
pub(super) fn spelled(row: &Row) -> Vec<String> {
    let spell = |cell: &&[u8]| without_escapes(&show::name(OsStr::from_bytes(cell)));
    row.cells.iter().map(spell).collect()
}

pub(super) fn normalise(cell: &[u8]) -> String {
    if (cell.iter()).all(|byte| matches!(byte, b' '..=b'~') && *byte != b'"') {
        return String::from_utf8_lossy(cell).to_ascii_lowercase();
    }
    without_escapes(&show::name(OsStr::from_bytes(cell)).to_lowercase())
}

fn without_escapes(shown: &str) -> String {
    shown.replace("\\r\\n", "\\n").replace("\"\"", "\"")
}

/// For example `separator ',', header: id, name` or `separator ';', no header: 3 columns`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_blank() {
            return f.write_str("no rows");
        }
        if !self.is_utf8 {
            f.write_str("not UTF-8, ")?;
        }
        write!(f, "separator '{}', ", self.separator.escape_ascii())?;
        match self.first_row {
            FirstRow::Data if self.width == 0 => return f.write_str("no header"),
            FirstRow::Data => {
                return write!(f, "no header: {}", show::count(self.width as u64, "column"));
            }
            FirstRow::Header => write!(f, "header: {}", self.names.join(", "))?,
            _ => write!(f, "first row: {}", self.names.join(", "))?,
        }
        if !self.units.is_empty() {
            write!(f, "; units: {}", self.units.join(", "))?;
        }
        Ok(())
    }
}
