//! Reading the top of a file: whether it is a table, its separator, its header and its line end.

use bytes::Bytes;

use super::cells::{Row, Sample, excerpt, may_be_unquoted, unquoted};
use super::evidence::{Evidence, FirstRow, SecondRow, judge_second};
use super::logs::{is_plainly_a_log, starts_with_entries};
use super::preamble::{Notes, are_settings, below_title, judge_above_units};
use super::quotes::lines;
use super::rows::{Evenness, Rules, open_quote};
use super::signature::{Signature, normalise, normalised, spelled};
use super::table::{Table, is_utf8};
use super::trailer;
use crate::format::{Format, FormatOptions, LineEnd, Reading};
use crate::{Error, ErrorKind, Result};

/// Examines a file that starts with `head`, which may be the `whole` of it less its footer.
/// `None` for [`Format::Text`] that shows no header.
pub fn examine(
    head: Bytes,
    whole: bool,
    format: Format,
    is_log: bool,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Option<Table>> {
    let is_told = options.header == Some(true) || options.header_lines.is_some();
    let may_be_plain = format == Format::Text && !is_told;
    let is_plain = options.header.is_some()
        || options.format.is_some()
        || reading.known.is_some_and(|kind| kind.signature.is_none());
    if may_be_plain && (is_plain || is_plainly_a_log(&head)) {
        return Ok(None);
    }
    if format == Format::Text && options.header == Some(true) && starts_with_entries(&head) {
        return Err(Error::unsupported(format!(
            "its first line ({}) is a log's entry, which --header yes would drop; choose the \
             tables with -name, or pass --header-lines 1 if it is a header",
            excerpt(lines(&head).next().unwrap_or_default().0)
        )));
    }
    let examiner = Examiner {
        head: &head,
        whole,
        format,
        options,
        reading,
        is_told,
        may_be_plain,
        is_log,
    };
    examiner.table()
}

struct Examiner<'a> {
    head: &'a Bytes,
    whole: bool,
    format: Format,
    options: &'a FormatOptions,
    reading: Reading<'a>,
    /// The options say that there is a header.
    is_told: bool,
    /// Nothing but its content says that the file is a table.
    may_be_plain: bool,
    /// It is named as a log, whose first lines are entries however much they look like settings.
    is_log: bool,
}

/// Where a table's parts lie.
struct Layout<'a> {
    /// Where the sample starts.
    start: usize,
    sample: Sample<'a>,
    /// The names, if a comment has them. The sample is then all data.
    commented_names: Option<Row<'a>>,
    /// How many rows of units the format has.
    unit_rows: usize,
}

impl<'a> Examiner<'a> {
    fn table(&self) -> Result<Option<Table>> {
        let Some(mut layout) = self.layout()? else {
            return Ok(None);
        };
        if layout.sample.rows.is_empty() {
            return self.without_rows(&layout);
        }
        let first_row = self.first_row(&mut layout);
        if first_row == FirstRow::Data && self.may_be_plain {
            return Ok(None);
        }
        if first_row == FirstRow::OnlyNames && self.may_be_plain && self.reading.growing {
            return Err(self.no_first_row());
        }
        Ok(Some(self.describe(&layout, first_row)))
    }

    fn sample_at(&self, start: usize, notes: Notes) -> Layout<'a> {
        Layout {
            start,
            sample: Sample::of(
                &self.head[start..],
                self.whole,
                self.format,
                notes.separator,
            ),
            commented_names: None,
            unit_rows: notes.unit_rows,
        }
    }

    /// Finds the first row. `None` if the file is plain text after all.
    fn layout(&self) -> Result<Option<Layout<'a>>> {
        let notes = Notes::of(self.head);
        if let Some(count) = self.options.header_lines {
            let unit_rows = 0;
            let layout = self.sample_at(self.title_length(count - 1)?, notes);
            return Ok(Some(Layout {
                unit_rows,
                ..layout
            }));
        }
        if self.options.header == Some(false) {
            return Ok(Some(self.sample_at(notes.declaration, notes)));
        }
        let layout = self.below_comments(notes);
        let (rows, start) = (&layout.sample.rows, layout.start);
        let header = below_title(rows).filter(|_| layout.commented_names.is_none());
        let Some(header) = header else {
            return Ok(Some(layout));
        };
        let below = self.sample_at(start + rows[header].range.start, notes);
        if self.may_be_plain && self.judge_text(&below) != FirstRow::Header {
            return Ok(None);
        }
        if are_settings(rows, header) && !(self.may_be_plain && self.is_log) {
            return Ok(Some(below));
        }
        Err(Error::unsupported(format!(
            "its first line ({}) looks like a title above the header; \
             pass --header-lines {} if it is, or else --header-lines 1 or --header no",
            excerpt(self.head[start..][rows[0].range.clone()].trim_ascii()),
            lines(&self.head[..below.start]).count() + 1
        )))
    }

    fn below_comments(&self, notes: Notes) -> Layout<'a> {
        let mut layout = self.sample_at(notes.length, notes);
        let with_comments = || self.sample_at(notes.declaration, notes.without_comments());
        if notes.length == notes.declaration {
            return layout;
        } else if layout.sample.rows.is_empty() {
            return with_comments();
        } else if judge_above_units(&layout.sample.rows) == FirstRow::Header {
            return layout;
        }
        // A log that changes its columns on the way needs every `#Fields` line where it is.
        let changes = memchr::memmem::find(&self.head[notes.length..], b"\n#Fields").is_some();
        if !changes {
            layout.commented_names = notes.names(self.head, &layout.sample, self.may_be_plain);
        }
        if layout.commented_names.is_none() && notes.may_be_rows(self.head, &layout.sample) {
            return with_comments();
        }
        layout
    }

    /// The length of the first `count` lines.
    fn title_length(&self, count: usize) -> Result<usize> {
        let Some(last) = count.checked_sub(1) else {
            return Ok(0);
        };
        let end = (lines(self.head).nth(last)).map_or(self.head.len(), |(_, end)| end);
        if !self.head[end..].trim_ascii().is_empty() {
            Ok(end)
        } else if !self.whole {
            Err(self.no_first_row())
        } else if self.head.trim_ascii().is_empty() {
            Ok(0)
        } else {
            Err(Error::unsupported("it has fewer lines than --header-lines"))
        }
    }

    fn without_rows(&self, layout: &Layout) -> Result<Option<Table>> {
        if self.may_be_plain {
            return Ok(None);
        } else if !self.whole || !layout.sample.reached_the_end() {
            return Err(self.no_first_row());
        }
        Ok(Some(Table {
            signature: Signature::BLANK,
            ending: LineEnd::Lf,
            preamble: self.head.len(),
            title: Bytes::new(),
            names: Bytes::new(),
            dialect: layout.sample.dialect,
            rules: self.rules(layout.sample.dialect.separator, 0),
            is_partly_seen: false,
            looks_for_trailer: false,
        }))
    }

    fn no_first_row(&self) -> Error {
        if self.reading.growing {
            Error::new(ErrorKind::Changed, "its first row is still being written")
        } else if self.whole {
            open_quote()
        } else {
            Error::unsupported("its first row does not end within 1 MB, or a quote is never closed")
        }
    }

    /// What an earlier look at this file and its neighbours found.
    fn known(&self) -> Option<&'a Signature> {
        let known = self.reading.known?.table()?;
        (!known.is_blank()).then_some(known)
    }

    fn first_row(&self, layout: &mut Layout) -> FirstRow {
        if self.is_told || layout.commented_names.is_some() || layout.unit_rows > 0 {
            return FirstRow::Header;
        } else if self.options.header == Some(false) {
            return FirstRow::Data;
        } else if let Some(known) = self.known().filter(|known| !known.first_row.is_in_doubt()) {
            return known.first_row;
        }
        let judge = |layout: &Layout| match self.may_be_plain {
            true => self.judge_text(layout),
            false => judge_above_units(&layout.sample.rows),
        };
        let glance = judge(layout);
        if !glance.is_in_doubt() {
            return glance;
        }
        layout.sample.study();
        judge(layout)
    }

    /// Text that is not named as a table needs more evidence: a log's banner is no header.
    fn judge_text(&self, Layout { sample, .. }: &Layout) -> FirstRow {
        if sample.rows.is_empty() {
            return FirstRow::Data;
        }
        let evidence = Evidence::new(&sample.rows[0], &sample.rows[1..]);
        let has_names = || evidence.has_plain_names();
        let is_delimited = sample.width() > 1 && sample.dialect.separator != b' ';
        let is_table = sample.is_regular() || (sample.is_nearly_regular() && has_names());
        if !is_table {
            return FirstRow::Data;
        }
        let is_phrase = |cell: &&[u8]| cell.contains(&b' ');
        let has_phrases = sample.rows[0].cells.iter().any(is_phrase);
        let is_above_numbers = sample.width() > 1 && evidence.is_above_numbers();
        let is_sure = || match is_delimited {
            true => has_names() || is_above_numbers || !has_phrases && evidence.has_one_case(),
            false if has_phrases => false,
            false => {
                has_names() && evidence.has_word_above_values()
                    || is_above_numbers && !evidence.has_verb()
            }
        };
        // Words above time stamps, or above one number among words, are a banner.
        let may_be_header = || {
            is_delimited && !has_phrases
                || has_names()
                || evidence.columns_of_numbers() * 2 > sample.width()
        };
        match judge_above_units(&sample.rows) {
            FirstRow::Header if is_sure() => FirstRow::Header,
            FirstRow::Header if sample.width() > 1 && may_be_header() => FirstRow::MaybeHeader,
            FirstRow::MaybeHeader if is_delimited && !has_phrases => FirstRow::MaybeHeader,
            FirstRow::OnlyNames if sample.width() > 1 => FirstRow::OnlyNames,
            _ => FirstRow::Data,
        }
    }

    fn rules(&self, separator: u8, width: usize) -> Rules {
        let evenness = if self.options.ragged {
            Evenness::Ragged
        } else if self.format == Format::Text {
            Evenness::LastRow
        } else {
            Evenness::EveryRow
        };
        Rules {
            separator,
            width,
            evenness,
            may_be_unquoted: may_be_unquoted(self.format, separator),
        }
    }

    /// How many rows of units lie below the names, and the next row's cells if it may be one.
    fn units(&self, layout: &Layout) -> (usize, Option<Vec<String>>) {
        let below = &layout.sample.rows[1..];
        if layout.unit_rows > 0 || self.options.header_lines.is_some() {
            return (layout.unit_rows.min(below.len()), None);
        }
        match (judge_second(below), self.known()) {
            (SecondRow::Units, _) => (1, None),
            (SecondRow::Data, _) => (0, None),
            (SecondRow::MaybeUnits, None) => (0, Some(spelled(&below[0]))),
            (SecondRow::MaybeUnits, Some(known)) => (usize::from(!known.units.is_empty()), None),
        }
    }

    fn describe(&self, layout: &Layout, first_row: FirstRow) -> Table {
        let (head, Layout { start, sample, .. }) = (self.head, layout);
        let (rows, separator) = (&sample.rows, sample.dialect.separator);
        let mut signature = Signature {
            separator,
            first_row,
            is_utf8: is_utf8(head, self.whole) && self.known().is_none_or(|known| known.is_utf8),
            ..Signature::BLANK
        };
        let (mut header_rows, mut names) = (0, Bytes::new());
        if let Some(row) = &layout.commented_names {
            signature.names = normalised(row);
        } else if first_row != FirstRow::Data {
            let units;
            (units, signature.maybe_units) = self.units(layout);
            header_rows = 1 + units;
            if self.options.header_lines.is_some() {
                signature.names = upper_names(&head[..*start], separator, &rows[0]);
            }
            signature.names.extend(normalised(&rows[0]));
            signature.units = rows[1..header_rows].iter().flat_map(spelled).collect();
            names = head.slice(start + rows[0].range.start..start + rows[units].range.end);
        }
        let mut preamble = start + rows[..header_rows].last().map_or(0, |row| row.range.end);
        let is_all_header = header_rows > 0 && head[preamble..].trim_ascii().is_empty();
        if self.whole && is_all_header && sample.width() > 1 {
            preamble = head.len();
        }

        let known_width = self.known().map(|known| known.width).filter(|&w| w > 0);
        let width = known_width.unwrap_or_else(|| data_width(rows, header_rows, first_row));
        let mut rules = self.rules(separator, width);
        if self.format == Format::Text && !sample.is_regular() {
            rules.evenness = Evenness::Ragged;
        }
        let has_any_width = self.options.ragged || self.format == Format::Text && self.is_told;
        signature.width = if has_any_width { 0 } else { rules.width };
        let looks_for_trailer = self.options.footer_lines.is_none();
        if self.whole && looks_for_trailer && self.known().is_none() {
            let found = trailer::find(&head[preamble..], sample.dialect, rules.width);
            signature.maybe_trailer = found.map(|found| (found.label, found.lines));
        }
        Table {
            signature,
            // Many readers see no line end in a lone CR, and the output takes in other files' rows.
            ending: match rows[0].ending {
                Some(LineEnd::Crlf | LineEnd::Crcrlf) => LineEnd::Crlf,
                _ => LineEnd::Lf,
            },
            preamble,
            title: head.slice(..*start),
            names,
            dialect: sample.dialect,
            rules,
            is_partly_seen: !self.whole,
            looks_for_trailer,
        }
    }
}

/// How many cells the rows of data should have. R leaves the first name out, and some writers end
/// only the names or only the rows with a separator.
fn data_width(rows: &[Row], header_rows: usize, first_row: FirstRow) -> usize {
    let is_row = |row: &&Row| !row.cells[0].starts_with(b"#");
    let mut data = rows[header_rows..].iter().filter(is_row);
    let names = &rows[0].cells;
    match data.next().map(|row| row.cells.len()) {
        Some(width) if header_rows == 0 => width,
        _ if first_row.is_in_doubt() => names.len(),
        Some(width) if width == names.len() + 1 => width,
        Some(width) if width + 1 == names.len() && names[width].is_empty() => width,
        _ => names.len(),
    }
}

/// The cells of title lines that are as wide as the header: names above units, for example.
fn upper_names(title: &[u8], separator: u8, header: &Row) -> Vec<String> {
    let mut names = Vec::new();
    for (line, _) in lines(title) {
        let cells: Vec<_> = line.split(|&byte| byte == separator).collect();
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        if cells.len() == header.cells.len() && filled > 1 && filled >= header.filled() {
            names.extend(cells.into_iter().map(|cell| normalise(unquoted(cell))));
        }
    }
    names
}
