//! What one file's first rows say about its header.

use super::cells::Row;

/// What a first row is. The last three leave it to the other files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstRow {
    Header,
    Data,
    /// It could be names, and nothing below speaks for or against.
    MaybeHeader,
    /// It looks like data, but not beyond doubt.
    MaybeData,
    /// It could be names, and nothing is below.
    Alone,
}

/// Judges the first of `rows`, of which there is at least one.
pub fn judge(rows: &[Row]) -> FirstRow {
    let first = &rows[0].cells;
    // A header that an earlier `cat` repeated says nothing about the columns.
    let below = || rows[1..].iter().filter(|row| row.cells != *first);
    let column = |index: usize| below().filter_map(move |row| row.cells.get(index).copied());
    let above_values = |index: usize| {
        let mut classes = column(index).map(Class::of).filter(|&c| c != Class::Null);
        classes.next() == Some(Class::Value) && classes.all(|class| class == Class::Value)
    };
    // `12b` above `14`, or `c0ffee` above `9a3170`, is a value like them.
    let is_name = |index: usize, cell: &[u8]| {
        Class::of(cell) == Class::Word
            && !cell[0].is_ascii_digit()
            && (!cell.iter().any(u8::is_ascii_digit) || column(index).all(is_number))
    };
    let cells = || first.iter().copied().enumerate();
    let heads_values = cells().any(|(index, cell)| is_name(index, cell) && above_values(index));
    // pandas leaves the first name out.
    let lacks_value =
        || (cells().skip(1)).any(|(at, cell)| Class::of(cell) == Class::Null && above_values(at));
    let values: Vec<&[u8]> = (first.iter().copied())
        .filter(|cell| Class::of(cell) == Class::Value)
        .collect();
    let recurs = || cells().any(|(at, cell)| !cell.is_empty() && column(at).any(|c| c == cell));
    let is_sparse =
        || rows[0].filled() == 1 && !first[0].is_empty() && below().any(|row| row.filled() > 1);
    match (values.is_empty(), heads_values) {
        (true, true) => FirstRow::Header,
        (true, false) if rows[0].filled() == 0 => FirstRow::MaybeData,
        (true, false) if rows.len() == 1 => FirstRow::Alone,
        (true, false) if recurs() || lacks_value() || is_sparse() || below().next().is_none() => {
            FirstRow::MaybeData
        }
        (true, false) => FirstRow::MaybeHeader,
        (false, _) if could_be_labels(&values, first.len()) && !recurs() => {
            match heads_values || values.len() > 1 && values.iter().all(|v| is_year(v)) {
                true => FirstRow::MaybeHeader,
                false => FirstRow::MaybeData,
            }
        }
        (false, true) => FirstRow::MaybeData,
        (false, false) => FirstRow::Data,
    }
}

/// Which row is the header, if the rows above it seem to be a title.
pub fn below_title(rows: &[Row]) -> Option<usize> {
    let first = rows.first()?;
    let (mut fullest, mut header) = (first.filled(), None);
    for (index, row) in rows.iter().enumerate().skip(1) {
        let filled = row.filled();
        if filled > fullest.max(1) {
            let words = row.cells.iter().all(|c| Class::of(c) != Class::Value);
            let narrow = first.cells.len() < row.cells.len();
            let set_off = first.filled() == 1 && rows[index - 1].filled() == 0;
            let under_caption = narrow || set_off || words && filled * 2 > row.cells.len().max(4);
            let titled = is_caption(first) && under_caption
                || first.cells[0].starts_with(b"sep=")
                || words && judge(&rows[index..]) == FirstRow::Header;
            if titled {
                header = Some(index);
            }
            fullest = filled;
        }
    }
    header
}

/// At most one cell is filled, and not with a number.
fn is_caption(row: &Row) -> bool {
    row.filled() <= 1 && !row.cells.iter().any(|cell| is_number(cell))
}

/// Whether values in a first row could name columns: years, dates in order, or pandas' 0, 1, 2.
fn could_be_labels(values: &[&[u8]], width: usize) -> bool {
    let is_date = |cell: &[u8]| cell.len() <= 10 && !is_number(cell);
    let counts = |(index, cell): (usize, &&[u8])| **cell == *index.to_string().as_bytes();
    values.iter().all(|cell| is_year(cell))
        || values.len() > 1
            && (values.iter().all(|cell| is_date(cell)) && values.is_sorted_by(|a, b| a < b)
                || values.len() + 1 >= width && values.iter().enumerate().all(counts))
}

fn is_year(cell: &[u8]) -> bool {
    matches!(cell, [b'1', b'9', a, b] | [b'2', b'0', a, b] if a.is_ascii_digit() && b.is_ascii_digit())
}

fn is_number(cell: &[u8]) -> bool {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    !digits.is_empty()
        && digits
            .iter()
            .all(|b| matches!(b, b'0'..=b'9' | b'.' | b','))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Null,
    /// Something that nobody calls a column: a number, a date, an identifier, an address.
    Value,
    Word,
}

impl Class {
    fn of(cell: &[u8]) -> Self {
        let is_any = |words: &[&str]| {
            words
                .iter()
                .any(|w| cell.eq_ignore_ascii_case(w.as_bytes()))
        };
        if cell.len() <= 7 {
            if is_any(&[
                "", "-", "\\N", "null", "none", "na", "n/a", "nan", "unknown",
            ]) {
                return Self::Null;
            } else if is_any(&["true", "false"]) {
                return Self::Value;
            }
        }
        let (mut digits, mut letters) = (0, 0);
        for byte in cell {
            digits += usize::from(byte.is_ascii_digit());
            // A character beyond ASCII counts once, so that a currency sign is a small part.
            letters += usize::from(byte.is_ascii_alphabetic() || *byte >= 0xc0 && *byte != 0xe2);
        }
        let figure = digits > 0 && (letters == 0 || cell.starts_with("£".as_bytes()));
        let coded = digits >= 6 && digits * 2 >= letters && !cell.contains(&b'_');
        let exponent = || str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok());
        let address = || {
            cell.starts_with(b"http://")
                || cell.starts_with(b"https://")
                || cell
                    .iter()
                    .skip(1)
                    .skip_while(|&&b| b != b'@')
                    .any(|&b| b == b'.')
        };
        match figure || coded || digits > 1 && exponent() || address() {
            true => Self::Value,
            false => Self::Word,
        }
    }
}
