//! Deciding from a directory's other tables what one file leaves in doubt.
//!
//! That several files repeat a row never makes it a header, units or a trailer. It only makes the
//! doubt matter, and then the user is asked.

use std::collections::{HashMap, HashSet};

use super::cells::excerpt;
use super::evidence::FirstRow;
use super::signature::{Heading, Signature};
use crate::{Error, Result};

/// This many files that all start differently have no header, rather than a table each.
const ENOUGH_TO_DIFFER: usize = 3;

type Cells = [String];

/// The files that start with the same row.
#[derive(Default)]
struct Start {
    files: usize,
    /// In one of them it looks like the rows below.
    like_data: bool,
}

/// The files with the same number of columns.
#[derive(Default)]
struct Shape {
    /// Files whose first row is in doubt.
    files: usize,
    /// Those of them whose first row no other file has.
    differing: usize,
    /// Some file of this shape has no header.
    has_data: bool,
    /// One such file starts with only words, so a row of words is no sign of another table.
    has_words: bool,
}

/// The tables that are bound for one directory.
#[derive(Default)]
pub struct Neighbours<'a> {
    starts: HashMap<&'a Cells, Start>,
    shapes: HashMap<usize, Shape>,
    /// How many different first rows have the same cells, in any order.
    orders: HashMap<Vec<&'a String>, usize>,
    /// The cells of all headers.
    names: HashSet<&'a String>,
    /// The names and units of the headers that have units.
    units: HashSet<(&'a Cells, &'a Cells)>,
    /// How many files have each second row that may be units, and each possible trailer.
    second_rows: HashMap<&'a Cells, usize>,
    trailers: HashMap<&'a str, usize>,
}

impl<'a> Neighbours<'a> {
    /// `found` are signatures with their numbers of files, and `written` the tables that the
    /// directory has already.
    pub fn new(
        found: impl Iterator<Item = (&'a Signature, usize)>,
        written: &'a [Heading],
    ) -> Self {
        let (mut all, mut doubtful) = (Self::default(), Vec::new());
        for heading in written {
            match heading {
                Heading::Header(names) => all.names.extend(names),
                Heading::Columns(width) => all.shapes.entry(*width).or_default().has_data = true,
            }
        }
        for (own, files) in found {
            doubtful.extend(all.add(own, files).then_some(own));
        }
        all.names.retain(|name| !name.is_empty());
        for own in &doubtful {
            *all.orders.entry(sorted(&own.names)).or_default() += 1;
            let differs = all.starts[&own.names[..]].files == 1;
            all.shapes.entry(own.width).or_default().differing += usize::from(differs);
        }
        // The next run will know of the tables that this one takes for data, and must find no more.
        doubtful.retain(|own| all.first_row(own) == Some(FirstRow::Data));
        for own in doubtful {
            let shape = all.shapes.entry(own.width).or_default();
            (shape.has_data, shape.has_words) = (true, true);
        }
        all
    }

    /// True if the first row is in doubt, and no earlier signature had it.
    fn add(&mut self, own: &'a Signature, files: usize) -> bool {
        if let Some(row) = &own.maybe_units {
            *self.second_rows.entry(row).or_default() += files;
        }
        if let Some((label, _)) = &own.maybe_trailer {
            *self.trailers.entry(label).or_default() += files;
        }
        let shape = self.shapes.entry(own.width).or_default();
        match own.first_row {
            FirstRow::Missing => {}
            FirstRow::Data => shape.has_data = true,
            FirstRow::Header => {
                self.names.extend(&own.names);
                self.units.insert((&own.names, &own.units));
            }
            doubt => {
                shape.files += files;
                let start = self.starts.entry(&own.names).or_default();
                start.files += files;
                start.like_data |= doubt == FirstRow::MaybeData;
                return start.files == files;
            }
        }
        false
    }

    /// How to read a file that is named as a table.
    pub fn settle(&self, own: &'a Signature) -> Result<Signature> {
        let first_row = self.first_row(own).ok_or_else(|| unclear(own))?;
        self.settle_other_rows(own, first_row)
    }

    /// How to read any other text. `None` is as plain lines, which is what it is unless a header
    /// shows, or a row that could be one starts most files.
    pub fn settle_text(&self, own: &'a Signature) -> Result<Option<Signature>> {
        match self.first_row(own) {
            Some(FirstRow::Header) => self.settle_other_rows(own, FirstRow::Header).map(Some),
            None if own.first_row == FirstRow::MaybeHeader => {
                let (start, shape) = (&self.starts[&own.names[..]], &self.shapes[&own.width]);
                match start.files > shape.differing.max(1) {
                    true => Err(unclear(own)),
                    false => Ok(None),
                }
            }
            _ => Ok(None),
        }
    }

    fn first_row(&self, own: &'a Signature) -> Option<FirstRow> {
        if !own.first_row.is_in_doubt() {
            return Some(own.first_row);
        }
        let (start, shape) = (&self.starts[&own.names[..]], &self.shapes[&own.width]);
        let cells = own.names.iter();
        let known = cells
            .clone()
            .filter(|cell| self.names.contains(cell))
            .count();
        let filled = cells.filter(|cell| !cell.is_empty()).count();
        let alone = start.files == 1;
        let all_differ = shape.differing >= ENOUGH_TO_DIFFER && shape.differing * 2 > shape.files;
        let reordered = self.orders[&sorted(&own.names)] > 1;
        let is_like_others = match own.first_row {
            FirstRow::MaybeHeader => shape.has_words,
            _ => shape.has_data,
        };
        if known > 0 && known == filled || alone && known * 2 > filled {
            Some(FirstRow::Header)
        } else if own.first_row == FirstRow::OnlyNames {
            None
        } else if start.like_data {
            (alone || start.files < shape.files || shape.has_data).then_some(FirstRow::Data)
        } else if alone && (is_like_others || all_differ && !reordered) {
            Some(FirstRow::Data)
        } else {
            // The one row of one file can stay in doubt: it is written once either way.
            (alone && own.first_row == FirstRow::OnlyRow).then_some(FirstRow::OnlyRow)
        }
    }

    fn settle_other_rows(&self, own: &'a Signature, first_row: FirstRow) -> Result<Signature> {
        let mut settled = own.taken_as(first_row);
        if let Some(row) = settled.maybe_units.take() {
            if self.units.contains(&(&own.names[..], &row[..])) {
                settled.units = row;
            } else if self.second_rows[&row[..]] > 1 {
                return Err(Error::unsupported(format!(
                    "cannot tell whether its second row, which other files have too, belongs to \
                     the header ({}); pass --header-lines with the number of the header's last line",
                    shown(&row)
                )));
            }
        }
        match settled.maybe_trailer.take() {
            Some((label, lines)) if self.trailers[&label[..]] > 1 => Err(trailer(&label, lines)),
            _ => Ok(settled),
        }
    }
}

fn sorted(cells: &Cells) -> Vec<&String> {
    let mut cells: Vec<_> = cells.iter().collect();
    cells.sort_unstable();
    cells
}

fn shown(cells: &Cells) -> String {
    excerpt(cells.join(", ").as_bytes())
}

fn unclear(own: &Signature) -> Error {
    let row = shown(&own.names);
    match own.first_row {
        // Such files add nothing, which is no failure. They go with the first that has rows.
        FirstRow::OnlyNames => Error::refused(format!(
            "it has only a header ({row}); --header yes or --header no takes it"
        )),
        _ => Error::unsupported(format!(
            "cannot tell whether its first row is a header ({row}); pass --header yes or \
             --header no, or --header-lines if it is a title, and -name if other files differ"
        )),
    }
}

pub fn trailer(label: &str, lines: usize) -> Error {
    Error::unsupported(format!(
        "it seems to end in a trailer ({label} ...), which would lie between the rows of an \
         output; pass --footer-lines {lines} if it does, or --footer-lines 0 if that is data"
    ))
}
