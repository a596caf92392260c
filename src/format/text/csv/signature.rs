//! A table's [signature](crate::format::Kind::signature): text for people, which is also read back.
//!
//! For example `separator ',', header: id, name` or `separator ';', no header: 3 columns`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::evidence::FirstRow;
use crate::format::Kind;
use crate::show;

/// The signature of a file with nothing but blank lines.
pub const NO_ROWS: &str = "no rows";

const LABELS: [(FirstRow, &str); 5] = [
    (FirstRow::Header, "header"),
    (FirstRow::Data, "no header"),
    (FirstRow::MaybeHeader, "perhaps a header"),
    (FirstRow::MaybeData, "perhaps no header"),
    (FirstRow::Alone, "only one row"),
];

#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub separator: &'a str,
    pub first_row: FirstRow,
    /// The cells of the first row, or for data just their number.
    pub row: &'a str,
}

impl<'a> Signature<'a> {
    pub fn of(kind: &'a Kind) -> Option<Self> {
        let text = kind.signature.as_deref()?.strip_prefix("separator '")?;
        let (separator, text) = text.split_once("', ")?;
        let (label, row) = text.split_once(": ")?;
        let &(first_row, _) = LABELS.iter().find(|known| known.1 == label)?;
        Some(Self {
            separator,
            first_row,
            row,
        })
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        self.row.split(", ")
    }

    pub fn width(self) -> usize {
        match self.first_row {
            FirstRow::Data => (self.row.split(' ').next())
                .and_then(|count| count.parse().ok())
                .unwrap_or(0),
            _ => self.cells().count(),
        }
    }

    /// The signature that the same file has if its first row is taken as `first_row`.
    pub fn taken_as(self, first_row: FirstRow) -> Arc<str> {
        let mut text = start(self.separator, first_row);
        match first_row {
            FirstRow::Data => push_width(&mut text, self.width()),
            _ => text.push_str(self.row),
        }
        text.into()
    }
}

/// The signature of a file whose header, or first row, has `cells`.
pub fn describe(separator: u8, first_row: FirstRow, cells: &[&[u8]]) -> Arc<str> {
    let mut buffer = [0; 4];
    let separator = match separator {
        b'\t' => "\\t",
        1 => "\\x01",
        other => char::from(other).encode_utf8(&mut buffer),
    };
    let mut text = start(separator, first_row);
    if first_row == FirstRow::Data {
        push_width(&mut text, cells.len());
    } else {
        for (index, cell) in cells.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            push_cell(&mut text, cell);
        }
    }
    text.into()
}

fn start(separator: &str, first_row: FirstRow) -> String {
    let label = LABELS.iter().find(|known| known.0 == first_row);
    let mut text = String::with_capacity(256);
    text.extend([
        "separator '",
        separator,
        "', ",
        label.map_or("", |l| l.1),
        ": ",
    ]);
    text
}

fn push_width(text: &mut String, width: usize) {
    text.push_str(&width.to_string());
    text.push_str(if width == 1 { " column" } else { " columns" });
}

fn push_cell(text: &mut String, cell: &[u8]) {
    if cell
        .iter()
        .all(|b| matches!(b, b' '..=b'~') && !matches!(b, b',' | b'"'))
    {
        text.extend(cell.iter().map(|b| char::from(b.to_ascii_lowercase())));
    } else {
        let shown = show::name(OsStr::from_bytes(cell)).to_lowercase();
        let shown = shown.replace("\\r\\n", "\\n").replace("\"\"", "\"");
        text.push_str(&shown.replace(", ", ",\\x20"));
    }
}

/// Whether a table's first row is known to be a header or known not to be.
pub fn is_settled(kind: &Kind) -> bool {
    Signature::of(kind).is_none_or(|own| matches!(own.first_row, FirstRow::Header | FirstRow::Data))
}

pub fn is_blank(kind: &Kind) -> bool {
    kind.signature.as_deref() == Some(NO_ROWS)
}

/// Whether a table of kind `own` can go into an output of a different kind: it has no rows, or its
/// first row was in doubt and is that output's header.
pub fn fits(own: &Kind, output: &Kind) -> bool {
    if (own.format, own.codec) != (output.format, output.codec) {
        return false;
    }
    match (Signature::of(own), Signature::of(output)) {
        (Some(own), Some(output)) => {
            (own.separator, own.row) == (output.separator, output.row)
                && output.first_row == FirstRow::Header
        }
        _ => is_blank(own),
    }
}
