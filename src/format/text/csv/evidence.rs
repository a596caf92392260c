//! What one file's first rows say about its header.

use serde::{Deserialize, Serialize};

use super::cells::Row;
use super::names::{Likeness, is_unit, likeness};
use super::values::{Class, are_values, is_number, is_year};

/// What a first row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FirstRow {
    /// The file has nothing but blank lines.
    Missing,
    Header,
    Data,
    /// It could be names, and nothing below speaks for or against.
    MaybeHeader,
    /// It looks like data, but not beyond doubt.
    MaybeData,
    /// It is plainly names, and nothing is below.
    OnlyNames,
    /// It could be names or data, and nothing is below.
    OnlyRow,
}

impl FirstRow {
    pub fn is_in_doubt(self) -> bool {
        !matches!(self, Self::Missing | Self::Header | Self::Data)
    }
}

/// A row that may be a header, and the rows below it.
pub struct Evidence<'a> {
    first: &'a [&'a [u8]],
    below: Vec<&'a Row<'a>>,
    /// Whether there is no row below, not even a copy of the first.
    alone: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(first: &'a Row<'a>, below: &'a [Row<'a>]) -> Self {
        Self {
            first: &first.cells,
            // A header that an earlier `cat` repeated says nothing about the columns.
            below: (below.iter().filter(|row| row.cells != first.cells)).collect(),
            alone: below.is_empty(),
        }
    }

    fn cells(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.first.iter().copied().enumerate()
    }

    fn of_class(&self, class: Class) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.cells().filter(move |cell| Class::of(cell.1) == class)
    }

    fn column(&self, index: usize) -> impl Iterator<Item = &'a [u8]> {
        (self.below.iter()).filter_map(move |row| row.cells.get(index).copied())
    }

    /// Whether a word stands above a column of values.
    pub fn has_word_above_values(&self) -> bool {
        self.of_class(Class::Word).any(|(index, cell)| {
            // `12b` above `14`, or `c0ffee` above `9a3170`, is a value like them.
            !cell[0].is_ascii_digit()
                && (!cell.iter().any(u8::is_ascii_digit) || self.column(index).all(is_number))
                && are_values(self.column(index))
        })
    }

    /// How many columns below are all numbers.
    pub fn columns_of_numbers(&self) -> usize {
        let is_numeric = |&index: &usize| self.column(index).all(is_number);
        (0..self.first.len()).filter(is_numeric).count()
    }

    /// Whether its words are not partly in capitals, as a key and its value may be: `result,PASS`.
    pub fn has_one_case(&self) -> bool {
        let words = || {
            self.of_class(Class::Word)
                .filter(|(_, cell)| cell.len() > 1)
        };
        let has_small = |(_, cell): (usize, &[u8])| cell.iter().any(u8::is_ascii_lowercase);
        words().all(has_small) || !words().any(has_small)
    }

    /// Whether it reads like a message, such as `job started`.
    pub fn has_verb(&self) -> bool {
        (self.first.iter()).any(|cell| cell.ends_with(b"ed") || cell.ends_with(b"ing"))
    }

    /// Whether all that lies below is numbers.
    pub fn is_above_numbers(&self) -> bool {
        let mut cells = self.below.iter().flat_map(|row| &row.cells);
        !self.below.is_empty() && cells.all(|cell| is_number(cell))
    }

    /// Whether most of the words are more plainly column names than anything below them.
    pub fn has_plain_names(&self) -> bool {
        let weight = |(index, cell)| {
            let own = likeness(cell);
            let rival = own.min(Likeness::Name);
            match own {
                _ if own == Likeness::None || self.column(index).any(|c| likeness(c) >= rival) => 0,
                // `ID` beside `Boise` is a state.
                Likeness::Key if self.has_one_case() => 2,
                _ => 1,
            }
        };
        let names: usize = self.of_class(Class::Word).map(weight).sum();
        names * 2 > self.of_class(Class::Word).count()
    }

    fn recurs(&self) -> bool {
        let mut filled = self.cells().filter(|(_, cell)| !cell.is_empty());
        filled.any(|(index, cell)| self.column(index).any(|below| below == cell))
    }

    pub fn judge(&self) -> FirstRow {
        let values: Vec<_> = self.of_class(Class::Value).collect();
        if values.is_empty() {
            self.judge_words()
        } else {
            self.judge_with_values(&values)
        }
    }

    fn judge_words(&self) -> FirstRow {
        let filled = self.first.iter().filter(|cell| !cell.is_empty()).count();
        // pandas leaves the first name out.
        let lacks_value = || {
            let mut nulls = self.of_class(Class::Null);
            nulls.any(|(index, _)| index > 0 && are_values(self.column(index)))
        };
        let is_sparse = || {
            filled == 1 && !self.first[0].is_empty() && self.below.iter().any(|r| r.filled() > 1)
        };
        if self.has_word_above_values() {
            match self.recurs() && !self.has_plain_names() {
                true => FirstRow::MaybeData,
                false => FirstRow::Header,
            }
        } else if filled == 0 {
            FirstRow::MaybeData
        } else if self.alone && self.has_plain_names() {
            FirstRow::OnlyNames
        } else if self.alone {
            FirstRow::OnlyRow
        } else if self.recurs() || lacks_value() || is_sparse() || self.below.is_empty() {
            FirstRow::MaybeData
        } else if self.has_plain_names() {
            FirstRow::Header
        } else {
            FirstRow::MaybeHeader
        }
    }

    /// Years, dates and wavelengths name columns too, as in `state,2022`.
    fn judge_with_values(&self, values: &[(usize, &[u8])]) -> FirstRow {
        let cells: Vec<_> = values.iter().map(|value| value.1).collect();
        let are_labels = could_be_labels(&cells, self.first.len());
        let is_short = |cell: &&[u8]| cell.len() <= 10;
        if !are_labels && !cells.iter().all(is_short) {
            return match self.has_word_above_values() {
                true => FirstRow::MaybeData,
                false => FirstRow::Data,
            };
        }
        if self.is_pandas_default(&cells) {
            return FirstRow::Header;
        }
        let has_names = self.has_word_above_values() || self.has_plain_names();
        if !has_names && !are_labels {
            return FirstRow::Data;
        }
        let types_differ = (values.iter()).all(|&(index, cell)| self.differs_in_type(index, cell));
        let several = cells.len() > 1;
        if self.recurs() {
            FirstRow::MaybeData
        } else if has_names && types_differ && (are_labels || several) {
            // One whole number above fractions is no evidence: `Start Balance,1000`.
            FirstRow::Header
        } else if are_labels && (several && (has_names || types_differ)) {
            FirstRow::MaybeHeader
        } else {
            FirstRow::MaybeData
        }
    }

    /// With no names given, pandas numbers the columns and the rows from 0: `,0` above `0,1.5`.
    fn is_pandas_default(&self, values: &[&[u8]]) -> bool {
        self.first[0].is_empty()
            && values.len() + 1 == self.first.len()
            && are_positions(values.iter().copied())
            && !self.below.is_empty()
            && are_positions(self.column(0))
    }

    /// Whether a value is of another type than most of those below it.
    fn differs_in_type(&self, index: usize, cell: &[u8]) -> bool {
        let is_whole = |cell: &[u8]| cell.iter().all(u8::is_ascii_digit);
        let differs = |below: &&[u8]| {
            if is_year(cell) {
                !is_year(below)
            } else if is_whole(cell) {
                // Zero is often spelled without its fraction.
                cell != b"0" && !is_whole(below)
            } else {
                is_number(cell) != is_number(below)
            }
        };
        let filled = || (self.column(index)).filter(|cell| Class::of(cell) != Class::Null);
        filled().filter(differs).count() * 4 > filled().count() * 3
    }
}

pub fn judge(rows: &[Row]) -> FirstRow {
    Evidence::new(&rows[0], &rows[1..]).judge()
}

/// Whether the values of a first row of `width` cells could name columns: years, dates in order,
/// pandas' 0, 1, 2, or rising numbers after a word.
fn could_be_labels(values: &[&[u8]], width: usize) -> bool {
    let number = |cell: &&[u8]| str::from_utf8(cell).ok()?.parse::<u32>().ok();
    let are_dates = || !values.iter().any(|v| is_number(v)) && values.is_sorted_by(|a, b| a < b);
    let are_counted = || values.len() + 1 >= width && are_positions(values.iter().copied());
    let are_rising = || {
        let rises = |a: &&[u8], b: &&[u8]| number(a).is_some() && number(a) < number(b);
        values.len() + 1 == width && values.is_sorted_by(rises)
    };
    values.iter().all(|cell| is_year(cell))
        || values.len() > 1 && (are_dates() || are_counted() || are_rising())
}

fn are_positions<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    (cells.zip(0u32..)).all(|(cell, index)| cell == index.to_string().as_bytes())
}

/// What the row below a header is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecondRow {
    /// Units, or a drawn line.
    Units,
    /// It has words where the rows below have values.
    MaybeUnits,
    Data,
}

/// Judges the first of `rows`, which lie below a header.
pub fn judge_second(rows: &[Row]) -> SecondRow {
    if rows.first().is_some_and(is_rule) {
        return SecondRow::Units;
    }
    let has_no_value = |row: &&Row| row.cells.iter().all(|c| Class::of(c) != Class::Value);
    let Some(row) = rows.first().filter(has_no_value) else {
        return SecondRow::Data;
    };
    let evidence = Evidence::new(row, &rows[1..]);
    let mut words = evidence.of_class(Class::Word).peekable();
    let mut nulls = evidence.of_class(Class::Null);
    let are_units = words.peek().is_some()
        && words.all(|(_, cell)| is_unit(cell))
        && nulls.all(|(_, cell)| cell.len() <= 1);
    match (are_units, evidence.has_word_above_values()) {
        (true, true) => SecondRow::Units,
        (true, false) if evidence.alone => SecondRow::MaybeUnits,
        (false, true) => SecondRow::MaybeUnits,
        _ => SecondRow::Data,
    }
}

/// The line that psql and Markdown draw below the names.
fn is_rule(row: &Row) -> bool {
    let is_drawn = |cell: &&[u8]| cell.iter().all(|byte| b"-+=: ".contains(byte));
    row.cells.iter().all(is_drawn) && row.cells.iter().any(|cell| cell.len() > 2)
}
