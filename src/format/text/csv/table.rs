//! Reading the top of a CSV file: its separator, its header and its line end.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use bytes::Bytes;

use super::cells::{Row, Sample, unquoted};
use super::evidence::{FirstRow, below_title, judge};
use super::line_ends::rewrite;
use super::quotes::{Dialect, RowEnd, open_quote};
use super::signature::{NO_ROWS, Signature, describe};
use crate::format::{Format, FormatOptions, LineEnd, Reading};
use crate::{Error, ErrorKind, Result, show};

/// What the top of a CSV file shows.
pub struct Table {
    pub signature: Arc<str>,
    pub dialect: Dialect,
    /// The line end of outputs that start with this file.
    pub ending: LineEnd,
    /// How many bytes precede the records. A first row that is in doubt counts as a header.
    pub preamble: usize,
    title: Bytes,
    names: Bytes,
}

impl Table {
    /// What every output starts with. A title stays, so that outputs read as their sources did.
    pub fn header(&self) -> Bytes {
        let mut header = Vec::new();
        for line in lines(&self.title) {
            header.extend([line, self.ending.spelling()].concat());
        }
        header.extend(rewrite(&self.names, self.dialect, |_| self.ending));
        if !matches!(self.names.last(), None | Some(b'\n' | b'\r')) {
            header.extend(self.ending.spelling());
        }
        header.into()
    }
}

/// Examines a file that starts with `head`, which may be the `whole` of it.
pub fn examine(
    head: Bytes,
    whole: bool,
    format: Format,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Table> {
    let title = title_length(&head, whole, options.header_lines.unwrap_or(1) - 1, reading)?;
    let usual = if format == Format::Tsv { b'\t' } else { b',' };
    let mut sample = Sample::of(&head[title..], whole, usual);
    let mut table = Table {
        signature: Arc::default(),
        dialect: sample.dialect,
        ending: LineEnd::Lf,
        preamble: 0,
        title: Bytes::new(),
        names: Bytes::new(),
    };
    if sample.rows.is_empty() {
        if !whole || !sample.reached_the_end() {
            return Err(no_first_row(whole, reading));
        }
        (table.signature, table.preamble) = (NO_ROWS.into(), head.len());
        return Ok(table);
    }
    let first_row = first_row(&mut sample, &head, options, reading)?;
    let first = &sample.rows[0];
    table.ending = match first.ending {
        Some(LineEnd::Crcrlf) => LineEnd::Crlf,
        ending => ending.unwrap_or(LineEnd::Lf),
    };
    let mut cells = upper_names(&head[..title], sample.dialect.separator, first);
    cells.extend(&first.cells);
    table.signature = describe(sample.dialect.separator, first_row, &cells);
    if first_row != FirstRow::Data {
        table.preamble = title + first.range.end;
        table.title = head.slice(..title);
        table.names = head.slice(title + first.range.start..table.preamble);
        if whole && first.cells.len() > 1 && head[table.preamble..].trim_ascii().is_empty() {
            table.preamble = head.len();
        }
    }
    Ok(table)
}

fn first_row(
    sample: &mut Sample,
    head: &[u8],
    options: &FormatOptions,
    reading: Reading,
) -> Result<FirstRow> {
    if options.header_lines.is_some() {
        return Ok(FirstRow::Header);
    } else if options.header == Some(false) {
        return Ok(FirstRow::Data);
    } else if let Some(index) = below_title(&sample.rows) {
        let title = &head[sample.rows[0].range.clone()];
        let header_line = lines(&head[..sample.rows[index].range.start]).count() + 1;
        return Err(Error::bad_data(format!(
            "its first line ({}) looks like a title above the header; \
             pass --header-lines {header_line} if it is, or else --header-lines 1 or --header no",
            excerpt(title.trim_ascii())
        )));
    } else if options.header == Some(true) {
        return Ok(FirstRow::Header);
    }
    let known = reading.known.and_then(Signature::of).map(|s| s.first_row);
    let clear = |row: &FirstRow| matches!(row, FirstRow::Header | FirstRow::Data);
    let glance = known.filter(clear).unwrap_or_else(|| judge(&sample.rows));
    if clear(&glance) {
        return Ok(glance);
    }
    sample.study();
    Ok(judge(&sample.rows))
}

/// The length of the first `count` lines. Quotes mean nothing in a title.
fn title_length(head: &[u8], whole: bool, count: usize, reading: Reading) -> Result<usize> {
    let mut at = 0;
    for _ in 0..count {
        at = match line_end(head, at) {
            Some(end) => end.next(),
            None => head.len(),
        };
    }
    if count == 0 || !head[at..].trim_ascii().is_empty() {
        Ok(at)
    } else if !whole {
        Err(no_first_row(whole, reading))
    } else if head.trim_ascii().is_empty() {
        Ok(0)
    } else {
        Err(Error::bad_data("it has fewer lines than --header-lines"))
    }
}

/// The cells of title lines that are as wide as the header: names above units, for example.
fn upper_names<'a>(title: &'a [u8], separator: u8, header: &Row) -> Vec<&'a [u8]> {
    let cells = |line: &'a [u8]| line.split(move |&byte| byte == separator);
    let is_names = |line: &&'a [u8]| {
        let filled = cells(line).filter(|cell| !cell.is_empty()).count();
        cells(line).count() == header.cells.len() && filled > 1 && filled >= header.filled()
    };
    (lines(title).filter(is_names).flat_map(cells))
        .map(unquoted)
        .collect()
}

fn line_end(text: &[u8], from: usize) -> Option<RowEnd> {
    RowEnd::at(text, from + memchr::memchr2(b'\n', b'\r', &text[from..])?)
}

/// The ended lines of `text`, without their ends.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = line_end(text, start)?;
        Some(&text[std::mem::replace(&mut start, end.next())..end.at])
    })
}

fn no_first_row(whole: bool, reading: Reading) -> Error {
    if reading.growing {
        Error::new(ErrorKind::Changed, "its first row is still being written")
    } else if whole {
        open_quote()
    } else {
        Error::bad_data("its first row does not end within 1 MB, or a quote is never closed")
    }
}

/// The start of a row, fit for a message.
pub fn excerpt(row: &[u8]) -> String {
    let shown = show::name(OsStr::from_bytes(&row[..row.len().min(400)]));
    match shown.char_indices().nth(100) {
        Some((end, _)) => format!("{}...", &shown[..end]),
        None => shown,
    }
}
