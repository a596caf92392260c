//! Last lines that are no rows, such as `TRAILER,2`, `Total,17` or `(2 rows)`.

use super::cells::{Row, SEPARATORS, Sample};
use super::names::{is_total, label};
use super::quotes::Dialect;
use super::values::Class;

/// The most lines that are taken for one trailer, blank ones aside.
const MOST_LINES: usize = 5;

pub struct Trailer {
    /// Its first word, in lower case.
    pub label: String,
    /// How many lines it takes, blank ones too.
    pub lines: usize,
}

/// The trailer that the rows in `body` seem to end in. Each should have `width` cells.
pub fn find(body: &[u8], dialect: Dialect, width: usize) -> Option<Trailer> {
    let parse = |text| Sample::split_by(text, true, dialect, 1).rows.pop();
    let (mut rest, mut found, mut lines, mut odd_lines) = (body, None, 0, 0);
    while !rest.is_empty() && odd_lines < MOST_LINES {
        let line;
        (rest, line) = rest.split_at(crate::format::text::lines::last_start(rest));
        lines += 1;
        if line.trim_ascii().is_empty() {
            // Readers that skip a trailer must skip the blank line above it too, or not mind it.
            continue;
        }
        let is_whole_row = line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
        let row = parse(line).filter(|_| is_whole_row && !line.starts_with(b"#"));
        let Some(label) = row.and_then(|row| odd_label(&row, || parse(rest), width)) else {
            break;
        };
        found = Some(Trailer { label, lines });
        odd_lines += 1;
    }
    found
}

/// The label of a row that is unlike the `first` row of its table.
fn odd_label<'a>(row: &Row, first: impl Fn() -> Option<Row<'a>>, width: usize) -> Option<String> {
    let (index, cell) = (row.cells.iter().enumerate()).find(|(_, cell)| !cell.is_empty())?;
    if row.cells.len() == width && Class::of(cell) != Class::Word {
        return None;
    }
    let own = label(cell)?;
    let first = first();
    let above = first.as_ref().and_then(|first| first.cells.get(index));
    let is_odd = row.cells.len() != width
        || above.is_some_and(|cell| Class::of(cell) == Class::Value)
        || is_total(cell);
    (is_odd && above.and_then(|cell| label(cell)).as_ref() != Some(&own)).then_some(own)
}

/// Whether the line that `--footer-lines` starts at is a row or an entry like the line `above` it.
/// Feeds that number their kinds of record give the trailer a 9.
pub fn is_like_data(above: &[u8], line: &[u8]) -> bool {
    let separators = |line: &[u8]| line.iter().filter(|b| SEPARATORS.contains(b)).count();
    let starts_with_digit = |line: &[u8]| line.first().is_some_and(u8::is_ascii_digit);
    let has_code = line.starts_with(b"9") && !above.starts_with(b"8") && !above.starts_with(b"9");
    starts_with_digit(above)
        && starts_with_digit(line)
        && separators(above) == separators(line)
        && (separators(line) > 0 || line.len().abs_diff(above.len()) < above.len() / 2)
        && !has_code
}
