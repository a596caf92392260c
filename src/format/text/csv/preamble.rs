//! What can stand above a table's names: comments, a logger's settings, or a title.

use super::cells::{Row, Sample};
use super::evidence::{Evidence, FirstRow, SecondRow, judge, judge_second};
use super::quotes::lines;
use super::values::{Class, is_number};

/// What starts a log's entry, and no setting.
const LEVELS: [&str; 5] = ["DEBUG", "ERROR", "FATAL", "INFO", "WARN"];

/// The lines at the top of a file that mark themselves as no rows.
#[derive(Clone, Copy, Default)]
pub struct Notes {
    /// The length of Excel's `sep=` line, or of a Campbell logger's `TOA5` line.
    pub declaration: usize,
    /// The length of that and of the `#` lines after it.
    pub length: usize,
    /// The separator that a `sep=` line gives.
    pub separator: Option<u8>,
    /// How many rows of units the format has below its names.
    pub unit_rows: usize,
}

impl Notes {
    pub fn of(head: &[u8]) -> Self {
        let mut notes = Self::default();
        for (index, (line, end)) in lines(head).enumerate() {
            let unquoted = line.strip_prefix(b"\"").unwrap_or(line);
            match unquoted {
                [b's', b'e', b'p', b'=', separator] | [b's', b'e', b'p', b'=', separator, b'"']
                    if index == 0 && separator.is_ascii() =>
                {
                    (notes.declaration, notes.separator) = (end, Some(*separator));
                }
                _ if index == 0 && unquoted.starts_with(b"TOA5") => {
                    (notes.declaration, notes.unit_rows) = (end, 2);
                }
                _ if line.starts_with(b"#") => {}
                _ if line.trim_ascii().is_empty() => continue,
                _ => break,
            }
            notes.length = end;
        }
        notes
    }

    pub fn without_comments(self) -> Self {
        let length = self.declaration;
        Self { length, ..self }
    }

    fn comments(self, head: &[u8]) -> impl Iterator<Item = &[u8]> {
        let lines = lines(&head[self.declaration..self.length]);
        lines.filter_map(|(line, _)| line.strip_prefix(b"#"))
    }

    /// The comment that names the columns of `sample`: `# x,y`, or `#Fields:` in a web server's log.
    /// In text that `may_be_plain`, a comment is more likely a remark.
    pub fn names<'a>(self, head: &'a [u8], sample: &Sample, may_be_plain: bool) -> Option<Row<'a>> {
        let names = self.comments(head).filter_map(|comment| {
            let (word, rest) = comment.split_at(comment.len().min("fields:".len()));
            let is_declared = word.eq_ignore_ascii_case(b"fields:") || word == b"fields\t";
            let row = match is_declared {
                true => Row::of_words(rest),
                false => sample.as_wide_row(comment)?,
            };
            let is_header = || {
                let evidence = Evidence::new(&row, &sample.rows);
                let is_plain_to_see = || {
                    evidence.has_plain_names()
                        || evidence.is_above_numbers() && !evidence.has_verb()
                };
                evidence.judge() == FirstRow::Header && (!may_be_plain || is_plain_to_see())
            };
            (is_declared || is_header()).then_some((is_declared, row))
        });
        names.max_by_key(|found| found.0).map(|found| found.1)
    }

    /// Whether a comment could as well be a row of `sample`, such as `#ff0000,red`.
    pub fn may_be_rows(self, head: &[u8], sample: &Sample) -> bool {
        self.comments(head).any(|comment| {
            sample.as_wide_row(comment).is_some_and(|row| {
                let has_number = row.cells[1..].iter().any(|cell| is_number(cell));
                has_number || !matches!(comment, [] | [b' ' | b'#', ..])
            })
        })
    }
}

/// The verdict on the first of `rows`, as if a row of units below it were not there.
pub fn judge_above_units(rows: &[Row]) -> FirstRow {
    let units = usize::from(judge_second(&rows[1..]) == SecondRow::Units);
    Evidence::new(&rows[0], &rows[1 + units..]).judge()
}

/// Which row is the header, if the rows above it seem to be a title or settings.
pub fn below_title(rows: &[Row]) -> Option<usize> {
    let first = rows.first()?;
    let (mut fullest, mut header) = (first.filled(), None);
    for (index, row) in rows.iter().enumerate().skip(1) {
        let filled = row.filled();
        let words = || row.cells.iter().all(|c| Class::of(c) != Class::Value);
        let is_header = || words() && judge_above_units(&rows[index..]) == FirstRow::Header;
        let after_blank = rows[index - 1].range.end < row.range.start;
        if filled > fullest.max(1) {
            let narrow = first.cells.len() < row.cells.len();
            let set_off = first.filled() == 1 && rows[index - 1].filled() == 0;
            let under_caption = narrow || set_off || words() && filled * 2 > row.cells.len().max(4);
            if is_caption(first) && under_caption || is_header() {
                header = Some(index);
            }
            fullest = filled;
        } else if after_blank && filled == fullest && filled > 1 && row.cells != first.cells {
            let heads_nothing = header.is_some() || judge(&rows[..index]) != FirstRow::Header;
            if heads_nothing && is_header() {
                header = Some(index);
            }
        }
    }
    header
}

/// At most one cell is filled, and not with a number.
fn is_caption(row: &Row) -> bool {
    row.filled() <= 1 && !row.cells.iter().any(|cell| is_number(cell))
}

/// Whether the rows above `rows[header]` are a logger's settings, perhaps under a caption.
pub fn are_settings(rows: &[Row], header: usize) -> bool {
    let is_setting = |row: &&Row| {
        let key = row.cells[0];
        let has_mark = key.contains(&b'=') || key.contains(&b':');
        let is_pair = row.filled() == 2 && rows[header].filled() > 2 && header > 1;
        let is_entry = LEVELS.iter().any(|level| key.starts_with(level.as_bytes()));
        key.first().is_some_and(u8::is_ascii_alphabetic) && (has_mark || is_pair) && !is_entry
    };
    let above = || rows[..header].iter().filter(|row| row.filled() > 0);
    let settings = above().filter(is_setting).count();
    let captions = usize::from(settings > 1 && !is_setting(&&rows[0]) && is_caption(&rows[0]));
    settings + captions == above().count()
        && settings > 0
        && judge_above_units(&rows[header..]) == FirstRow::Header
}
