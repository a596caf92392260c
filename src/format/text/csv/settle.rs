//! Deciding from a set of files what no single one shows: whether a first row is a header.

use std::collections::{HashMap, HashSet};

use super::evidence::FirstRow;
use super::signature::Signature;
use super::table::excerpt;
use crate::format::Kind;
use crate::{Error, Result};

/// This many files that all start differently have no header, rather than a table each.
const ENOUGH_TO_DIFFER: usize = 3;

fn unclear(own: Signature) -> Error {
    Error::bad_data(format!(
        "cannot tell whether its first row is a header ({}); pass --header yes or --header no, \
         or --header-lines if it is a title",
        excerpt(own.row.as_bytes())
    ))
}

/// Such files most likely add nothing, which is no failure. But they stay, in case they are data.
fn header_only(own: Signature) -> Error {
    Error::refused(format!(
        "its one row may be only a header ({}); --header yes or --header no takes it",
        excerpt(own.row.as_bytes())
    ))
}

/// The files that start with the same row.
#[derive(Default)]
struct Start {
    files: usize,
    /// In one of them the row could be names above data.
    may_head: bool,
    /// In one of them it looks like the rows below.
    like_data: bool,
}

/// The files with the same separator and number of columns.
#[derive(Default)]
struct Shape {
    /// Files whose first row is in doubt.
    files: usize,
    /// Those of them whose first row no other file has.
    differing: usize,
    /// Some file of this shape clearly has no header.
    has_data: bool,
}

/// The first rows of the tables in one directory.
#[derive(Default)]
pub struct Set<'a> {
    starts: HashMap<(&'a str, &'a str), Start>,
    shapes: HashMap<(&'a str, usize), Shape>,
    /// How many different first rows have the same cells, in any order.
    orders: HashMap<Vec<&'a str>, usize>,
    /// The cells of all headers.
    names: HashSet<&'a str>,
}

impl<'a> Set<'a> {
    /// See [`format::settle`](crate::format::settle).
    pub fn of(found: &'a [(Kind, usize)], taken: &'a [Kind]) -> Self {
        let mut set = Self::default();
        let taken = taken.iter().map(|kind| (kind, 1));
        let all = found
            .iter()
            .map(|(kind, files)| (kind, *files))
            .chain(taken);
        let mut doubtful = Vec::new();
        for (own, files) in all.filter_map(|(kind, files)| Some((Signature::of(kind)?, files))) {
            let shape = set.shapes.entry((own.separator, own.width())).or_default();
            match own.first_row {
                FirstRow::Header => set.names.extend(own.cells()),
                FirstRow::Data => shape.has_data = true,
                doubt => {
                    shape.files += files;
                    let start = set.starts.entry((own.separator, own.row)).or_default();
                    doubtful.extend((start.files == 0).then_some(own));
                    start.files += files;
                    start.may_head |= doubt == FirstRow::MaybeHeader;
                    start.like_data |= doubt == FirstRow::MaybeData;
                }
            }
        }
        for &own in &doubtful {
            *set.orders.entry(sorted_cells(own)).or_default() += 1;
            let differs = set.starts[&(own.separator, own.row)].files == 1;
            let shape = set.shapes.entry((own.separator, own.width())).or_default();
            shape.differing += usize::from(differs);
        }
        doubtful.retain(|&own| set.is_repeated_header(own));
        set.names
            .extend(doubtful.into_iter().flat_map(Signature::cells));
        set.names.remove("");
        set
    }

    /// The kind to read the files of `kind` as.
    pub fn settle(&self, kind: &Kind) -> Result<Kind> {
        let Some(own) = Signature::of(kind) else {
            return Ok(kind.clone());
        };
        let first_row = self.decide(own).ok_or_else(|| match own.first_row {
            FirstRow::Alone => header_only(own),
            _ => unclear(own),
        })?;
        Ok(Kind {
            signature: Some(own.taken_as(first_row)),
            ..kind.clone()
        })
    }

    fn evidence(&self, own: Signature<'a>) -> Option<(&Start, &Shape)> {
        let start = self.starts.get(&(own.separator, own.row))?;
        Some((start, &self.shapes[&(own.separator, own.width())]))
    }

    /// Several files start with it, and it is no accident among many that start differently.
    fn is_repeated_header(&self, own: Signature<'a>) -> bool {
        self.evidence(own).is_some_and(|(start, shape)| {
            let usual = start.files > shape.differing && !shape.has_data;
            start.files > 1 && usual && start.may_head && !start.like_data
        })
    }

    fn decide(&self, own: Signature<'a>) -> Option<FirstRow> {
        let Some((start, shape)) = self.evidence(own) else {
            return Some(own.first_row);
        };
        let known = own.cells().filter(|cell| self.names.contains(cell)).count();
        let filled = own.cells().filter(|cell| !cell.is_empty()).count();
        let alone = start.files == 1;
        // The one row of one file can stay in doubt: it is written once either way.
        let harmless = alone && shape.files == 1 && own.first_row == FirstRow::Alone;
        let all_differ = shape.differing >= ENOUGH_TO_DIFFER && shape.differing * 2 > shape.files;
        let reordered = self.orders[&sorted_cells(own)] > 1;
        if known > 0 && known == filled || alone && known * 2 > filled {
            Some(FirstRow::Header)
        } else if start.like_data {
            (alone || start.files < shape.files || shape.has_data).then_some(FirstRow::Data)
        } else if alone && (shape.has_data || all_differ && !reordered) {
            Some(FirstRow::Data)
        } else {
            harmless.then_some(FirstRow::Alone)
        }
    }
}

fn sorted_cells(own: Signature<'_>) -> Vec<&str> {
    let mut cells: Vec<_> = own.cells().collect();
    cells.sort_unstable();
    cells
}
